"""Scan shards into the store, and find the ones that are still to do."""

from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import compress
from pathlib import Path

from dante.detect import weights
from dante.detect.calibration import Calibration
from dante.expectations.strain import audit_windows
from dante.hashing import value_hash
from dante.method import make_scanner
from dante.paper.labelled import load_calibration
from dante.pipeline.job import Job, computing
from dante.pipeline.plan import FrozenPlan
from dante.release.checksums import problems
from dante.release.read import Release
from dante.store.shards import write_shard
from dante.strain.ingest import ingest
from dante.strain.plan import Shard

_scanner = lru_cache(maxsize=1)(make_scanner)
"""The scanner is kept for the next shard, or a GPU would wait for its thresholds each time."""


def ensure_shard(job: Job, shard: Shard, calibration: Path, reference: Path | None) -> bool:
    """Scan the shard into the store unless it is there, and say whether it was scanned."""
    calibrations = _calibrations(shard.ifo, calibration, reference)

    def write(folder: Path) -> None:
        from dante.pipeline.spot_check import spot_check

        strain = ingest(job.source, shard, job.profile.scan, audit_windows)
        with computing:
            scanner = _scanner(shard.ifo, job.profile, job.encoder(), *calibrations)
            findings = scanner.scan(strain, audit_windows)
        injections = spot_check(scanner, strain, findings.windows, computing)
        write_shard(folder, shard.ifo, findings, injections, scanner.encoder.device.type)

    return job.store.ensure(_shard_folder(job, shard, calibrations), write)


def shard_folders(job: Job, frozen: FrozenPlan, shards: Iterable[Shard]) -> list[Path]:
    """Give the folder that each shard has or will have. The calibrations must be made first."""
    calibrations = {
        ifo: _calibrations(ifo, job.store.calibration(key), frozen.reference)
        for ifo, key in frozen.calibrations.items()
    }
    return [_shard_folder(job, shard, calibrations[shard.ifo]) for shard in shards]


def unfinished_shards(
    job: Job, frozen: FrozenPlan, labels: Collection[str] | None = None
) -> list[Shard]:
    """List the plan's shards, or those with `labels`, that are missing or damaged in the store."""
    shards = [shard for shard in frozen.plan.shards if labels is None or shard.label in labels]
    return list(compress(shards, map(problems, shard_folders(job, frozen, shards))))


def _calibrations(ifo: str, own: Path, reference: Path | None) -> list[Calibration]:
    """Load the run's own calibration, and then the reference's if it has one for this detector."""
    calibrations = [load_calibration(own)]
    if reference and ifo in (release := Release(reference)).thresholds:
        calibrations.append(release.calibration(ifo))
    return calibrations


def _shard_folder(job: Job, shard: Shard, calibrations: list[Calibration]) -> Path:
    """Name the folder after all that the shard's result depends on, but not where its files lie."""
    files = [(file.checksum, file.span, file.vetoes) for file in shard.files]
    method = (job.profile.scan_hash, weights.SHA256, [made.hash for made in calibrations])
    return job.store.shards / f"{shard.label}-{value_hash(shard.span, files, method)[:24]}"
