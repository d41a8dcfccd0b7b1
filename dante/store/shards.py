"""Write a finished shard to the store, and join all shards into one table of each kind."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dante.events.event import Part, join_parts
from dante.release.schema import polars_schema
from dante.release.tables import event_table, line_table, window_table
from dante.shares import wilson
from dante.strain.lines import Line
from dante.strain.plan import Plan
from dante.strain.windows import Window

if TYPE_CHECKING:
    from dante.scanner import Findings

INJECTIONS = pl.Schema(
    {"ifo": pl.String, "shape": pl.String, "snr": pl.Float64, "found": pl.Boolean}
)
EVENT_ARRAYS = ("descriptors", "views", "clips", "saliency")


def sensitivity_table(injections: pl.DataFrame) -> pl.DataFrame:
    """Tabulate recall by detector, shape and SNR. A run too small for injections has no rows."""
    point = ["ifo", "shape", "snr"]
    counts = injections.group_by(point).agg(pl.len(), pl.sum("found")).sort(point)
    rows = [(*at, made, found, *wilson(found, made)) for *at, made, found in counts.iter_rows()]
    return pl.DataFrame(rows, polars_schema("sensitivity"), orient="row")


def write_shard(
    folder: Path, ifo: str, findings: "Findings", injections: Sequence[tuple[Any, ...]], device: str
) -> None:
    pl.DataFrame(injections, INJECTIONS, orient="row").write_parquet(folder / "injections.parquet")
    (folder / "device").write_text(device)
    window_table(ifo, findings.windows).write_parquet(folder / "windows.parquet")
    # Parquet has no empty struct, so parts without details get a null.
    rows = (asdict(part) | {"details": part.details or None} for part in findings.events)
    parts = pl.DataFrame(rows, infer_schema_length=None)
    parts.write_parquet(folder / "parts.parquet")
    pl.DataFrame(findings.lines, Line._fields, orient="row").write_parquet(folder / "lines.parquet")
    arrays: dict[str, Any] = {**findings.descriptions, "spectra": findings.spectrum[None]}
    np.savez_compressed(folder / "arrays.npz", **arrays)


def all_windows(plan: Plan, scanned: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Join the shards' windows with the requested time that lies in no shard."""
    unscanned = [
        window_table(ifo, (Window(*skip) for skip in skips)) for ifo, skips in plan.skips.items()
    ]
    return pl.concat([*scanned, *unscanned]).sort("ifo", "start")


class FinishedShards:
    """This joins the results in the folders of a plan's shards, given in the plan's order."""

    def __init__(self, plan: Plan, folders: Sequence[Path]) -> None:
        self.folders = folders
        windows, parts, lines, injections = (
            [pl.read_parquet(folder / f"{name}.parquet", glob=False) for folder in folders]
            for name in ("windows", "parts", "lines", "injections")
        )
        rows = [
            (shard.ifo, *shard.span, folder.name, (folder / "device").read_text())
            for shard, folder in zip(plan.shards, folders, strict=True)
        ]
        self._table = pl.DataFrame(rows, polars_schema("shards"), orient="row")
        self._sensitivity = sensitivity_table(pl.concat(injections))
        self.windows = all_windows(plan, windows)
        by_detector: dict[str, list[Line]] = {ifo: [] for ifo in plan.detectors}
        for shard, table in zip(plan.shards, lines, strict=True):
            by_detector[shard.ifo] += map(Line._make, table.iter_rows())
        self._lines = line_table(by_detector)
        found = (row for table in parts for row in table.iter_rows(named=True))
        joined = join_parts([Part(details=row.pop("details") or {}, **row) for row in found])
        self._events = event_table([event for _, event in joined])
        # Parts are in order of detector and time, so the loudest ones are in the events' order.
        loudest = np.zeros(sum(map(len, parts)), dtype=bool)
        loudest[[position for position, _ in joined]] = True
        self._loudest = np.split(loudest, np.cumsum([len(part) for part in parts])[:-1])

    def write(self, folder: Path) -> None:
        """Write the tables and arrays into the folder of a release."""
        tables = {
            "windows": self.windows,
            "shards": self._table,
            "events": self._events,
            "lines": self._lines,
            "sensitivity": self._sensitivity,
        }
        for name, table in tables.items():
            table.write_parquet(folder / f"{name}.parquet")
        from dante.release.arrays import write_array

        for name in (*EVENT_ARRAYS, "spectra"):
            write_array(folder, name, self._rows(name))

    def _rows(self, name: str) -> Iterator[NDArray[Any]]:
        """Read one of EVENT_ARRAYS, or `spectra`, a shard at a time."""
        for folder, loudest in zip(self.folders, self._loudest, strict=True):
            with np.load(folder / "arrays.npz") as arrays:
                yield arrays[name][loudest] if name in EVENT_ARRAYS else arrays[name]
