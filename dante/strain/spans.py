"""Intervals of GPS time. Not gwpy's segments, because the scan runs where gwpy is absent."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Span(NamedTuple):
    """A span is the half-open interval [start, end), in seconds."""

    start: float
    end: float

    @property
    def duration(self) -> float:
        """Give the length in seconds. The intersection of spans that do not meet has none."""
        return max(self.end - self.start, 0.0)

    @property
    def whole_seconds(self) -> "Span":
        """Give the part of the span from its first whole GPS second to its last."""
        return Span(float(math.ceil(self.start)), float(math.floor(self.end)))

    def padded(self, seconds: float) -> "Span":
        return Span(self.start - seconds, self.end + seconds)

    def shifted(self, seconds: float) -> "Span":
        return Span(self.start + seconds, self.end + seconds)

    def __and__(self, other: "Span") -> "Span":
        return Span(max(self.start, other.start), min(self.end, other.end))

    def overlaps(self, other: "Span") -> bool:
        return (self & other).duration > 0

    def covers(self, other: "Span") -> bool:
        return self.start <= other.start and other.end <= self.end

    def cells(self, length: float) -> list["Span"]:
        """List the whole cells that the span touches, on the grid of multiples of `length`."""
        if not self.duration:
            return []
        numbers = range(math.floor(self.start / length), math.ceil(self.end / length))
        return [Span(float(n * length), float((n + 1) * length)) for n in numbers]

    def split(self, length: float) -> list["Span"]:
        """Cut the span at each multiple of `length`."""
        return [cell & self for cell in self.cells(length)]


ALL_TIME = Span(0.0, 1e10)


class Skip(NamedTuple):
    """A skip is time that is not analysed, with the reason."""

    span: Span
    reason: str


def merge(spans: Iterable[Span]) -> list[Span]:
    """Give the union of `spans`, as sorted spans that do not touch."""
    merged: list[Span] = []
    for span in sorted(span for span in spans if span.duration):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def hull(spans: Sequence[Span]) -> Span:
    """Give the shortest span that holds all of `spans`."""
    return Span(min(span.start for span in spans), max(span.end for span in spans))


def subtract(span: Span, holes: Iterable[Span]) -> list[Span]:
    """Give the parts of `span` that `holes` leave."""
    inside = merge(hole & span for hole in holes)
    edges = [span.start, *(edge for hole in inside for edge in hole), span.end]
    pieces = map(Span, edges[::2], edges[1::2])
    return [piece for piece in pieces if piece.duration]


def subtract_merged(span: Span, holes: Sequence[Span]) -> list[Span]:
    """Give the parts of `span` that sorted, disjoint `holes` leave, without visiting them all."""
    first = bisect_right(holes, span.start, key=lambda hole: hole.end)
    last = bisect_left(holes, span.end, key=lambda hole: hole.start)
    return subtract(span, holes[first:last])


def explain(gaps: Iterable[Span], causes: Iterable[Skip]) -> list[Skip]:
    """Give each instant of `gaps` one reason of those that `causes` offer, or else `no_data`."""
    # Where there are no data every flag is off too, and where a flag is off samples may be NaN.
    by_reason: dict[str, list[Span]] = {"excluded": [], "no_data": [], "cbc_cat1": []}
    for cause in causes:
        by_reason.setdefault(cause.reason, []).append(cause.span)
    skips, left = [], list(gaps)
    for reason, spans in by_reason.items():
        covered = merge(spans)
        unexplained = [subtract_merged(gap, covered) for gap in left]
        for gap, rest in zip(left, unexplained, strict=True):
            skips += [Skip(piece, reason) for piece in subtract(gap, rest)]
        left = [piece for rest in unexplained for piece in rest]
    return sorted(skips + [Skip(gap, "no_data") for gap in left])


def runs(
    mask: NDArray[np.bool_], start: float, step: float, shortest: int = 1, bridged: int = 0
) -> list[Span]:
    """Find the runs of at least `shortest` true values, where value i covers [i, i + 1) steps.

    Of these, runs that are at most `bridged` values apart are given as one.
    """
    if not mask.any():
        return []
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    edges = edges[edges[:, 1] - edges[:, 0] >= shortest]
    kept = np.ones(edges.shape, bool)
    kept[1:, 0] = kept[:-1, 1] = edges[1:, 0] - edges[:-1, 1] > bridged
    return [Span(*pair) for pair in (start + edges[kept].reshape(-1, 2) * step).tolist()]
