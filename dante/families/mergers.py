"""Marking the events at the times of catalogued mergers."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from dante.gwosc.events import Merger

SLACK = 0.1
"""Seconds beyond a merger's uncertainty, for light travel and the pixels of an event's extent."""


def known_gw(events: pl.DataFrame, mergers: Iterable[Merger]) -> pl.Series:
    """For each event, the name of the merger that it overlaps, or null.

    Time alone decides, so a glitch on top of a merger is marked too and stays out of the flags.
    """
    starts, ends = events["tstart"].to_numpy(), events["tend"].to_numpy()
    names: list[str | None] = [None]
    numbers = np.zeros(len(events), np.uint32)
    for merger in mergers:
        reach = merger.uncertainty + SLACK
        numbers[(starts <= merger.time + reach) & (ends >= merger.time - reach)] = len(names)
        names.append(merger.name)
    return pl.Series("known_gw", names, pl.String).gather(numbers)
