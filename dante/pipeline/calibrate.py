"""Making one detector's index and threshold, from its own quiet time or from Gaussian noise."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from dante import progress
from dante.detect.calibration import Calibration
from dante.expectations.strain import audit_windows
from dante.method import calibrate, gaussian_reference
from dante.paper.labelled import LabelledIndex
from dante.pipeline.job import Job, computing
from dante.pipeline.labelled import labelled_index
from dante.pipeline.plan import FrozenPlan
from dante.store.calibrations import Basis
from dante.strain.ingest import ingest
from dante.strain.plan import Plan, Shard, spread
from dante.strain.spans import Span
from dante.strain.windows import Block


def ensure_calibration(job: Job, frozen: FrozenPlan, ifo: str) -> Path:
    """Make the detector's calibration unless the store has it, and give its folder."""

    def write(folder: Path) -> None:
        plan, basis = frozen.plan, Basis.of(frozen.plan, ifo)
        labelled = labelled_index(job, frozen.examples, plan, frozen.reference)
        with computing:
            native = _native(job, plan, ifo, labelled) if basis.may_suffice(job.profile) else None
            made = native or gaussian_reference(job.profile, job.encoder, labelled, job.store)
        made.save(folder)
        basis.save(folder)

    job.store.ensure(folder := job.store.calibration(frozen.calibrations[ifo]), write)
    return folder


def _native(job: Job, plan: Plan, ifo: str, labelled: LabelledIndex | None) -> Calibration | None:
    from dante.detect.calibrate import reading_allowance

    shards, profile = spread(plan.shards_of(ifo)), job.profile
    allowance, most = reading_allowance(len(shards), profile)
    samples = [partial(_own_blocks, job, shard) for shard in shards[:most]]
    at_hand = sum(shard.science_seconds for shard in shards[:allowance]) / profile.scan.window
    expected = min(profile.calibration.most_windows, at_hand / profile.spacing)
    with progress.stage(f"Calibrating {ifo}", expected) as advance:
        return calibrate(
            samples,
            ifo,
            plan.top_rate(ifo),
            profile,
            job.encoder(),
            allowance,
            advance,
            labelled=labelled,
            vetoes=partners_transients(job, plan, ifo),
        )


def partners_transients(job: Job, plan: Plan, ifo: str) -> Callable[[Block], list[Span]]:
    """Give a function that lists the windows around a block in which another detector is loud.

    It lists none unless the profile asks for anti-coincidence.
    """
    from dante.detect.calibrate import quiet_windows
    from dante.signal.images import render_blocks

    wanted = job.profile.calibration.anti_coincidence
    partners = [shard for shard in plan.shards if wanted and shard.ifo != ifo]

    @cache
    def loud(shard: Shard) -> list[Span]:
        spans = []
        for block in _own_blocks(job, shard):
            quiet = quiet_windows(render_blocks([block], job.profile.scan, job.encoder().device))
            spans += [
                span for span, is_quiet in zip(block.windows, quiet, strict=True) if not is_quiet
            ]
        return spans

    return lambda block: [
        span
        for shard in partners
        if any(map(shard.span.overlaps, block.windows))
        for span in loud(shard)
    ]


def _own_blocks(job: Job, shard: Shard) -> list[Block]:
    return ingest(job.source, shard.alone, job.profile.scan, audit_windows).blocks
