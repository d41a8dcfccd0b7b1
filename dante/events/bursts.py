"""Bursts of excess power in a window's image, which give loud events their extent in time."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import JOINING_GAP, ScanSettings
from dante.signal.tiles import Tiling
from dante.strain.spans import Span, runs

ROWS, COLUMNS_PER_SECOND = 224, 7
"""The image for which the limits are stated. In a finer one, each pixel counts for less."""
PIXEL_FLOOR = 4.0
COLUMN_FLOOR = 24.0
"""A column's excess counts from here: 2.5 deviations above the mean of Gaussian noise."""
SIGNIFICANT = 170.0
"""Gaussian noise makes such a burst in about one window in a thousand; a blip does at SNR 7."""


class Burst(NamedTuple):
    columns: Span
    excess: float


def column_excess(pixels: Tensor, tiling: Tiling, scan: ScanSettings) -> NDArray[np.float32]:
    """[window, channel, frequency, time] to [window, time]; noise is negative in most columns."""
    # A plane with few rows repeats each over several pixels, which should count once.
    rows = [sum(len(tiling.frequencies(plane)) for plane in c.planes) for c in scan.channels]
    weights = torch.tensor(rows, device=pixels.device) / max(rows)
    excess = (pixels - PIXEL_FLOOR).clamp_(min=0).sum(2) * (ROWS / scan.image_size)
    width = COLUMNS_PER_SECOND * scan.window / scan.image_size
    columns: Tensor = width * ((excess * weights[:, None]).sum(1) - COLUMN_FLOOR)
    return columns.cpu().numpy()


def find_bursts(excess: NDArray[np.float32], scan: ScanSettings) -> list[Burst]:
    """Runs of positive excess in one window, joined where both can pay for the pause between."""
    longest_pause = JOINING_GAP * scan.image_size / scan.window
    pause_cost = 0.5 * SIGNIFICANT / longest_pause
    bursts: list[Burst] = []
    for columns in runs(excess > 0, start=0, step=1):
        burst = Burst(columns, float(excess[int(columns.start) : int(columns.end)].sum()))
        for position, earlier in reversed(list(enumerate(bursts))):
            pause = burst.columns.start - earlier.columns.end
            if pause <= min(longest_pause, min(burst.excess, earlier.excess) / pause_cost):
                total = burst.excess + sum(part.excess for part in bursts[position:])
                burst = Burst(Span(earlier.columns.start, burst.columns.end), total)
                del bursts[position:]
        bursts.append(burst)
    return bursts
