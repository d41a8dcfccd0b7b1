"""What a release says about one instant."""

import math
from typing import NamedTuple

import polars as pl

from dante.errors import DanteError

NEARBY = 8.0
"""Seconds."""


class Moment(NamedTuple):
    time: float
    """GPS."""
    coverage: pl.DataFrame
    """Each detector's window at `time`. `status` is analysed, skipped or outside (the release)."""
    events: pl.DataFrame
    """Those nearby, nearest first. `offset` is the seconds from `time` to the peak."""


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
