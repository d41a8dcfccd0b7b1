"""Copying the store's releases to where users fetch them."""

from prefect import task

from dante.release.store import Store
from dante.tasks.retries import PERSISTENT


@task(name="Copy releases to their destination", **PERSISTENT)
def mirror_releases(store: Store, destination: str) -> None:
    from dante.release.mirror import mirror

    mirror(store.releases, destination)
