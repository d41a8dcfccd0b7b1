"""A run's labelled index: built from its own labelled times, or else the reference's."""

from dataclasses import replace
from pathlib import Path

from dante import progress
from dante.errors import DanteError
from dante.expectations.strain import audit_windows
from dante.hashing import value_hash
from dante.method import make_embedder
from dante.paper.labelled import Example, LabelledCalibration, LabelledIndex
from dante.pipeline.job import Job, computing
from dante.profile import Profile
from dante.release.read import Release
from dante.strain.ingest import ingest
from dante.strain.plan import Plan, Shard
from dante.strain.spans import Span
from dante.strain.windows import Block


def labelled_key(
    examples: list[Example], plan: Plan, reference: Path | None, profile: Profile
) -> str | None:
    """Hash all that the labelled index depends on, or give None for a run without one."""
    if not examples:
        inherited = _inherited(reference)
        return inherited.hash if inherited else None
    pieces = (_piece(example, plan, profile) for example in examples)
    files = [[(file.checksum, file.vetoes) for file in piece.files] for piece in pieces]
    return value_hash(profile.calibration_hash, examples, files)


def labelled_index(
    job: Job, examples: list[Example], plan: Plan, reference: Path | None
) -> LabelledIndex | None:
    """Give the run's labelled index. It serves all detectors, so the store keeps it."""
    if not examples:
        return _inherited(reference)

    def write(folder: Path) -> None:
        from dante.paper.indexing import build_labelled_index

        with computing, progress.stage("Indexing labelled times", len(examples)) as advance:

            def read(example: Example) -> list[Block]:
                advance(1)
                piece = _piece(example, plan, job.profile)
                return ingest(job.source, piece, job.profile.scan, audit_windows).blocks

            index = build_labelled_index(examples, read, make_embedder(job.profile, job.encoder()))
        if index is None:
            raise DanteError(
                f"{job.labels}: its times in this source all lie in gaps or at the ends of strain"
            )
        index.save(folder)

    folder = job.store.calibration(f"labelled-{labelled_key(examples, plan, None, job.profile)}")
    job.store.ensure(folder, write)
    return LabelledIndex.load(folder)


def _inherited(reference: Path | None) -> LabelledIndex | None:
    if not reference:
        return None
    release = Release(reference)
    made = release.calibration(min(release.thresholds))
    return made.labelled if isinstance(made, LabelledCalibration) else None


def _piece(example: Example, plan: Plan, profile: Profile) -> Shard:
    """Give the example's window as a shard, with only the files that its padding touches."""
    scan = profile.scan
    cell = Span(0, scan.window).shifted(example.time // scan.window * scan.window)
    shard = next(s for s in plan.shards_of(example.ifo) if s.span.end > example.time)
    files = tuple(file for file in shard.files if file.span.overlaps(cell.padded(scan.padding)))
    return replace(shard, span=cell & shard.span, files=files)
