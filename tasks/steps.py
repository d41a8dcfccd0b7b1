"""These tasks are the steps of a release, in the order in which they run."""

from pathlib import Path

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from dante.detect.calibration import Calibration
from dante.expectations.release import check_catalogue
from dante.pipeline.calibrate import ensure_calibration
from dante.pipeline.catalogue import ensure_catalogue, publish_catalogue
from dante.pipeline.job import Job, describe_size
from dante.pipeline.plan import read_plan, write_plan
from dante.pipeline.scan import ensure_shard
from dante.release.read import Release
from dante.store.store import Store
from dante.strain.plan import Shard
from dante.tasks.retries import PERSISTENT


@task(name="Plan", **PERSISTENT)
def freeze_plan(job: Job, run_id: str) -> Path:
    folder, log = job.store.plans / run_id, get_run_logger()
    job.store.ensure(folder, lambda staged: write_plan(job, staged, log.warning))
    log.info("%s", describe_size(read_plan(folder).plan))
    return folder


@task(name="Calibrate", task_run_name="Calibrate {ifo}", **PERSISTENT)
def calibrate_detector(job: Job, plan_folder: Path, ifo: str) -> Path:
    folder = ensure_calibration(job, read_plan(plan_folder), ifo)
    made = Calibration.load(folder).threshold
    get_run_logger().info("%s: %s background, threshold %.2f", ifo, made.background, made.threshold)
    return folder


@task(name="Scan", task_run_name="Scan {shard.label}", **PERSISTENT)
def scan_shard(job: Job, shard: Shard, calibration: Path, reference: Path | None) -> None:
    scanned = ensure_shard(job, shard, calibration, reference)
    get_run_logger().info("%s: %s", shard.label, "scanned" if scanned else "already in the store")


build_catalogue = task(name="Find families", **PERSISTENT)(ensure_catalogue)


@task(name="Check the catalogue", cache_policy=NO_CACHE)
def check(plan_folder: Path, catalogue: Path) -> list[str]:
    return check_catalogue(Release(catalogue), read_plan(plan_folder).plan.files)


@task(name="Publish", cache_policy=NO_CACHE)
def publish_release(job: Job, plan_folder: Path, catalogue: Path) -> Path:
    folder = publish_catalogue(job, plan_folder, catalogue)
    get_run_logger().info("The release is %s", folder)
    return folder


@task(name="Copy releases to their destination", **PERSISTENT)
def mirror_releases(store: Store, destination: str) -> None:
    from dante.transfer.mirror import mirror

    mirror(store.releases, destination)
