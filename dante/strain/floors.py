"""The noise floor of raw strain, second by second."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dante.strain.stretches import Stretch

FLOOR_BANDS = (slice(100, 400), slice(50, 100), slice(400, 1600))
"""Hertz. Every detector is sensitive in the first. The others serve if that was filtered away."""
FILTERED = 1 / 30
"""No detector's noise falls this far within these bands."""
TYPICAL_FLOOR = 1e-23
BATCH_SECONDS = 64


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
    """Strain per root hertz, for each whole GPS second of `stretch`."""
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
    """Gives noise at the typical floor a median amplitude of one, safely inside float32."""
    scale = np.sqrt(2 / (0.375 * np.log(2))) / (rate * TYPICAL_FLOOR)
    return np.asarray(np.hanning(rate) * scale, np.float32)
