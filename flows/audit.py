"""This scheduled flow checks that what was published is still as it was."""

from pathlib import Path

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact

from dante.errors import DanteError
from dante.pipeline.request import StoreFolder
from dante.release.checksums import problems
from dante.release.listing import versions
from dante.report import markdown
from dante.store.store import Store
from dante.tasks.retries import PERSISTENT

PROBLEMS_NAMED = 5


@flow(name="dante-audit")
def audit(store: StoreFolder) -> None:
    """Check every byte of every release in the store."""
    if not Path(store).is_dir():
        raise DanteError(f"{store}: the store is not there; is its volume mounted?")
    audited = Store(Path(store))
    found = {name: verify_release(audited.releases, name) for name in _known_releases(audited)}
    rows = ((name, faults or "intact") for name, faults in found.items())
    create_markdown_artifact(markdown.table(["Release", "State"], rows), "dante-audit")
    if damaged := [f"{name}: {faults}" for name, faults in found.items() if faults]:
        raise DanteError("\n".join(damaged))


@task(name="Verify", task_run_name="Verify {name}", **PERSISTENT)
def verify_release(releases: Path, name: str) -> str:
    return ", ".join(problems(releases / name)[:PROBLEMS_NAMED])


def _known_releases(store: Store) -> list[str]:
    """Name the releases on disk and all ever published, so that a vanished one is noticed."""
    datasets = (*store.releases.glob("*/"), *store.ledger.glob("*/"))
    return sorted({f"{each.name}/{version}" for each in datasets for version in versions(each)})
