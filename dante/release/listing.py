"""`index.json` lists every dataset's versions, and says which is the latest."""

import json
import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from dante.drafts import drafted
from dante.errors import DanteError

LISTING = "index.json"
VERSION = re.compile(r"[0-9]{1,9}(\.[0-9]{1,9})+")

Listing = dict[str, list[str]]
"""A listing maps each dataset to its versions, with the latest last."""


def in_order(names: Iterable[str]) -> list[str]:
    """Sort versions, oldest first, and drop repeats."""
    return sorted(set(names), key=lambda name: [int(part) for part in name.split(".")])


def versions(dataset: Path) -> list[str]:
    """List the versions in a dataset's folder, oldest first. Only complete releases appear."""
    return in_order(path.name for path in dataset.glob("*/") if VERSION.fullmatch(path.name))


def latest(dataset: Path) -> Path | None:
    names = versions(dataset)
    return dataset / names[-1] if names else None


def next_version(taken: Iterable[str]) -> str:
    """Give today's date and a count, such as 2026.03.14.1, later than all that are `taken`."""
    today = f"{datetime.now(UTC):%Y.%m.%d}"
    day, _, count = ["", *in_order(taken)][-1].rpartition(".")
    return f"{day}.{int(count) + 1}" if day >= today else f"{today}.1"


def listing(releases: Path) -> Listing:
    return {folder.name: found for folder in releases.glob("*/") if (found := versions(folder))}


def write_listing(releases: Path) -> None:
    """List what is on disk, which includes a release that a crash left unlisted."""
    with drafted(releases / LISTING) as draft:
        draft.write_bytes(format_listing(listing(releases)))


def format_listing(listed: Mapping[str, list[str]]) -> bytes:
    datasets = {name: {"latest": v[-1], "versions": v} for name, v in sorted(listed.items())}
    return (json.dumps({"datasets": datasets}, indent=2) + "\n").encode()


def parse_listing(data: bytes, origin: str) -> Listing:
    """Parse `index.json`, and refuse a name that leads out of the folder: others may write it."""
    try:
        listed = {
            name: [*(v for v in entry["versions"] if v != entry["latest"]), entry["latest"]]
            for name, entry in json.loads(data)["datasets"].items()
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DanteError(f"{origin}: not a list of releases ({error!r})") from error
    for dataset, names in listed.items():
        for version in names:
            require_release_name(dataset, version, origin)
    return listed


def require_release_name(dataset: object, version: object, origin: str) -> None:
    """Refuse a dataset or a version that is not safe as the name of a folder."""
    if not (
        isinstance(dataset, str)
        and dataset.isprintable()
        and dataset.strip(".")
        and not re.search(r"[/\\]", dataset)
        and isinstance(version, str)
        and VERSION.fullmatch(version)
    ):
        raise DanteError(f"{origin}: {dataset!r} and {version!r} do not name a release inside it")
