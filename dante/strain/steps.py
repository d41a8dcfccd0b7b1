"""Lasting steps in the noise floor. One spectrum cannot whiten both sides of such a step."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dante.strain.spans import Span, runs

LASTING = 44
"""Seconds. Noise that is louder for less than this is a transient, and is there to be found."""
LASTING_AT_END = 32
"""Enough for steady noise that runs into an end of the stretch."""
SMOOTHING = 7
"""Seconds in a running median, which keeps edges sharp. One second's floor scatters by 5%."""
STEADY = math.log(1.25)
"""No second of steady noise lies this far below the median."""
SMALLEST_STEP = math.log(1.12)
RISE = 8
"""Seconds within which the floor must change by that much."""
SILENCE = math.log(100)
"""A dip this deep counts however short it is: it is a gate whose zeros were filtered."""


def find_steps(floors: NDArray[np.float64], start: float) -> list[Span]:
    """The whole seconds in which `floors`, one a second from GPS `start`, step up or down."""
    if len(floors) <= LASTING:
        silent = floors < np.median(floors) / math.exp(SILENCE) if len(floors) else floors > 0
        return [span.padded(1) for span in runs(silent, start, 1)]
    level = _lasting_level(np.log(floors))
    change = level[RISE:] - level[:-RISE]
    steps = []
    for run in runs(change > SMALLEST_STEP, 0, 1) + runs(change < -SMALLEST_STEP, 0, 1):
        first = int(run.start)
        around = level[first : int(run.end) + RISE]
        # From the last second at the old level to the first at the new: either may hold the step.
        left = np.flatnonzero(np.abs(around - around[0]) > SMALLEST_STEP)[0] - 1
        right = np.flatnonzero(np.abs(around - around[-1]) > SMALLEST_STEP)[-1] + 1
        left, right = sorted((int(left), int(right)))
        steps.append(Span(left, right + 1).shifted(start + first))
    return steps


def _lasting_level(levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each second, the highest level that some `LASTING` seconds around it all reach."""
    medians = np.median(sliding_window_view(levels, SMOOTHING), axis=1)
    smooth = np.pad(medians, SMOOTHING // 2, mode="edge")
    held = sliding_window_view(smooth, LASTING).min(axis=1)
    padded = np.pad(held, LASTING - 1, constant_values=-np.inf)
    lasting = sliding_window_view(padded, LASTING).max(axis=1)
    for inwards in np.s_[:LASTING], np.s_[: -LASTING - 1 : -1]:
        end = levels[inwards][:LASTING_AT_END]
        if np.median(end) - end.min() < STEADY:
            since_end = np.minimum.accumulate(smooth[inwards])
            since_end = since_end.clip(max=since_end[LASTING_AT_END - 1])
            lasting[inwards] = np.maximum(lasting[inwards], since_end)
    return np.where(levels < lasting - SILENCE, levels, lasting)
