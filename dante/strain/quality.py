"""Tell bad strain from good by its noise floor, the floor's steps, and the limits on both.

No glitch is loud enough to fail these checks. tests/strain/test_steps.py checks the constants
that define a step, on simulated steps and glitches.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from dante.strain.spans import Skip, Span, explain, merge, runs, subtract
from dante.strain.stretches import NOT_FLAT, Strain, Stretch

FLOOR_BANDS = (slice(100, 400), slice(50, 100), slice(400, 1600))
"""Every detector is sensitive in the first band (Hz). The others serve if it was filtered away."""
FILTERED = 1 / 30
"""No detector's noise falls this far within these bands."""
TYPICAL_FLOOR = 1e-23
BATCH_SECONDS = 64
LASTING = 44
"""Noise that is louder for fewer seconds than this is a transient, and is there to be found."""
LASTING_AT_END = 32
"""This many seconds are enough for steady noise that runs into an end of the stretch."""
SMOOTHING = 7
"""A running median of this many seconds keeps edges sharp. One second's floor scatters by 5%."""
STEADY = math.log(1.25)
"""No second of steady noise lies this far below the median."""
SMALLEST_STEP = math.log(1.12)
RISE = 8
"""A step changes the floor by at least SMALLEST_STEP within this many seconds."""
SILENCE = math.log(100)
"""A dip this deep counts however short it is: it is a gate whose zeros were filtered."""
JUDGED_SECONDS = 32
NOISE_STEP = "noise_step"


def floor_bins(amplitudes: NDArray[np.floating], per_hertz: int = 1) -> NDArray[np.intp]:
    """Choose the bins of an amplitude spectrum [frequency] that show its noise floor."""
    bands = [
        np.arange(len(amplitudes))[b.start * per_hertz : b.stop * per_hertz] for b in FLOOR_BANDS
    ]
    loudest = max(np.median(amplitudes[bins]) for bins in bands if len(bins))
    for bins in filter(len, bands):
        # A filter's edge may lie inside the band, so its upper decile is what counts.
        if (level := np.quantile(amplitudes[bins], 0.9)) >= FILTERED * loudest:
            return np.asarray(bins[amplitudes[bins] >= FILTERED * level])
    return bands[0]


