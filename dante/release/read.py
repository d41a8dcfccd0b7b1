"""Read and verify a published release."""

import json
import math
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from dante.errors import DanteError, reading
from dante.release import limits
from dante.release.checksums import MANIFEST, copy_problems, is_partial, read_manifest, require_none
from dante.release.listing import latest
from dante.release.schema import ADDED_IN_FORMAT_2, DESCRIPTOR, FORMAT_VERSION, polars_schema

if TYPE_CHECKING:
    import zarr

    from dante.detect.calibration import Calibration
    from dante.profile import Profile

NEARBY = 8.0
"""By default, an event is near a time if it comes within this many seconds of it."""
PROVENANCE = "provenance.json"
THRESHOLDS = "thresholds.json"
LINEAGE = "lineage.json"
INDEXES = "index"


class Moment(NamedTuple):
    time: float
    """This is the GPS time that was looked up."""
    coverage: pl.DataFrame
    """This has each detector's window at `time`; `status` is analysed, skipped or outside."""
    events: pl.DataFrame
    """These events are nearby, nearest first. `offset` is the seconds from `time` to the peak."""


def moment(windows: pl.DataFrame, events: pl.DataFrame, time: float, within: float) -> Moment:
    if not 0 <= within < math.inf:
        raise DanteError(f"within must be zero or more seconds, not {within}")
    here = windows.filter(pl.col("start") <= time, pl.col("end") > time)
    coverage = (
        windows.select(pl.col("ifo").unique())
        .join(here, on="ifo", how="left")
        .with_columns(pl.col("status").fill_null("outside"))
        .sort("ifo")
    )
    nearby = (
        events.filter(pl.col("tstart") <= time + within, pl.col("tend") >= time - within)
        .with_columns(offset=pl.col("time") - time)
        .sort(pl.col("offset").abs(), "ifo")
    )
    return Moment(time, coverage, nearby)


