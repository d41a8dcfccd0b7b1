"""Bursts of excess power, which say in which seconds loud events lie."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from dante.profile import JOINING_GAP
from dante.signal.frames import Frames
from dante.signal.images import significance
from dante.strain.spans import Span, runs

ROWS, COLUMNS_PER_SECOND = 224, 7
"""The image for which the limits are stated. In a finer one, each pixel counts for less."""
PIXEL_FLOOR = 4.0
COLUMN_FLOOR = 24.0
"""A column's excess counts from here: 2.5 deviations above the mean of Gaussian noise."""
SIGNIFICANT = 170.0
"""Gaussian noise makes such a burst in about one window in a thousand; a blip does at SNR 7."""


class Burst(NamedTuple):
    span: Span
    """The burst's time, in seconds from the start of its frame."""
    excess: float


def find_bursts(frames: Frames, span: Span) -> list[list[Burst]]:
    """Find each frame's bursts within `span`, which counts whole seconds from a frame's start."""
    scan, columns = frames.scan, round(span.duration * COLUMNS_PER_SECOND)
    pixels = significance(frames, scan.channels, span, columns)
    # A plane with few rows repeats each over several pixels, which should count once.
    rows = [sum(len(frames.tiling.frequencies(p)) for p in c.planes) for c in scan.channels]
    weights = torch.tensor(rows, device=pixels.device) / max(rows)
    excess = pixels.sub_(PIXEL_FLOOR).clamp_(min=0).sum(2) * (ROWS / scan.image_size)
    by_column = (excess * weights[:, None]).sum(1) - COLUMN_FLOOR
    return [_bursts(each, span.start) for each in by_column.cpu().numpy()]


def _bursts(excess: NDArray[np.float32], start: float) -> list[Burst]:
    """Find the runs of positive `excess`. Two merge if their gap is short for their strength."""
    longest_pause = JOINING_GAP * COLUMNS_PER_SECOND
    pause_cost = 0.5 * SIGNIFICANT / longest_pause
    bursts: list[Burst] = []
    for columns in runs(excess > 0, start=0, step=1):
        burst = Burst(columns, float(excess[int(columns.start) : int(columns.end)].sum()))
        for position, earlier in reversed(list(enumerate(bursts))):
            pause = burst.span.start - earlier.span.end
            if pause <= min(longest_pause, min(burst.excess, earlier.excess) / pause_cost):
                total = burst.excess + sum(part.excess for part in bursts[position:])
                burst = Burst(Span(earlier.span.start, burst.span.end), total)
                del bursts[position:]
        bursts.append(burst)
    return [
        Burst(Span(*(start + edge / COLUMNS_PER_SECOND for edge in columns)), total)
        for columns, total in bursts
    ]
