"""Turning a checked catalogue into a release: versioned, sealed, and then listed."""

import json
import shutil
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from dante.errors import DanteError
from dante.hashing import value_hash
from dante.release.checksums import MANIFEST, flush, problems, seal
from dante.release.datapackage import DESCRIPTOR, datapackage
from dante.release.listing import latest, next_version, write_listing
from dante.release.read import PROVENANCE, Release
from dante.release.search import write_search_array
from dante.release.store import Store
from dante.release.tables import write_table


def published(store: Store, dataset: str, fingerprint: str) -> Path | None:
    """The dataset's latest release, if it is intact and was made from the same things."""
    folder = latest(store.releases / dataset)
    if folder and not problems(folder) and Release(folder).provenance["fingerprint"] == fingerprint:
        return folder
    return None


def publish(
    store: Store, catalogue: Path, provenance: dict[str, Any], report: Callable[[Release], None]
) -> Path:
    """Publish the folder `catalogue` as the dataset's next version, unless that has been done."""
    dataset = store.releases / provenance["dataset"]
    with store.lock("publish"):
        folder = published(store, dataset.name, provenance["fingerprint"])
        if folder is None:
            _refuse_stale(dataset, provenance)
            folder = dataset / next_version(dataset)
            with store.staging() as staged:
                shutil.copytree(catalogue, staged, dirs_exist_ok=True)
                (staged / MANIFEST).unlink()
                _finish(staged, {**provenance, "version": folder.name}, report)
                dataset.mkdir(parents=True, exist_ok=True)
                flush(staged)
                staged.rename(folder)
        (store.ledger / dataset.name / folder.name).mkdir(parents=True, exist_ok=True)
        write_listing(store.releases)
    return folder


def _refuse_stale(dataset: Path, ours: dict[str, Any]) -> None:
    """A Retry of an old run must not put its files back over those of a later one."""
    folder = latest(dataset)
    if folder and not problems(folder):
        theirs = Release(folder).provenance
        same_inputs = value_hash(theirs["inputs"]) == value_hash(ours["inputs"])
        if theirs["planned"] > ours["planned"] and not same_inputs:
            raise DanteError(
                f"{folder}: was planned after this run, from other files, so this run is out of "
                "date and publishes nothing; start a new one"
            )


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
    descriptor = datapackage(folder, provenance["dataset"], provenance["version"], created)
    write_record(descriptor, folder / DESCRIPTOR)
    seal(folder)
