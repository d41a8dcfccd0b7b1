"""Where in a flagged window its events lie."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.detect.score import Background
from dante.events.bursts import SIGNIFICANT, Burst, find_bursts
from dante.profile import ScanSettings
from dante.signal.boxes import box_bank, summits
from dante.signal.images import Rendered
from dante.signal.render import pixel_frequencies
from dante.strain.spans import Span, runs

FAINTEST_PEAK = 17.0
"""The significance that a further event needs, as attention carries one event to other patches."""


class Extent(NamedTuple):
    columns: Span
    frequency: float | None = None
    """Hertz, where a faint event was seen. Noise in another band may hold a louder tile."""
    width: float = 0.0
    """The deviation of the box that saw it, in the logarithm of frequency; 0 for a tile."""


def find_extents(
    rendered: Rendered,
    number: int,
    excess: NDArray[np.float32],
    patches: Tensor,
    background: Background,
) -> list[Extent]:
    """Each burst that stands on its own; then the strangest places, until the rest is quiet.

    `excess` is window `number`'s excess power by column; `patches` its scores [row, column].
    """
    scan = rendered.frames.scan
    typical, scale = background.typical, background.scale(rendered.live[number])
    bursts = find_bursts(excess, scan)
    extents = [Extent(burst.columns) for burst in bursts if burst.excess >= SIGNIFICANT]
    while True:
        near = [extent.columns.padded(scan.image_size / scan.grid) for extent in extents]
        explained = patch_columns(near, scan)
        rest = torch.where(explained, typical, patches)
        if extents and (explained.all() or scale.score(rest) <= scale.threshold):
            return sorted(extents, key=lambda extent: extent.columns)
        anomaly = (rest - typical).where(scale.live & ~explained, -math.inf).amax(0)
        strangest = _patch_spans(scan)[int(anomaly.argmax())]
        found, peak = _brightest(rendered, number, strangest, bursts)
        if extents and peak < FAINTEST_PEAK:
            return sorted(extents, key=lambda extent: extent.columns)
        if touched := [extent for extent in extents if extent.columns.overlaps(found.columns)]:
            found = Extent(_hull([extent.columns for extent in (found, *touched)]))
        extents = [found, *(extent for extent in extents if extent not in touched)]


def patch_columns(columns: list[Span], scan: ScanSettings) -> Tensor:
    """Which columns of patches touch one of these spans of pixel columns."""
    return torch.tensor([any(map(patch.overlaps, columns)) for patch in _patch_spans(scan)])


def _brightest(
    rendered: Rendered, number: int, within: Span, bursts: list[Burst]
) -> tuple[Extent, float]:
    """The extent and the significance of the brightest tile or box in the columns `within`."""
    frames, first, last = rendered.frames, int(within.start), int(within.end)
    peaks = rendered.peaks[number, :, first:last].cpu()
    row, column = divmod(int(peaks.argmax()), last - first)
    peak, column = float(peaks[row, column]), first + column
    here = Span(column, column + 1)
    frequency = float(pixel_frequencies(frames.scan.band, frames.scan.image_size)[row])

    boxes = rendered.boxes[number]
    tops = summits(boxes[:, column : column + 3])[:, 0].cpu()
    box, width = int(tops.argmax()), 0.0
    if tops[box] >= peak:
        bank = box_bank(frames.tiling, frames.scan, boxes.device)
        significance = (boxes[box, 1:-1] - bank.bonuses[box]).cpu().numpy()
        lit = runs(significance > significance[column] / 3, start=0, step=1)
        here, width = _hull([here, *filter(here.overlaps, lit)]), float(bank.widths[box])
    columns = _hull([here, *(burst.columns for burst in bursts if burst.columns.overlaps(here))])
    return Extent(columns, frequency, width), peak


def _hull(spans: list[Span]) -> Span:
    return Span(min(span.start for span in spans), max(span.end for span in spans))


def _patch_spans(scan: ScanSettings) -> list[Span]:
    """The whole columns of pixels that each column of patches touches."""
    edges = [number * scan.image_size / scan.grid for number in range(scan.grid + 1)]
    return [Span(math.floor(start), math.ceil(end)) for start, end in pairwise(edges)]
