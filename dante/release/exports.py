"""Export each family for the field's tools: as triggers for hveto, and as flags for gwpy."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import polars as pl

from dante.release.coverage import ANALYSED
from dante.sources.mergers import Merger

if TYPE_CHECKING:
    import h5py
    from gwpy.segments import SegmentList

TRIGGERS = "triggers"
SEGMENTS = "segments"
OMICRON_COLUMNS = ("time", "frequency", "tstart", "tend", "fstart", "fend", "snr", "q")
UNMEASURED_COLUMNS = ("amplitude", "phase")
"""DANTE does not measure these columns of Omicron's, and fills them with NaN."""

SIGNAL_MARGIN = 1.0
"""No flag of any detector covers this many seconds on each side of a possible signal."""
NOT_TESTED = "Not tested for veto safety."

_POSSIBLE_SIGNAL = pl.col("known_gw").is_not_null() | pl.col("coincidence").eq_missing("coincident")


class ExportPaths(NamedTuple):
    """These are one family's files for one detector, relative to the release's folder."""

    triggers: str
    flag: str
    flagged: str
    analysed: str
    """All families share this file of analysed time."""


def spans_by_detector(windows: pl.DataFrame) -> dict[str, tuple[float, float]]:
    """Give the GPS start and end of each detector's requested time."""
    spans = windows.group_by("ifo").agg(pl.min("start"), pl.max("end")).sort("ifo")
    return {ifo: (start, end) for ifo, start, end in spans.iter_rows()}


def export_paths(family_id: str, ifo: str, start: float, end: float) -> ExportPaths:
    stem, first = f"{ifo}-DANTE_{_tag(family_id)}", math.floor(start)
    return ExportPaths(
        f"{TRIGGERS}/{stem}_OMICRON-{first}-{math.ceil(end) - first}.h5",
        f"{SEGMENTS}/{stem}.h5",
        f"{SEGMENTS}/{stem}.txt",
        _analysed_path(ifo),
    )


def write_exports(
    folder: Path,
    events: pl.DataFrame,
    families: pl.DataFrame,
    windows: pl.DataFrame,
    mergers: Iterable[Merger] = (),
) -> None:
    """Write the files of `export_paths` for each family and each detector of `windows`.

    No flag covers the time around one of `mergers`, whether or not an event bears its name.
    """
    from gwpy.segments import DataQualityFlag

    for name in (TRIGGERS, SEGMENTS):
        (folder / name).mkdir(exist_ok=True)
    signals = events.filter(_POSSIBLE_SIGNAL).select("tstart", "tend").rows()
    signals += [(time - uncertainty, time + uncertainty) for _, time, uncertainty in mergers]
    protected = _segments((start - SIGNAL_MARGIN, end + SIGNAL_MARGIN) for start, end in signals)
    members = events.sort("time").partition_by("family_id", "ifo", as_dict=True)

    for ifo, span in spans_by_detector(windows).items():
        analysed = _segments(windows.filter(ANALYSED, ifo=ifo).select("start", "end").iter_rows())
        _write_segwizard(folder / _analysed_path(ifo), analysed, f"Time analysed in {ifo}.")
        flaggable = analysed - protected
        for family_id in families["family_id"]:
            paths = export_paths(family_id, ifo, *span)
            found = members.get((family_id, ifo), events.clear())
            _write_triggers(folder / paths.triggers, found)
            active = _segments(found.select("tstart", "tend").iter_rows()) & flaggable
            description = (
                f"Events of DANTE's family {family_id} in {ifo}, without catalogued mergers and "
                f"coincident events. {NOT_TESTED}"
            )
            name = f"{ifo}:DANTE-{_tag(family_id)}:1"
            flag = DataQualityFlag(name, active=active, known=analysed, description=description)
            with _hdf5(folder / paths.flag) as file:
                flag.write(file, format="hdf5")
            _write_segwizard(folder / paths.flagged, active, description)


def _tag(family_id: str) -> str:
    # Dashes separate the fields of a LIGO file name.
    return re.sub(r"[^A-Za-z0-9]", "_", family_id)


def _analysed_path(ifo: str) -> str:
    return f"{SEGMENTS}/{ifo}-ANALYSED.txt"


def _segments(spans: Iterable[tuple[float, float]]) -> "SegmentList":
    from gwpy.segments import Segment, SegmentList

    return SegmentList(map(Segment, spans)).coalesce()


@contextmanager
def _hdf5(path: Path) -> Iterator["h5py.File"]:
    """Build an HDF5 file in memory, because HDF5 can crash the process on a full disk."""
    import h5py

    with h5py.File(memory := BytesIO(), "w") as file:
        yield file
    path.write_bytes(memory.getvalue())


def _write_triggers(path: Path, events: pl.DataFrame) -> None:
    unmeasured = dict.fromkeys(UNMEASURED_COLUMNS, pl.lit(np.nan))
    triggers = events.select(OMICRON_COLUMNS).with_columns(**unmeasured)
    with _hdf5(path) as file:
        file["triggers"] = triggers.to_numpy(structured=True)


def _write_segwizard(path: Path, segments: "SegmentList", comment: str) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write(f"# {comment}\n")
        segments.write(file, format="segwizard")
