"""List the mergers in GWOSC's event catalogue, as it is now or as DANTE ships it."""

import csv
import math
from bisect import bisect_left
from collections.abc import Iterable
from functools import partial
from importlib.resources import files
from typing import NamedTuple

from gwosc.api import v2

from dante.retries import DEFAULT_PATIENCE, Patience
from dante.sources.gwosc_api import ask
from dante.strain.spans import Span

SAME_MERGER = 1.0
"""Catalogues differ on a merger's name, and by less than this many seconds on its time."""
SHIPPED_UNTIL = 1_422_118_818.0
"""The shipped table lists mergers up to this GPS time: the end of O4b, on 28 January 2025."""


class Merger(NamedTuple):
    name: str
    time: float
    """The time is in GPS seconds."""
    uncertainty: float = 0.1
    """The time is uncertain by this many seconds on each side. GWOSC gives tenths of a second."""


def fetch_mergers(span: Span, patience: Patience = DEFAULT_PATIENCE) -> list[Merger]:
    """Fetch the mergers in `span`, in GPS order, each in its newest version."""
    segment = math.floor(span.start), math.ceil(span.end)
    versions = ask(
        "the event catalogue",
        partial(v2.fetch_event_versions, segment=segment),
        lambda result: (int(result["version"]), Merger(str(result["name"]), float(result["gps"]))),
        patience,
    )
    newest_first = (merger for _, merger in sorted(versions, reverse=True))
    # Marginal triggers and hardware injections are listed too, under other names.
    return distinct(merger for merger in newest_first if merger.name.startswith("GW"))


def distinct(mergers: Iterable[Merger]) -> list[Merger]:
    """Put mergers in GPS order, and keep only the first that is given for each time."""
    kept: list[Merger] = []
    for merger in mergers:
        place = bisect_left(kept, merger.time - SAME_MERGER, key=lambda each: each.time)
        if place == len(kept) or kept[place].time > merger.time + SAME_MERGER:
            kept.insert(place, merger)
    return kept


def shipped_mergers() -> list[Merger]:
    """Read the mergers of O1 to O4b from mergers.csv, in GPS order, for runs without a network."""
    lines = files("dante.sources").joinpath("mergers.csv").read_text("utf-8").splitlines()
    _, *rows = csv.reader(line for line in lines if not line.startswith("#"))
    return [Merger(name, float(time), float(uncertainty)) for name, time, uncertainty in rows]
