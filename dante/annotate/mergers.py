"""Reading a user's mergers, and naming the events that can be a catalogued merger."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
import polars as pl

from dante.errors import DanteError
from dante.sources.mergers import SHIPPED_UNTIL, Merger, distinct
from dante.spreadsheets import cell_number, cell_time, read_sheet

COLUMNS = {
    "name": ("commonName", "name", "event", "superevent_id"),
    "time": ("GPS", "GPStime", "event_time", "t_0", "time", "UTC"),
}
LARGEST_UNCERTAINTY = 10.0
"""A user's table may state an uncertainty of at most this many seconds."""
TABLE_REACH = 7 * 86_400
"""A user's table covers this many seconds past its last merger. O4 had two a week or more."""

SLACK = 0.1
"""These seconds widen a merger's uncertainty, for light travel and an event's timing error."""
PEAK_BAND = (30.0, 500.0)
"""A binary's loudest tile lies in this band (Hz); in the tests' real strain, at 52 to 186 Hz."""
LOWEST_TOP = 50.0
"""Even the heaviest binary reaches this frequency (Hz), and most scattering does not."""
LONGEST_RINGING = 1.0
"""An event may go on for this many seconds after its merger."""
LONG = 1.0
"""Only a light binary is seen for more seconds, and it sweeps an octave to LONG_TOP Hz or more."""
LONG_TOP = 100.0
TRAIN, SHORTEST_ARCH = 3, 0.15
"""An event in an episode of this many is scattering, if it lasts longer than these seconds."""
LIGHTEST_INSPIRAL = 3.8
"""Two stars of one solar mass each take this many seconds from 100 Hz to their merger."""

Hertz = TypeVar("Hertz", float, pl.Expr)


def read_mergers(path: str | os.PathLike[str]) -> list[Merger]:
    """Read a table with a `name`, a `time` and perhaps an `uncertainty` in seconds."""
    mergers = []
    for place, (name, time, stated) in read_sheet(Path(path), COLUMNS, [("uncertainty",)]):
        gps = cell_time(time, place)
        if not name:
            raise DanteError(f"{place}: the merger at {time} has no name")
        # A whole second may have been rounded, or cut off.
        unstated = 1.0 if gps == math.floor(gps) else Merger._field_defaults["uncertainty"]
        uncertainty = cell_number(stated, place) if stated else unstated
        if not 0 <= uncertainty <= LARGEST_UNCERTAINTY:
            raise DanteError(
                f"{place}: the uncertainty must be 0 to {LARGEST_UNCERTAINTY:g} s, not {stated}"
            )
        mergers.append(Merger(name, gps, uncertainty))
    return distinct(mergers)


def listed_until(own: Iterable[Merger]) -> float:
    """Give the GPS time up to which the shipped table and a user's `own` list the mergers."""
    return max([SHIPPED_UNTIL, *(merger.time + TABLE_REACH for merger in own)])


def known_gw(events: pl.DataFrame, mergers: Iterable[Merger]) -> pl.Series:
    """Give each event the name of the merger that it can be, or null.

    Of a detector's events that can be one merger, only the nearest, and then the loudest, is named.
    """
    chirps = events.with_row_index("row").filter(_is_shaped_like_a_chirp()).sort("time")
    times = chirps["time"].to_numpy()
    names = pl.repeat(None, len(events), dtype=pl.String, eager=True).alias("known_gw")
    for name, time, uncertainty in mergers:
        earliest, latest = time - uncertainty - SLACK, time + uncertainty + SLACK
        first = np.searchsorted(times, earliest - _longest_inspiral(PEAK_BAND[0]))
        near = chirps[int(first) : int(np.searchsorted(times, latest, side="right"))]
        if len(near):
            gap = pl.max_horizontal(time - pl.col("tend"), pl.col("tstart") - time, uncertainty)
            fitting = near.filter(_can_merge_between(earliest, latest)).sort(gap, -pl.col("snr"))
            names.scatter(fitting.unique("ifo", keep="first")["row"].sort(), name)
    return names


def _is_shaped_like_a_chirp() -> pl.Expr:
    top, is_short = pl.col("fend"), pl.col("tend") - pl.col("tstart") <= LONG
    sweeps = (top >= LONG_TOP) & (top >= 2 * pl.col("fstart"))
    episode = pl.col("episode_id")
    in_train = episode.is_not_null() & (pl.len().over(episode) >= TRAIN)
    is_arch = in_train & (pl.col("tend") - pl.col("tstart") > SHORTEST_ARCH)
    in_band = pl.col("frequency").is_between(*PEAK_BAND) & (top >= LOWEST_TOP)
    return in_band & (is_short | sweeps) & ~is_arch


def _can_merge_between(earliest: float, latest: float) -> pl.Expr:
    start, end = pl.col("tstart"), pl.col("tend")
    return (
        # An inspiral fades as it rises, so its event may end early, by up to half its length.
        (end + (end - start) / 2 >= earliest)
        & (end <= latest + LONGEST_RINGING)
        & (earliest - start <= _longest_inspiral(pl.col("fstart")))
        & (earliest - pl.col("time") <= _longest_inspiral(pl.col("frequency")))
    )


def _longest_inspiral(frequency: Hertz) -> Hertz:
    """Give the most seconds that any binary takes from a frequency (Hz) to its merger."""
    seconds: Hertz = LIGHTEST_INSPIRAL * (100 / frequency) ** (8 / 3)
    return seconds
