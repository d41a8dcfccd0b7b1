"""These tasks turn finished shards into a published release."""

from pathlib import Path

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from dante.expectations.release import check_catalogue
from dante.pipeline.catalogue import ensure_catalogue, publish_catalogue
from dante.pipeline.job import Job
from dante.pipeline.plan import read_plan
from dante.release.read import Release
from dante.store.store import Store
from dante.tasks.retries import PERSISTENT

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
