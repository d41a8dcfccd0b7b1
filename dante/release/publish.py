"""Turning a checked catalogue into a release: versioned, sealed, and then listed."""

import json
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from dante.errors import DanteError
from dante.hashing import file_hash, value_hash
from dante.release.checksums import flush, hashes, problems, write_manifest
from dante.release.listing import latest, next_version, versions, write_listing
from dante.release.read import PROVENANCE, Release
from dante.release.schema import DESCRIPTOR, datapackage
from dante.release.search import write_search_array
from dante.release.tables import write_table
from dante.store.store import Store


def publish(
    store: Store, catalogue: Path, provenance: dict[str, Any], report: Callable[[Release], None]
) -> Path:
    """Publish the folder `catalogue` as the dataset's next version, unless that has been done.

    `catalogue` may be one of the dataset's releases, which is then only listed.
    """
    dataset, ledger = (root / provenance["dataset"] for root in (store.releases, store.ledger))
    with store.lock("publish"):
        folder = catalogue if catalogue.parent == dataset else _published(dataset, provenance)
        if folder is None:
            # Someone may hold a copy of a release that has vanished, so its name stays taken.
            folder = dataset / next_version([*versions(dataset), *versions(ledger)])
            with store.staging() as staged:
                shutil.copytree(catalogue, staged, dirs_exist_ok=True)
                _finish(staged, {**provenance, "version": folder.name}, report)
                dataset.mkdir(parents=True, exist_ok=True)
                flush(staged)
                staged.rename(folder)
        (ledger / folder.name).mkdir(parents=True, exist_ok=True)
        write_listing(store.releases)
    return folder


def _published(dataset: Path, ours: dict[str, Any]) -> Path | None:
    """The latest release, if it is intact and was made from the same things.

    Refuses the Retry of an old run, which would put its files back over those of a later one.
    """
    if not (folder := latest(dataset)):
        return None
    try:
        theirs = Release(folder).provenance
        is_same = theirs["fingerprint"] == ours["fingerprint"]
        same_inputs = value_hash(theirs["inputs"]) == value_hash(ours["inputs"])
        is_later = not same_inputs and theirs["planned"] > ours["planned"]
    except (DanteError, KeyError):  # it is damaged
        return None
    if not (is_same or is_later) or problems(folder):
        return None
    if not is_same:
        raise DanteError(
            f"{folder}: was planned after this run, from other files, so this run is out of "
            "date and publishes nothing; start a new one"
        )
    return folder


def write_record(record: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(record, indent=2) + "\n")


def _finish(folder: Path, provenance: dict[str, Any], report: Callable[[Release], None]) -> None:
    """Add all that depends on the version, and what serves only readers."""
    created = datetime.now(UTC).isoformat(timespec="seconds")
    write_record({**provenance, "created": created}, folder / PROVENANCE)
    release = Release(folder)
    families = release.families.with_columns(pl.col("first_release").fill_null(release.name))
    write_table(families, folder / "families.parquet")
    write_table(families, folder / "families.csv")
    write_table(release.events, folder / "events.csv")
    write_search_array(folder)
    report(Release(folder))
    hashed = hashes(folder)
    descriptor = datapackage(folder, hashed, provenance["dataset"], provenance["version"], created)
    write_record(descriptor, folder / DESCRIPTOR)
    write_manifest(folder, {**hashed, DESCRIPTOR: file_hash(folder / DESCRIPTOR)})
