"""An excess-power test that needs no encoder. It finds quiet windows, and the extent of events."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import JOINING_GAP, Channel, ScanSettings
from dante.signal.images import Rendered, render
from dante.signal.render import significance
from dante.signal.tiles import Tiling
from dante.strain.spans import Span, runs
from dante.strain.windows import Block, plan_blocks

TESTED_WINDOW = 32
"""Seconds. The limits are for pixels this coarse: finer ones would count a tile many times."""
PIXEL_FLOOR = 4.0
COLUMN_FLOOR = 24.0
"""A column's excess counts from here: 2.5 deviations above the mean of Gaussian noise."""
SIGNIFICANT = 170.0
"""Gaussian noise makes such a burst in about one window in a thousand; a blip does at SNR 7."""


class QuietLimits(NamedTuple):
    burst: float
    tone: float


DETECTOR_LIMITS = QuietLimits(burst=120.0, tone=14.0)
"""Lower would cut the noise's own tail; higher would let faint glitches raise a threshold."""
SIMULATION_LIMITS = QuietLimits(burst=SIGNIFICANT, tone=math.inf)
"""Simulated noise hides no faint glitch, so its tail is left nearly whole."""


class Burst(NamedTuple):
    columns: Span
    excess: float


def column_excess(pixels: Tensor, tiling: Tiling, scan: ScanSettings) -> NDArray[np.float32]:
    """[window, channel, frequency, time] to [window, time]; noise is negative in most columns."""
    # A plane with few rows repeats each over several pixels, which should count once.
    rows = [sum(len(tiling.frequencies(plane)) for plane in c.planes) for c in scan.channels]
    weights = torch.tensor(rows, device=pixels.device) / max(rows)
    excess = (pixels - PIXEL_FLOOR).clamp_(min=0).sum(2)
    return ((excess * weights[:, None]).sum(1) - COLUMN_FLOOR).cpu().numpy()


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


def quiet_windows(
    rendered: Rendered, scan: ScanSettings, limits: QuietLimits = DETECTOR_LIMITS
) -> list[bool]:
    """Whether each window is free of bursts, and of tones that last some seconds."""
    if scan.window < TESTED_WINDOW:
        context = math.ceil(scan.context / TESTED_WINDOW) * TESTED_WINDOW
        longer = replace(scan, window=TESTED_WINDOW, context=context)
        span = Span(rendered.windows[0].start, rendered.windows[-1].end)
        blocks = plan_blocks([rendered.frames.whitener.stretch], span, longer)
        loud = loud_windows(blocks, longer, rendered.images.device, limits)
        return [not any(map(window.overlaps, loud)) for window in rendered.windows]
    tiling = rendered.frames.tiling
    narrowest = Channel((len(tiling.qs) - 1,), "mean")
    window = Span(scan.padding, scan.padding + scan.window)
    tones = significance(rendered.frames, [narrowest], window, scan.image_size // 16)
    # A line that lasts all through the window is part of the noise.
    strongest_tones = (tones.amax(-1) - 3 * tones.median(-1).values).amax((1, 2)).tolist()
    excesses = column_excess(rendered.significance, tiling, scan)
    return [
        tone < limits.tone
        and all(burst.excess < limits.burst for burst in find_bursts(excess, scan))
        for tone, excess in zip(strongest_tones, excesses, strict=True)
    ]


def loud_windows(
    blocks: Iterable[Block],
    scan: ScanSettings,
    device: torch.device,
    limits: QuietLimits = DETECTOR_LIMITS,
) -> list[Span]:
    """The windows of `blocks` that are not quiet."""
    scan = replace(scan, rendering="significance")  # the cheaper image, as neither is looked at
    loud = []
    for block in blocks:
        quiet = quiet_windows(render(block, scan, device), scan, limits)
        loud += [span for span, is_quiet in zip(block.windows, quiet, strict=True) if not is_quiet]
    return loud