def noise_floors(stretch: Stretch) -> NDArray[np.float64]:
    """Give the noise floor, in strain per root hertz, of each whole GPS second of `stretch`."""
    seconds = stretch.crop(stretch.span.whole_seconds).samples.reshape(-1, stretch.rate)
    floors = np.empty(len(seconds))
    if not len(seconds):
        return floors
    # A filter is the same throughout, so a few seconds show it.
    some = _amplitudes(seconds[np.linspace(0, len(seconds) - 1, 9).astype(int)], slice(None))
    bins = floor_bins(np.nan_to_num(np.median(some, axis=0)))
    for first in range(0, len(seconds), BATCH_SECONDS):
        batch = slice(first, first + BATCH_SECONDS)
        floors[batch] = np.sort(_amplitudes(seconds[batch], bins))[:, len(bins) // 2]
    return floors * TYPICAL_FLOOR


def _amplitudes(
    seconds: NDArray[np.float64], bins: slice | NDArray[np.intp]
) -> NDArray[np.float32]:
    with np.errstate(over="ignore", invalid="ignore"):  # only in what is far from strain
        tapered = seconds.astype(np.float32)
        tapered *= _taper(seconds.shape[1])
        return np.asarray(np.abs(fft.rfft(tapered)[:, bins]))


@cache
def _taper(rate: int) -> NDArray[np.float32]:
    """Make a Hann window that scales typical noise to a median amplitude of 1, safe in float32."""
    scale = np.sqrt(2 / (0.375 * np.log(2))) / (rate * TYPICAL_FLOOR)
    return np.asarray(np.hanning(rate) * scale, np.float32)


def find_steps(floors: NDArray[np.float64], start: float) -> list[Span]:
    """Find the whole seconds in which `floors`, one a second from GPS `start`, step up or down."""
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
    """Give each second the highest level that some `LASTING` seconds around it all reach."""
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


class Limit(NamedTuple):
    name: str
    """This is the reason that is recorded for a window outside the limit."""
    statistic: str
    lowest: float = 0.0
    highest: float | None = None


LIMITS = (
    Limit("expect_strain_scale", "peak_strain", highest=1e-12),
    Limit(NOT_FLAT, "noise_floor", lowest=3e-25),
    Limit("expect_noise_floor_scale", "noise_floor", highest=1e-20),
    Limit("expect_whitened_unit_variance", "whitened_rms", lowest=1 / 3, highest=3.0),
)

Statistics = Mapping[str, NDArray[np.float64]]
"""Statistics are columns by name, with a row for each second or window."""
Audit = Callable[[Statistics], list[str | None]]
"""An audit gives each row the name of the first limit that it breaks, if any."""


def audit_limits(statistics: Statistics) -> list[str | None]:
    """Apply LIMITS without Great Expectations, which a scan outside the flow does not need."""
    failed = {
        name: np.flatnonzero(~((values >= lowest) & (values <= (highest or np.inf))))
        for name, column, lowest, highest in LIMITS
        if (values := statistics.get(column)) is not None
    }
    return first_reasons(statistics, failed)


def first_reasons(statistics: Statistics, failed: Mapping[str, Iterable[int]]) -> list[str | None]:
    """Give each row of `statistics` the first name in `failed` that lists it, if any."""
    reasons = {row: name for name in reversed(list(failed)) for row in failed[name]}
    return [reasons.get(row) for row in range(len(next(iter(statistics.values()))))]


def nearest_levels(
    levels: NDArray[np.floating], start: float, window: Span
) -> NDArray[np.floating]:
    """Sort the levels, one a second from GPS `start`, that lie nearest `window`."""
    middle = (window.start + window.end) / 2
    first = max(min(round(middle - start - JUDGED_SECONDS / 2), len(levels) - JUDGED_SECONDS), 0)
    return np.sort(levels[first : first + JUDGED_SECONDS])


def quiet_level(levels: NDArray[np.floating], start: float, window: Span) -> float:
    """Give the lowest decile of the nearest levels. A glitch, however loud, raises only some."""
    nearest = nearest_levels(levels, start, window)
    return float(nearest[len(nearest) // 10])


def cut_bad_windows(strain: Strain, window: int, audit: Audit) -> Strain:
    """Turn overflows, flat or wrongly scaled windows, and steps in the noise floor into gaps.

    They then spoil no neighbour.
    """
    stretches, skips = [s for s in strain.stretches if s.span.duration < 2], list(strain.skips)
    judged = [(s, noise_floors(s)) for s in strain.stretches if s.span.duration >= 2]
    if not judged:
        return strain
    table = np.concatenate([_statistics(stretch, floors, window) for stretch, floors in judged])
    reasons = iter(audit({"peak_strain": table[:, 0], "noise_floor": table[:, 1]}))
    for stretch, floors in judged:
        seconds = [Skip(span, why) for span in stretch.span.split(1) if (why := next(reasons))]
        bad = explain(merge(skip.span for skip in seconds), seconds)
        for good in subtract(stretch.span, (skip.span for skip in bad)):
            first, last = map(int, good.whole_seconds.shifted(-stretch.span.whole_seconds.start))
            steps = find_steps(floors[first:last], good.whole_seconds.start)
            bad += [Skip(span, NOISE_STEP) for span in steps]
        stretches += stretch.without(skip.span for skip in bad)
        skips += bad
    return Strain(sorted(stretches, key=lambda stretch: stretch.start), skips)


def _statistics(stretch: Stretch, floors: NDArray[np.float64], window: int) -> NDArray[np.float64]:
    """Give each second's largest strain, and its window's noise floor per root hertz: [second, 2].

    An overflow thus costs only its own seconds, and a lock loss not the window before it.
    """
    firsts = [stretch.index(span.start) for span in stretch.span.split(1)]
    firsts[-1] = min(firsts[-1], len(stretch.samples) - 1)
    highest, lowest = (each.reduceat(stretch.samples, firsts) for each in (np.maximum, np.minimum))
    levels: list[float] = []
    for span in stretch.span.split(window):
        start = stretch.span.whole_seconds.start
        # A few silent seconds are a gate, which is cut out as a step, and make no window flat.
        usual = min(float(np.median(nearest_levels(floors, start, span))), TYPICAL_FLOOR)
        levels += [max(quiet_level(floors, start, span), usual)] * len(span.cells(1))
    return np.column_stack([np.maximum(highest, -lowest), levels])
