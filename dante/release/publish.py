"""Write and seal the files of a release. `dante.store.releases` gives it its version and place."""

import fnmatch
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from dante.hashing import file_hash
from dante.release.arrays import ARRAYS
from dante.release.checksums import contents, flush, hashes, read_manifest, write_manifest
from dante.release.read import PROVENANCE, Release
from dante.release.schema import DESCRIPTOR, datapackage
from dante.release.search import write_search_array
from dante.release.tables import write_table


def write_record(record: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(record, indent=2) + "\n")


def write_release(
    folder: Path, catalogue: Path, provenance: dict[str, Any], report: Callable[[Release], None]
) -> None:
    """Fill `folder` with a sealed catalogue, its provenance and all that serves only readers.

    The arrays' chunks are hard links, so the caller must remove `catalogue` before publishing.
    """
    listed = read_manifest(catalogue)
    chunks = {name: listed[name] for name in fnmatch.filter(listed, f"{ARRAYS}/*/c/*")}
    for name in contents(catalogue):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (_link if name in chunks else shutil.copy2)(catalogue / name, folder / name)
    created = datetime.now(UTC).isoformat(timespec="seconds")
    write_record({**provenance, "created": created}, folder / PROVENANCE)
    release = Release(folder)
    families = release.families.with_columns(pl.col("first_release").fill_null(release.name))
    write_table(families, folder / "families.parquet")
    write_table(families, folder / "families.csv")
    write_table(release.events, folder / "events.csv")
    write_search_array(folder)
    report(Release(folder))
    hashed = hashes(folder, known=chunks)
    descriptor = datapackage(folder, hashed, provenance["dataset"], provenance["version"], created)
    write_record(descriptor, folder / DESCRIPTOR)
    write_manifest(folder, {**hashed, DESCRIPTOR: file_hash(folder / DESCRIPTOR)})
    flush(folder)


def _link(source: Path, target: Path) -> None:
    """Hard-link a file, or copy it if it has another link or the file system makes none."""
    with suppress(OSError):
        if source.stat().st_nlink == 1:  # a killed run may have left a link among working data
            target.hardlink_to(source)
            return
    shutil.copy2(source, target)
