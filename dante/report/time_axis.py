"""Cut long gaps out of a time axis, so that an hour spread over a year can be seen."""

import math
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from dante.release.coverage import ANALYSED
from dante.report.chart import Axis
from dante.report.text import DAY, utc

LONG_GAP = 0.02
"""A gap is cut out if it exceeds this share of the time in which any detector has strain."""
CUT_WIDTH = 0.006
ALL_CUTS_WIDTH = 0.25
LABEL_WIDTH = 0.085
"""The widths of one cut, of all cuts together and of a label are shares of the axis."""
TICK_STEPS = (
    *(10, 30, 60, 120, 300, 600, 1800),
    *(hours * 3600 for hours in (1, 2, 6, 12)),
    *(days * DAY for days in (1, 2, 7, 14, 30, 60, 120, 365)),
)

HAS_STRAIN = pl.col("reason").ne_missing("no_data")

Spans = NDArray[np.float64]
"""Spans have shape [span, 2], and hold GPS starts and ends, in order and without overlap."""


def joined(windows: pl.DataFrame, gap: float = 0.0) -> Spans:
    """Give the spans that `windows` cover, with gaps of up to `gap` seconds filled."""
    start, end = pl.col("start"), pl.col("end")
    number = (start - end.cum_max().shift() > gap).fill_null(True).cum_sum().alias("number")
    spans = windows.sort("start").group_by(number).agg(start.min(), end.max())
    return spans.sort("start").select("start", "end").to_numpy()


def covered(spans: Spans, left: ArrayLike, right: ArrayLike) -> NDArray[np.float64]:
    """Give the seconds of `spans` that lie in each bin from GPS time `left` to `right`."""
    if not len(spans):
        return np.zeros(np.shape(left))
    lengths = spans[:, 1] - spans[:, 0]
    totals = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()]).ravel()
    before, after = (np.interp(np.asarray(edge), spans.ravel(), totals) for edge in (left, right))
    return np.asarray(after - before)


class TimeAxis:
    """The axis maps GPS time to a position from 0 to 1, and draws its `pieces` to scale."""

    def __init__(self, windows: pl.DataFrame) -> None:
        analysed = windows.filter(ANALYSED)
        self.analysed = {
            ifo: joined(analysed.filter(ifo=ifo)) for ifo in windows["ifo"].unique().sort()
        }
        present = windows.filter(HAS_STRAIN)
        self.pieces = joined(present, LONG_GAP * float(np.diff(joined(present)).sum()))
        lengths = self.pieces[:, 1] - self.pieces[:, 0]
        cuts = len(lengths) - 1
        cut = min(CUT_WIDTH, ALL_CUTS_WIDTH / max(cuts, 1))
        self.seconds = float(lengths.sum() / (1 - cuts * cut))
        """The whole axis, cuts included, would hold this many seconds at the pieces' scale."""
        ends = (lengths / self.seconds + cut).cumsum() - cut
        self.places = np.column_stack([ends - lengths / self.seconds, ends])

    def position(self, gps: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(np.interp(np.asarray(gps), self.pieces.ravel(), self.places.ravel()))

    def bins(self, about: int) -> Spans:
        """Divide the axis into GPS bins of similar length, none of which reaches over a cut."""
        edges = [
            np.linspace(start, end, max(round(about * (end - start) / self.seconds), 1) + 1)
            for start, end in self.pieces
        ]
        return np.concatenate([np.column_stack([edge[:-1], edge[1:]]) for edge in edges])

    @cached_property
    def axis(self) -> Axis:
        labels = [tick for start, end in self.pieces for tick in calendar(start, end, self.seconds)]
        if len(self.pieces) > 1:
            labels += [(start, utc(start)[:16]) for start in self.pieces[:, 0]]
        ticks: list[tuple[float, str]] = []
        for gps, label in sorted(labels):
            place = float(self.position(gps))
            if not ticks or place - ticks[-1][0] >= LABEL_WIDTH:
                ticks.append((place, label))
        label = "UTC, with long gaps cut out (grey)" if len(self.pieces) > 1 else "UTC"
        return Axis(label, 0, 1, ticks)


def calendar(start: float, end: float, axis_seconds: float) -> list[tuple[float, str]]:
    """Give ticks at round UTC times between two GPS times, spaced for an axis of `axis_seconds`."""
    step = next((s for s in TICK_STEPS if s >= LABEL_WIDTH * axis_seconds), TICK_STEPS[-1])
    form = "%Y-%m-%d" + ("" if step >= DAY else " %H:%M" if step >= 60 else " %H:%M:%S")
    start = math.floor(start)
    date, clock = utc(start).split()
    hours, minutes, seconds = map(int, clock.split(":"))
    midnight = datetime.fromisoformat(date).replace(tzinfo=UTC)
    elapsed = 3600 * hours + 60 * minutes + seconds
    return [
        (start + tick - elapsed, f"{midnight + timedelta(seconds=tick):{form}}")
        for tick in range(elapsed + -elapsed % step, elapsed + int(end - start) + 1, step)
    ]
