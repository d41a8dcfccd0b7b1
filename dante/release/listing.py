"""`index.json`: every dataset's versions, and which is the latest."""

import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

LISTING = "index.json"


def versions(dataset: Path) -> list[str]:
    """The versions in a dataset's folder, oldest first. A release appears only when complete."""
    names = (path.name for path in dataset.glob("[0-9]*.*") if path.is_dir())
    numbered = [name for name in names if name.replace(".", "").isdigit()]
    return sorted(numbered, key=lambda name: [int(part) for part in name.split(".") if part])


def latest(dataset: Path) -> Path | None:
    names = versions(dataset)
    return dataset / names[-1] if names else None


def next_version(dataset: Path) -> str:
    """Today's date and a count, such as 2026.03.14.1; never below an existing version."""
    today = f"{datetime.now(UTC):%Y.%m.%d}"
    day, _, count = ["", *versions(dataset)][-1].rpartition(".")
    return f"{day}.{int(count) + 1}" if day >= today else f"{today}.1"


def listing(releases: Path) -> dict[str, Any]:
    found = {folder.name: versions(folder) for folder in sorted(releases.iterdir())}
    datasets = {name: {"latest": v[-1], "versions": v} for name, v in found.items() if v}
    return {"datasets": datasets}


def write_listing(releases: Path) -> None:
    """List what is on disk, which includes a release that a crash left unlisted."""
    draft = releases / f".{LISTING}"
    draft.write_text(json.dumps(listing(releases), indent=2) + "\n")
    draft.replace(releases / LISTING)
