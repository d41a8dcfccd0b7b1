"""The noise floor of raw strain, second by second."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dante.strain.stretches import Stretch

FLOOR_BAND = slice(100, 400)
"""Hertz: every detector is sensitive here, and every supported rate reaches it."""
TYPICAL_FLOOR = 1e-23
BATCH_SECONDS = 64


def noise_floors(stretch: Stretch) -> NDArray[np.float64]:
    """Strain per root hertz, for each whole GPS second of `stretch`."""
    seconds = stretch.crop(stretch.span.whole_seconds).samples.reshape(-1, stretch.rate)
    floors = np.empty(len(seconds))
    for first in range(0, len(seconds), BATCH_SECONDS):
        batch = slice(first, first + BATCH_SECONDS)
        with np.errstate(over="ignore", invalid="ignore"):  # only in what is far from strain
            tapered = seconds[batch].astype(np.float32)
            tapered *= _taper(stretch.rate)
            amplitudes = np.sort(np.abs(fft.rfft(tapered)[:, FLOOR_BAND]))
        # The median is of the bins that hold noise, as the strain may have been low-passed.
        count = amplitudes.shape[1]
        empty = (amplitudes < amplitudes[:, [9 * count // 10]] / 100).sum(1)
        floors[batch] = amplitudes[np.arange(len(empty)), (count + empty) // 2]
    return floors * TYPICAL_FLOOR


@cache
def _taper(rate: int) -> NDArray[np.float32]:
    """Gives noise at the typical floor a median amplitude of one, safely inside float32."""
    scale = np.sqrt(2 / (0.375 * np.log(2))) / (rate * TYPICAL_FLOOR)
    return np.asarray(np.hanning(rate) * scale, np.float32)
