"""From tiles to images in which a pixel is roughly minus the logarithm of its p-value."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import Channel, ScanSettings
from dante.signal.frames import Frames
from dante.signal.tiles import Tiling
from dante.strain.spans import Span

INDEPENDENT_SHARE = {"max": 0.6, "mean": 0.3}
"""Tiles overlap, so n of them act as this share of n independent ones."""


def pixel_frequencies(band: tuple[float, float], rows: int) -> NDArray[np.float64]:
    """Hertz at the middle of each row of pixels, lowest first."""
    return np.geomspace(*band, 2 * rows + 1)[1::2]


def window_in_frame(scan: ScanSettings) -> Span:
    return Span(scan.padding, scan.padding + scan.window)


def significance(frames: Frames, channels: Sequence[Channel], span: Span, columns: int) -> Tensor:
    """[frame, channel, frequency, time] over `span`, which counts seconds from a frame's start.

    Pixels above a plane's highest row are zero.
    """
    images = [
        torch.stack([_plane(frames, plane, channel, span, columns) for plane in channel.planes])
        for channel in channels
    ]
    return torch.stack([planes.amax(0) for planes in images], dim=1)


def excess_energy(frames: Frames, plane: int, span: Span, columns: int) -> Tensor:
    """One plane's mean energy, in units of the noise's and less it: [frame, frequency, time]."""
    return _as_pixels(frames.pooled(plane, "mean", span, columns) - 1, frames, plane)


def loudest_tiles(frames: Frames) -> Tensor:
    """The cautious energy of each row's loudest tile in each pixel: [frame, row, column]."""
    scan, planes = frames.scan, range(len(frames.tiling.qs))
    window = window_in_frame(scan)
    parts = [frames.pooled(plane, "max", window, scan.image_size) for plane in planes]
    return torch.cat(parts, dim=1).div_(frames.median_cautions[:, None])


def brightness(significance: Tensor, floor: float) -> Tensor:
    """From 0 to 1 on a fixed scale, so that an image keeps the loudness of what it shows."""
    return (significance - floor).clamp_(0, 400).div_(4).log1p_().div_(math.log1p(100))


@cache
def reached_pixels(tiling: Tiling, scan: ScanSettings, plane: int) -> int:
    """How many rows of pixels, from the bottom, the plane's rows cover."""
    rows = tiling.frequencies(plane)
    return int(
        np.searchsorted(
            pixel_frequencies(scan.band, scan.image_size), rows[-1] * math.sqrt(rows[-1] / rows[-2])
        )
    )


def _plane(frames: Frames, plane: int, channel: Channel, span: Span, columns: int) -> Tensor:
    """One plane's significance: [frame, frequency, time]."""
    own = frames.tiling.plane_rows(plane)
    pooled = frames.pooled(plane, channel.pooling, span, columns)
    pooled /= frames.cautions[:, own, None] * frames.swell_over(span, columns)[:, None]
    tiles = frames.tiling.rates[own, None] * (span.duration / columns)
    independent = (INDEPENDENT_SHARE[channel.pooling] * tiles).clamp_(min=1)
    if channel.pooling == "max":
        return _as_pixels(pooled.sub_(independent.log()), frames, plane)
    excess = pooled.sub_(1).clamp_(min=0)
    return _as_pixels(independent * (excess - excess.log1p()) + excess.clamp(max=1), frames, plane)


def _as_pixels(rows: Tensor, frames: Frames, plane: int) -> Tensor:
    return _rows_to_pixels(frames.tiling, frames.scan, plane, rows.device) @ rows


@cache
def _rows_to_pixels(tiling: Tiling, scan: ScanSettings, plane: int, device: torch.device) -> Tensor:
    """Weights [pixel, row] that interpolate a plane's rows in log frequency."""
    rows = np.log(tiling.frequencies(plane))
    position = np.interp(
        np.log(pixel_frequencies(scan.band, scan.image_size)), rows, np.arange(len(rows))
    )
    reached = reached_pixels(tiling, scan, plane)
    if 1.5 * len(rows) > reached:  # rows as thin as pixels would lose their peaks to a blend
        position = position.round()
    weights = np.clip(1 - np.abs(position[:, None] - np.arange(len(rows))), 0, None)
    weights[reached:] = 0
    return torch.from_numpy(weights).float().to(device)
