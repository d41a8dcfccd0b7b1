"""Lasting steps in the noise floor. One spectrum cannot whiten both sides of such a step."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dante.strain.spans import Span, runs

LASTING = 32
"""Seconds. Noise that is louder for less than this is a transient, and is there to be found."""
SMALLEST_STEP = 1.2
"""A ratio of amplitudes. In steady noise, one second's floor scatters by 5%."""
RISE = 4
"""Seconds within which the floor must change by that much."""


def find_steps(floors: NDArray[np.float64], start: float) -> list[Span]:
    """The whole seconds in which `floors`, one a second from GPS `start`, step up or down."""
    if len(floors) <= LASTING:
        return []
    level, size = _lasting_level(np.log(floors)), np.log(SMALLEST_STEP)
    change = level[RISE:] - level[:-RISE]
    steps = []
    for run in runs(change > size, 0, 1) + runs(change < -size, 0, 1):
        first = int(run.start)
        around = level[first : int(run.end) + RISE]
        # From the last second at the old level to the first at the new: either may hold the step.
        left = np.flatnonzero(np.abs(around - around[0]) > size)[0] - 1
        right = np.flatnonzero(np.abs(around - around[-1]) > size)[-1] + 1
        left, right = sorted((int(left), int(right)))
        steps.append(Span(left, right + 1).shifted(start + first))
    return steps


def _lasting_level(levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each second, the highest level that some `LASTING` seconds around it all reach."""
    # The end seconds are never analysed, and may be low because they hold a gate's taper.
    levels[[0, -1]] = levels[:2].max(), levels[-2:].max()
    held = sliding_window_view(levels, LASTING).min(axis=1)
    padded = np.pad(held, LASTING - 1, constant_values=-np.inf)
    return np.asarray(sliding_window_view(padded, LASTING).max(axis=1))
