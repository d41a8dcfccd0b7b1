"""A spectral line, and the joining of its parts across blocks and shards."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

SAME_LINE = 1.0
"""The parts of one line may miss each other by this many hertz."""


class Line(NamedTuple):
    """A line is a lasting tone in one detector. Times are GPS seconds and frequencies hertz."""

    tstart: float
    tend: float
    frequency: float
    """The frequency is the mean over the line's time."""
    fstart: float
    fend: float
    amplitude: float
    """The amplitude is in units of strain."""
    changes: bool
    """A line changes if it was seen to begin, end or drift. Only such a line is published."""


def join_lines(parts: Sequence[Line]) -> list[Line]:
    """Join one detector's parts that follow each other at one frequency, and sort them by time."""
    ending: defaultdict[float, list[Line]] = defaultdict(list)
    for part in sorted(parts):
        before = ending[part.tstart]
        # Of several that are near, the nearest goes on.
        gaps = [max(line.fstart - part.fend, part.fstart - line.fend) for line in before]
        if gaps and min(gaps) <= SAME_LINE:
            part = _joined(before.pop(gaps.index(min(gaps))), part)
        ending[part.tend].append(part)
    return sorted(line for lines in ending.values() for line in lines)


def _joined(first: Line, second: Line) -> Line:
    share = (second.tend - second.tstart) / (second.tend - first.tstart)
    low, high = min(first.fstart, second.fstart), max(first.fend, second.fend)
    frequency = float(
        np.clip(first.frequency + share * (second.frequency - first.frequency), low, high)
    )
    amplitude = first.amplitude + share * (second.amplitude - first.amplitude)
    changes = first.changes or second.changes
    return Line(first.tstart, second.tend, frequency, low, high, amplitude, changes)
