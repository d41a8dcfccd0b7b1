"""Statistics that tell bad data from good, and their limits. No glitch is loud enough to fail."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dante.strain.faults import NOT_FLAT
from dante.strain.floors import TYPICAL_FLOOR, noise_floors
from dante.strain.spans import Skip, Span, explain, merge, subtract
from dante.strain.steps import find_steps
from dante.strain.stretches import Strain, Stretch

JUDGED_SECONDS = 32
NOISE_STEP = "noise_step"


@dataclass(frozen=True)
class Limit:
    name: str
    """The reason recorded for a window outside the limit."""
    statistic: str
    lowest: float | None = None
    highest: float | None = None


LIMITS = (
    Limit("expect_strain_scale", "peak_strain", highest=1e-12),
    Limit(NOT_FLAT, "noise_floor", lowest=3e-25),
    Limit("expect_noise_floor_scale", "noise_floor", highest=1e-20),
    Limit("expect_whitened_unit_variance", "whitened_rms", lowest=1 / 3, highest=3.0),
)

Statistics = Mapping[str, NDArray[np.float64]]
"""Columns by name, with a row for each second or window."""
Audit = Callable[[Statistics], list[str | None]]
"""Gives each row the name of the first limit that it breaks, if any."""


def audit_limits(statistics: Statistics) -> list[str | None]:
    """The audit for scans outside the flow, which do without Great Expectations."""
    reasons: list[str | None] = [None] * len(next(iter(statistics.values())))
    for limit in LIMITS:
        if limit.statistic in statistics:
            values = statistics[limit.statistic]
            passes = (values >= (limit.lowest or 0.0)) & (values <= (limit.highest or np.inf))
            for row in np.flatnonzero(~passes):
                reasons[row] = reasons[row] or limit.name
    return reasons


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
