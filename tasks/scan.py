"""Scanning one shard into the store."""

from pathlib import Path

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from dante.detect import weights
from dante.detect.calibration import Calibration
from dante.expectations.strain import audit_windows
from dante.hashing import value_hash
from dante.profile import Profile
from dante.release.shards import write_shard
from dante.strain.ingest import ingest
from dante.strain.plan import Shard
from dante.tasks.job import Job, computing
from dante.tasks.plan import FrozenPlan


def shard_key(shard: Shard, profile: Profile, calibration_hash: str) -> str:
    """Names all that the shard's result depends on, and nothing else: not where its files lie."""
    files = [(file.checksum, file.span, file.vetoes) for file in shard.files]
    method = (profile.calibration_hash, profile.events, weights.SHA256, calibration_hash)
    return f"{shard.label}-{value_hash(shard.span, files, method)[:24]}"


@task(name="Scan", task_run_name="Scan {shard.label}", cache_policy=NO_CACHE)
def scan_shard(job: Job, shard: Shard, calibration_folder: Path) -> Path:
    calibration = Calibration.load(calibration_folder)

    def write(folder: Path) -> None:
        from dante.scanner import Scanner

        strain = ingest(job.source, shard, job.profile.scan, audit_windows)
        with computing:
            scanner = Scanner(shard.ifo, job.profile, calibration, job.encoder())
            findings = scanner.scan(strain, audit_windows)
        write_shard(folder, shard.ifo, findings, scanner.encoder.device.type)

    folder = job.store.shard(shard_key(shard, job.profile, calibration.hash))
    scanned = job.store.ensure(folder, write)
    get_run_logger().info("%s: %s", shard.label, "scanned" if scanned else "already in the store")
    return folder


def shard_folders(job: Job, frozen: FrozenPlan) -> list[Path]:
    """Where each of the plan's shards is, or will be, once the calibrations are made."""
    hashes = {
        ifo: Calibration.load(job.store.calibration(key)).hash
        for ifo, key in frozen.calibrations.items()
    }
    keys = (shard_key(shard, job.profile, hashes[shard.ifo]) for shard in frozen.plan.shards)
    return [job.store.shard(key) for key in keys]
