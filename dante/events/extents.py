"""Find the seconds of a flagged window that hold something.

Times count from the frame's start. The significances lie just under the 19 that Gaussian noise
reaches in one window of a hundred.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dante.detect.score import Background
from dante.events.bursts import SIGNIFICANT, Burst
from dante.profile import JOINING_GAP, ScanSettings
from dante.signal.boxes import box_bank, summits
from dante.signal.images import Rendered, brightest_channel, window_in_frame
from dante.signal.tiles import pixel_frequencies
from dante.strain.spans import Span, hull, runs

FAINTEST_PEAK = 17.0
"""The significance that a further event needs, as attention carries one event to other patches."""
FAINTEST_NEIGHBOUR = 17.5
"""The significance of an event that lies too near another to have a patch's score of its own."""
CLEARANCE = 0.3
"""Such a tile must lie these seconds from other events. A box needs three of its deviations.

This and the significance above were set on real trains of faint scattering.
"""


class Extent(NamedTuple):
    span: Span
    frequency: float | None = None
    """The hertz at which a faint event was seen. Noise in another band may hold a louder tile."""
    width: float = 0.0
    """The deviation of the box that saw it, in the logarithm of frequency; 0 for a tile."""


def find_extents(
    rendered: Rendered, number: int, bursts: list[Burst], patches: Tensor, background: Background
) -> list[Extent]:
    """Take each burst that stands on its own, then the strangest places until the rest is quiet.

    `patches` [row, column] are the scores of the window `number`. The extents lie more than
    JOINING_GAP apart, and reach as far beyond the window as `bursts` do.
    """
    scan = rendered.frames.scan
    typical, scale = background.typical, background.scale(rendered.live[number])
    loud = [Extent(burst.span) for burst in bursts if burst.excess >= SIGNIFICANT]
    extents = [extent for extent in loud if extent.span.overlaps(window_in_frame(scan))]
    while True:
        near = [extent.span.padded(scan.window / scan.grid) for extent in extents]
        explained = patch_columns(near, scan)
        rest = torch.where(explained, typical, patches)
        if extents and (explained.all() or scale.score(rest) <= scale.threshold):
            break
        anomaly = (rest - typical).where(scale.live & ~explained, -math.inf).amax(0)
        strangest = _patch_pixels(scan)[int(anomaly.argmax())]
        found, peak = _brightest(rendered, number, strangest, [], bursts)
        if extents and (peak < FAINTEST_PEAK or found in extents):
            break
        extents.append(found)

    extents += [extent for extent in loud if extent not in extents]
    for columns in runs(explained.numpy(), 0, scan.image_size / scan.grid):
        while True:
            found, peak = _brightest(rendered, number, columns, [e.span for e in extents], bursts)
            if peak < FAINTEST_NEIGHBOUR:
                break
            extents.append(found)

    joined: list[Extent] = []
    for extent in sorted(extents, key=lambda extent: extent.span):
        if joined and extent.span.start - joined[-1].span.end <= JOINING_GAP:
            extent = Extent(hull([joined.pop().span, extent.span]))
        joined.append(extent)
    return joined


def patch_columns(spans: list[Span], scan: ScanSettings) -> Tensor:
    """Mark the columns of patches that touch one of `spans`."""
    patches = (_seconds(columns, scan) for columns in _patch_pixels(scan))
    return torch.tensor([any(map(patch.padded(-1e-9).overlaps, spans)) for patch in patches])


def _brightest(
    rendered: Rendered, number: int, columns: Span, avoided: list[Span], bursts: list[Burst]
) -> tuple[Extent, float]:
    """Give the extent and the significance of the brightest tile or box in `columns` of pixels.

    Those that are lit by the times `avoided` do not count.
    """
    frames, scan = rendered.frames, rendered.frames.scan
    first, last = math.floor(columns.start), math.ceil(columns.end)
    times = scan.padding + (np.arange(first, last) + 0.5) * scan.window / scan.image_size
    away = [np.maximum(span.start - times, times - span.end) for span in avoided]
    distances = np.min([np.full(len(times), np.inf), *away], axis=0)

    bank = box_bank(frames.tiling, scan, rendered.boxes.device)
    own = rendered.peaks[number, :, first:last]
    pixels = brightest_channel(rendered.significance[number, None, ..., first:last], scan)[0]
    tops = summits(rendered.boxes[number, :, first : last + 2]).minimum(own[bank.pixel_rows])
    tiles = pixels.minimum(own).cpu().numpy() * (distances > CLEARANCE)
    boxes = tops.cpu().numpy() * (distances > np.maximum(3 * bank.durations, CLEARANCE)[:, None])

    is_box = boxes.max() >= tiles.max()
    peaks = boxes if is_box else tiles
    row, column = divmod(int(peaks.argmax()), last - first)
    here = Span(first + column, first + column + 1)
    if is_box:
        significance = (rendered.boxes[number, row, 1:-1] - bank.bonuses[row]).cpu().numpy()
        lit = runs(significance > significance[first + column] / 3, start=0, step=1)
        here = hull([here, *filter(here.overlaps, lit)])
        frequency, width = float(bank.frequencies[row]), float(bank.widths[row])
    else:
        frequency, width = float(pixel_frequencies(scan.band, scan.image_size)[row]), 0.0
    span = _seconds(here, scan)
    span = hull([span, *(burst.span for burst in bursts if burst.span.overlaps(span))])
    return Extent(span, frequency, width), float(peaks[row, column])


def _seconds(columns: Span, scan: ScanSettings) -> Span:
    return Span(*(scan.padding + edge * scan.window / scan.image_size for edge in columns))


def _patch_pixels(scan: ScanSettings) -> list[Span]:
    """List the whole columns of pixels that each column of patches touches."""
    edges = [number * scan.image_size / scan.grid for number in range(scan.grid + 1)]
    return [Span(math.floor(start), math.ceil(end)) for start, end in pairwise(edges)]
