"""The mergers in GWOSC's event catalogue: as it is now, or as DANTE ships it."""

import csv
import math
from functools import partial
from importlib.resources import files
from typing import NamedTuple

from gwosc.api import v2

from dante.gwosc.api import ask
from dante.gwosc.retries import DEFAULT_PATIENCE, Patience
from dante.strain.spans import Span

SAME_MERGER = 1.0
"""Seconds. Catalogues differ on a merger's name, and by less than this on its time."""


class Merger(NamedTuple):
    name: str
    time: float
    """GPS."""
    uncertainty: float = 0.1
    """Seconds on each side. GWOSC gives tenths of a second."""


def fetch_mergers(span: Span, patience: Patience = DEFAULT_PATIENCE) -> list[Merger]:
    """The mergers in `span`, in GPS order, each as its newest version has it."""
    segment = math.floor(span.start), math.ceil(span.end)
    versions = ask(
        "the event catalogue",
        partial(v2.fetch_event_versions, segment=segment),
        lambda result: (int(result["version"]), Merger(str(result["name"]), float(result["gps"]))),
        patience,
    )
    mergers: list[Merger] = []
    for _, merger in sorted(versions, reverse=True):
        repeated = any(abs(merger.time - newer.time) <= SAME_MERGER for newer in mergers)
        # Marginal triggers and hardware injections are listed too, under other names.
        if merger.name.startswith("GW") and not repeated:
            mergers.append(merger)
    return sorted(mergers, key=lambda merger: merger.time)


def shipped_mergers() -> list[Merger]:
    """The mergers of O1 to O4a, in GPS order, for runs without a network. See mergers.csv."""
    lines = files("dante.gwosc").joinpath("mergers.csv").read_text("utf-8").splitlines()
    _, *rows = csv.reader(line for line in lines if not line.startswith("#"))
    return [Merger(name, float(time), float(uncertainty)) for name, time, uncertainty in rows]
