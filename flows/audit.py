"""The scheduled check that what was published is still as it was."""

import json
from pathlib import Path

from prefect import flow, task
from prefect.artifacts import create_markdown_artifact

from dante.errors import DanteError
from dante.release.checksums import problems
from dante.release.listing import LISTING, listing
from dante.release.store import Store
from dante.tasks import markdown
from dante.tasks.request import StoreFolder
from dante.tasks.retries import PERSISTENT

PROBLEMS_NAMED = 5


@flow(name="dante-audit")
def audit(store: StoreFolder) -> None:
    """Check every byte of every release in the store."""
    releases = Store(Path(store)).releases
    found = {name: verify_release(releases, name) for name in _known_releases(releases)}
    rows = ((name, faults or "intact") for name, faults in found.items())
    create_markdown_artifact(markdown.table(["Release", "State"], rows), "dante-audit")
    if damaged := [f"{name}: {faults}" for name, faults in found.items() if faults]:
        raise DanteError("\n".join(damaged))


@task(name="Verify", task_run_name="Verify {name}", **PERSISTENT)
def verify_release(releases: Path, name: str) -> str:
    return ", ".join(problems(releases / name)[:PROBLEMS_NAMED])


def _known_releases(releases: Path) -> list[str]:
    """Those on disk, and those listed, so that one which has vanished is noticed too."""
    listings = [listing(releases)] if releases.is_dir() else []
    if (releases / LISTING).exists():
        listings.append(json.loads((releases / LISTING).read_bytes()))
    return sorted(
        {
            f"{dataset}/{version}"
            for each in listings
            for dataset, entry in each["datasets"].items()
            for version in entry["versions"]
        }
    )
