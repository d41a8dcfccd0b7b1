"""This task scans one shard into the store."""

from pathlib import Path

from prefect import get_run_logger, task

from dante.pipeline.job import Job
from dante.pipeline.scan import ensure_shard
from dante.strain.plan import Shard
from dante.tasks.retries import PERSISTENT


@task(name="Scan", task_run_name="Scan {shard.label}", **PERSISTENT)
def scan_shard(job: Job, shard: Shard, calibration: Path, reference: Path | None) -> None:
    scanned = ensure_shard(job, shard, calibration, reference)
    get_run_logger().info("%s: %s", shard.label, "scanned" if scanned else "already in the store")
