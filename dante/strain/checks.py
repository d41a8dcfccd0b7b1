"""Statistics that tell bad data from good, and their limits. No glitch is loud enough to fail."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dante.strain.spans import Skip, Span
from dante.strain.stretches import NOT_FLAT, Strain, Stretch

FLOOR_BAND = slice(100, 400)
"""Hertz: every detector is sensitive here, and every supported rate reaches it."""
TYPICAL_FLOOR = 1e-23
JUDGED_SECONDS = 32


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
"""Columns by name, with a row for each window."""
Audit = Callable[[Statistics], list[str | None]]
"""Gives each window the name of the first limit that it breaks, if any."""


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


def quiet_level(levels: NDArray[np.floating], start: float, window: Span) -> float:
    """The lowest decile of the levels, one a second from GPS `start`, that lie nearest `window`.

    A glitch, however loud, raises only some of the seconds.
    """
    middle = (window.start + window.end) / 2
    first = max(min(round(middle - start - JUDGED_SECONDS / 2), len(levels) - JUDGED_SECONDS), 0)
    nearest = np.sort(levels[first : first + JUDGED_SECONDS])
    return float(nearest[len(nearest) // 10])


def cut_bad_windows(strain: Strain, window: int, audit: Audit) -> Strain:
    """Turn windows of flat or wrongly scaled strain into gaps, so they spoil no neighbour."""
    judged = [(s, s.span.split(window)) for s in strain.stretches if s.span.duration >= 2]
    if not judged:
        return strain
    table = np.concatenate([_raw_statistics(stretch, windows) for stretch, windows in judged])
    reasons = audit({"peak_strain": table[:, 0], "noise_floor": table[:, 1]})
    spans = [span for _, windows in judged for span in windows]
    bad = [Skip(span, reason) for span, reason in zip(spans, reasons, strict=True) if reason]
    holes = [skip.span for skip in bad]
    stretches = [piece for stretch in strain.stretches for piece in stretch.without(holes)]
    return Strain(stretches, strain.skips + bad)


def _raw_statistics(stretch: Stretch, windows: Sequence[Span]) -> NDArray[np.float64]:
    """[window, 2]: the largest strain, and the noise floor in strain per root hertz."""
    whole = stretch.crop(Span(np.ceil(stretch.start), np.floor(stretch.span.end)))
    seconds = whole.samples.reshape(-1, stretch.rate)
    levels = np.concatenate([_floors(seconds[n : n + 64]) for n in range(0, len(seconds), 64)])
    parts = (stretch.crop(span).samples for span in windows)
    peaks = [max(part.max(initial=0), -part.min(initial=0)) for part in parts]
    return np.column_stack([peaks, [quiet_level(levels, whole.start, span) for span in windows]])


def _floors(seconds: NDArray[np.float64]) -> NDArray[np.float64]:
    """The noise floor in strain per root hertz: [second, sample] to [second]."""
    rate = seconds.shape[1]
    with np.errstate(over="ignore", invalid="ignore"):  # only far beyond the limits
        tapered = seconds.astype(np.float32)
        tapered *= _taper(rate)
        amplitudes = np.sort(np.abs(fft.rfft(tapered)[:, FLOOR_BAND]))
    return amplitudes[:, amplitudes.shape[1] // 2].astype(np.float64) * TYPICAL_FLOOR


@cache
def _taper(rate: int) -> NDArray[np.float32]:
    """Gives noise at the typical floor a median amplitude of one, safely inside float32."""
    scale = np.sqrt(2 / (0.375 * np.log(2))) / (rate * TYPICAL_FLOOR)
    return np.asarray(np.hanning(rate) * scale, np.float32)