@dataclass(frozen=True)
class Release:
    """A release is a folder, of which each part is read when it is first used."""

    path: Path

    @property
    def name(self) -> str:
        """Give the dataset and the version, such as `O4a/2026.03.14.1`."""
        return f"{self.provenance['dataset']}/{self.provenance['version']}"

    @cached_property
    def events(self) -> pl.DataFrame:
        return self.table("events")

    @cached_property
    def families(self) -> pl.DataFrame:
        return self.table("families")

    @cached_property
    def windows(self) -> pl.DataFrame:
        """Give the table of all requested time, analysed or skipped."""
        return self.table("windows")

    @cached_property
    def lines(self) -> pl.DataFrame:
        """Give the table of lines, which last longer than a window at one frequency."""
        return self.table("lines")

    @cached_property
    def thresholds(self) -> dict[str, Any]:
        """Give the record of each detector's threshold."""
        return self.record(THRESHOLDS)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return self.record(PROVENANCE)

    @property
    def settings(self) -> dict[str, Any]:
        """Give the profile as it was recorded, which every later version can read."""
        return dict(self.provenance["profile"])

    @cached_property
    def profile(self) -> "Profile":
        """Give the profile for scanning more strain. It is refused if a setting is unknown."""
        from dante.profile_file import parse_profile

        return parse_profile(self.settings, str(self.path / PROVENANCE))

    def at(self, time: float | str, within: float = NEARBY) -> Moment:
        """Say whether a GPS or UTC time was analysed, and give the events `within` seconds."""
        from dante.strain.times import parse_time

        return moment(self.windows, self.events, parse_time(str(time)), within)

    def similar(self, event_id: str, count: int = 10) -> pl.DataFrame:
        """List the events most like one, best first.

        `similarity` is the cosine of their descriptors.
        """
        from dante.release.search import SEARCH, nearest

        if count < 1:
            raise DanteError(f"count must be 1 or more, not {count}")
        row = self.row(event_id)
        rows, cosines = nearest(self.array(SEARCH), self.array("descriptors"), row, count)
        return self.events[rows].with_columns(similarity=pl.Series(cosines, dtype=pl.Float64))

    def row(self, event_id: str) -> int:
        """Give an event's position in `events` and in the arrays."""
        row = self.events["event_id"].index_of(event_id)
        if row is None:
            raise DanteError(f"{event_id}: no such event in {self.name}")
        return row

    def table(self, name: str) -> pl.DataFrame:
        """Read a table in today's format. What an older format lacks is empty."""
        if name == "lines" and not self._has(f"{name}.parquet"):
            return polars_schema(name).to_frame()
        path = self._part(f"{name}.parquet")
        with reading(path, pl.exceptions.PolarsError):
            table = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            types = table.collect_schema().dtypes()
            if any(each.is_nested() for each in types):
                raise DanteError(f"{path}: has a nested column, which no table of a release has")
            cells = table.select(pl.len()).collect().item() * len(types)
            limits.require_at_most(limits.MOST_CELLS, cells, "cells", path)
            stored = table.collect()
        lacking = (column for column in ADDED_IN_FORMAT_2.get(name, ()) if column not in stored)
        return stored.with_columns(pl.lit(None, polars_schema(name)[c]).alias(c) for c in lacking)

    def record(self, name: str) -> dict[str, Any]:
        path = self._part(name)
        with reading(path, ValueError, TypeError, RecursionError):
            return dict(json.loads(limits.read_record(path)))

    def array(self, name: str) -> "zarr.Array[Any]":
        """Open an array by name.

        `descriptors`, `search`, `views`, `clips` and `saliency` have a row for each event, and
        `spectra` has one for each shard.
        """
        from dante.release.arrays import ARRAYS, open_array

        if is_partial(self.path):
            raise DanteError(f"{self.path}: has no arrays; download it again without --tables")
        self._part(f"{ARRAYS}/{name}")
        return open_array(self.path, name)

    def calibration(self, ifo: str) -> "Calibration":
        import numpy as np

        from dante.paper.labelled import load_calibration

        if ifo not in self.thresholds:
            raise DanteError(
                f"{self.path}: has no threshold for {ifo}, only for {', '.join(self.thresholds)}"
            )
        folder = self._part(f"{INDEXES}/{ifo}")
        with reading(folder, ValueError, EOFError, LookupError, TypeError):
            for path in folder.glob("*.npy"):
                # Mapping takes no memory, and fails if the file is shorter than it declares.
                declared = np.lib.format.open_memmap(path, "r").nbytes
                limits.require_at_most(limits.LARGEST_RECORD, declared, "bytes", path)
            return load_calibration(folder, self.thresholds[ifo])

    def _has(self, name: str) -> bool:
        """Say whether the release was made with this file, even if a copy has lost it."""
        if (self.path / name).exists():
            return True
        return (self.path / MANIFEST).is_file() and name in read_manifest(self.path)

    def _part(self, name: str) -> Path:
        if not (self.path / name).exists():
            raise DanteError(f"{self.path}: {name} is missing")
        return self.path / name


def open_release(path: str | os.PathLike[str]) -> Release:
    """Open a release's folder or, given a dataset's folder, its latest version."""
    release = Release(_find(Path(path)))
    found = release.record(DESCRIPTOR).get("format_version")
    if not isinstance(found, int) or found > FORMAT_VERSION:
        raise DanteError(
            f"{path}: has format version {found}, and this DANTE reads up to {FORMAT_VERSION}; "
            "upgrade DANTE"
        )
    return release


def verify(path: str | os.PathLike[str]) -> Path:
    """Check every byte of a release, and give its folder. Raise DanteError unless it is intact.

    A copy that was downloaded with `tables` is intact without its arrays and pictures.
    """
    folder = _find(Path(path))
    require_none(copy_problems(folder), folder)
    return folder


def _find(path: Path) -> Path:
    if (path / MANIFEST).exists() or (path / DESCRIPTOR).exists():
        return path
    if folder := latest(path):
        return folder
    raise DanteError(
        f"{path}: not a release ({'no such folder' if not path.exists() else 'no ' + MANIFEST})"
    )
