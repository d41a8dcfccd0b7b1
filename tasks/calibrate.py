"""Making one detector's index and threshold."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from prefect import get_run_logger, task

from dante import progress
from dante.detect.calibration import Calibration
from dante.expectations.strain import audit_windows
from dante.release.calibrations import Basis
from dante.strain.ingest import ingest
from dante.strain.plan import Plan, Shard
from dante.strain.windows import Block
from dante.tasks.job import Job, computing
from dante.tasks.plan import read_plan
from dante.tasks.retries import PERSISTENT

SHARE_OF_LARGE_RUN = 0.03
SHARDS_OF_SMALL_RUN = 24
GOLDEN_RATIO = (1 + 5**0.5) / 2


@task(name="Calibrate", task_run_name="Calibrate {ifo}", **PERSISTENT)
def calibrate_detector(job: Job, plan_folder: Path, ifo: str) -> Path:
    frozen = read_plan(plan_folder)

    def write(folder: Path) -> None:
        from dante.detect.gaussian import gaussian_reference

        basis = Basis.of(frozen.plan, ifo)
        native = _native(job, frozen.plan, ifo) if basis.may_suffice(job.profile) else None
        with computing:
            (native or gaussian_reference(job.profile, job.encoder)).save(folder)
        basis.save(folder)

    folder = job.store.calibration(frozen.calibrations[ifo])
    job.store.ensure(folder, write)
    made = Calibration.load(folder).threshold
    get_run_logger().info("%s: %s background, threshold %.2f", ifo, made.background, made.threshold)
    return folder


def _native(job: Job, plan: Plan, ifo: str) -> Calibration | None:
    from dante.detect.calibrate import calibrate

    shards = plan.shards_of(ifo)
    # However many of this order are read, they are spread evenly over the run.
    order = sorted(range(len(shards)), key=lambda number: number * GOLDEN_RATIO % 1)
    samples = [partial(_own_blocks, job, shards[number]) for number in order]
    allowance = max(int(SHARE_OF_LARGE_RUN * len(shards)), SHARDS_OF_SMALL_RUN)
    if allowance > SHARDS_OF_SMALL_RUN:  # a large run is not read twice in search of quiet time
        del samples[allowance:]
    settings = job.profile.calibration
    wanted = settings.index_windows[1] + 2 * settings.background_windows[1]
    at_hand = sum(shards[n].science_seconds for n in order[:allowance]) / job.profile.scan.window
    with computing, progress.stage(f"Calibrating {ifo}", min(wanted, at_hand)) as advance:
        rate = plan.top_rate(ifo)
        return calibrate(samples, ifo, rate, job.profile, job.encoder(), allowance, advance)


def _own_blocks(job: Job, shard: Shard) -> list[Block]:
    """The shard's blocks, without fetching its neighbours' files for context."""
    own = tuple(file for file in shard.files if file.span.overlaps(shard.span))
    return ingest(job.source, replace(shard, files=own), job.profile.scan, audit_windows).blocks
