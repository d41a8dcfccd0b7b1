"""Which windows are quiet, by an excess-power test that needs neither encoder nor index."""

from collections.abc import Iterable
from dataclasses import replace

import torch

from dante.profile import ScanSettings
from dante.signal.boxes import box_bank
from dante.signal.images import Rendered, brightest_channel, render
from dante.signal.medians import lower_median
from dante.strain.spans import Span
from dante.strain.windows import Block

QUIET_LIMIT = 21.5
"""Significance that Gaussian noise reaches in about one 32 s window in a thousand.

Lower would cut the noise's own tail; higher would let faint glitches raise a threshold.
"""


def quiet_windows(rendered: Rendered) -> list[bool]:
    """Whether no tile and no box stands out, for each window of one block."""
    frames, boxes = rendered.frames, rendered.boxes
    steady = lower_median(boxes) - box_bank(frames.tiling, frames.scan, boxes.device).bonuses
    # A line is part of the noise if it lasts all through its window, and most windows have one.
    usual = lower_median(steady.amax(1))
    passing = boxes.amax(-1) - 3 * steady.clamp(max=usual)
    tiles = brightest_channel(rendered.significance, frames.scan).amax((1, 2))
    return (torch.maximum(tiles, passing.amax(1)) < QUIET_LIMIT).tolist()


def loud_windows(blocks: Iterable[Block], scan: ScanSettings, device: torch.device) -> list[Span]:
    """The windows of `blocks` that are not quiet."""
    scan = replace(scan, rendering="significance")  # the cheaper image, as neither is looked at
    loud = []
    for block in blocks:
        rendered = render([block], scan, device)
        verdicts = zip(rendered.windows, quiet_windows(rendered), strict=True)
        loud += [span for span, quiet in verdicts if not quiet]
    return loud
