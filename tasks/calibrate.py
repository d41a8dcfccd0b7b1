"""Making one detector's index and threshold."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from prefect import get_run_logger, task

from dante import progress
from dante.detect.calibration import Calibration
from dante.expectations.strain import audit_windows
from dante.hashing import value_hash
from dante.paper.labelled import LabelledIndex
from dante.pipeline.job import Job, computing
from dante.pipeline.labelled import labelled_index
from dante.store.calibrations import Basis
from dante.strain.ingest import ingest
from dante.strain.plan import Plan, Shard, spread
from dante.strain.spans import Span
from dante.strain.windows import Block
from dante.tasks.plan import read_plan
from dante.tasks.retries import PERSISTENT

SHARE_OF_LARGE_RUN = 0.03
SHARDS_OF_SMALL_RUN = 24


@task(name="Calibrate", task_run_name="Calibrate {ifo}", **PERSISTENT)
def calibrate_detector(job: Job, plan_folder: Path, ifo: str) -> Path:
    frozen = read_plan(plan_folder)

    def write(folder: Path) -> None:
        plan, basis = frozen.plan, Basis.of(frozen.plan, ifo)
        labelled = labelled_index(job, frozen.examples, plan, frozen.reference)
        native = _native(job, plan, ifo, labelled) if basis.may_suffice(job.profile) else None
        (native or _gaussian(job, labelled)).save(folder)
        basis.save(folder)

    folder = job.store.calibration(frozen.calibrations[ifo])
    job.store.ensure(folder, write)
    made = Calibration.load(folder).threshold
    get_run_logger().info("%s: %s background, threshold %.2f", ifo, made.background, made.threshold)
    return folder


def _gaussian(job: Job, labelled: LabelledIndex | None) -> Calibration:
    from dante.detect.gaussian import shipped_reference, simulate_reference

    if not labelled and (shipped := shipped_reference(job.profile)):
        return shipped

    def write(folder: Path) -> None:
        windows = job.profile.calibration.simulated_size
        with computing, progress.stage("Calibrating on Gaussian noise", windows) as advance:
            simulate_reference(job.profile, job.encoder(), labelled, advance).save(folder)

    # One simulation serves all detectors and datasets.
    key = value_hash(job.profile.calibration_hash, labelled and labelled.hash)
    job.store.ensure(folder := job.store.calibration(f"gaussian-{key}"), write)
    return Calibration.load(folder)


def _native(job: Job, plan: Plan, ifo: str, labelled: LabelledIndex | None) -> Calibration | None:
    from dante.detect.calibrate import calibrate

    shards = spread(plan.shards_of(ifo))
    samples = [partial(_own_blocks, job, shard) for shard in shards]
    of_small_run = SHARDS_OF_SMALL_RUN * job.profile.spacing
    allowance = max(int(SHARE_OF_LARGE_RUN * len(shards)), of_small_run)
    if allowance > of_small_run:  # a large run is not read twice in search of quiet time
        del samples[allowance:]
    wanted = job.profile.calibration.most_windows
    at_hand = sum(shard.science_seconds for shard in shards[:allowance]) / job.profile.scan.window
    expected = min(wanted, at_hand / job.profile.spacing)
    with computing, progress.stage(f"Calibrating {ifo}", expected) as advance:
        return calibrate(
            samples,
            ifo,
            plan.top_rate(ifo),
            job.profile,
            job.encoder(),
            allowance,
            advance,
            labelled=labelled,
            vetoes=partners_transients(job, plan, ifo),
        )


def partners_transients(job: Job, plan: Plan, ifo: str) -> Callable[[Block], list[Span]]:
    """For anti-coincidence: the windows around a block in which another detector is not quiet."""
    from dante.detect.calibrate import loud_windows

    wanted = job.profile.calibration.anti_coincidence
    partners = [shard for shard in plan.shards if wanted and shard.ifo != ifo]

    @cache
    def loud(shard: Shard) -> list[Span]:
        return loud_windows(_own_blocks(job, shard), job.profile.scan, job.encoder().device)

    return lambda block: [
        span
        for shard in partners
        if any(map(shard.span.overlaps, block.windows))
        for span in loud(shard)
    ]


def _own_blocks(job: Job, shard: Shard) -> list[Block]:
    return ingest(job.source, shard.alone, job.profile.scan, audit_windows).blocks
