"""From tiles to the scan's images, in which a pixel is about minus the log of its p-value."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from dante.profile import Channel, ScanSettings
from dante.signal.blocks import Whitened, whiten_blocks
from dante.signal.boxes import box_bank, box_significance, summits
from dante.signal.frames import Frames, noise_frame, tile
from dante.signal.tiles import Tiling, pixel_frequencies
from dante.strain.bands import Band
from dante.strain.spans import Span
from dante.strain.windows import Block

INDEPENDENT_SHARE = {"max": 0.6, "mean": 0.3}
"""Tiles overlap, so n of them act as this share of n independent ones."""


def window_in_frame(scan: ScanSettings) -> Span:
    return Span(scan.padding, scan.padding + scan.window)


def significance(frames: Frames, channels: Sequence[Channel], span: Span, columns: int) -> Tensor:
    """Draw `span`, in seconds from a frame's start, as [frame, channel, frequency, time].

    Pixels above a plane's highest row are zero.
    """
    images = [
        torch.stack([_plane(frames, plane, channel, span, columns) for plane in channel.planes])
        for channel in channels
    ]
    return torch.stack([planes.amax(0) for planes in images], dim=1)


def excess_energy(frames: Frames, plane: int, span: Span, columns: int) -> Tensor:
    """Give one plane's mean energy over the noise's, minus one: [frame, frequency, time]."""
    return _as_pixels(frames.pooled(plane, "mean", span, columns) - 1, frames, plane)


def loudest_tiles(frames: Frames) -> Tensor:
    """Give the corrected energy of each row's loudest tile in each pixel: [frame, row, column]."""
    scan, planes = frames.scan, range(len(frames.tiling.qs))
    window = window_in_frame(scan)
    parts = [frames.pooled(plane, "max", window, scan.image_size) for plane in planes]
    return torch.cat(parts, dim=1).div_(frames.median_corrections[:, None])


def brightness(significance: Tensor, floor: float) -> Tensor:
    """Map significance to 0 to 1 on a fixed scale, so that an image keeps its loudness."""
    return (significance - floor).clamp_(0, 400).div_(4).log1p_().div_(math.log1p(100))


@cache
def reached_pixels(tiling: Tiling, scan: ScanSettings, plane: int) -> int:
    """Count the rows of pixels, from the bottom, that the plane's rows cover."""
    rows = tiling.frequencies(plane)
    return int(
        np.searchsorted(
            pixel_frequencies(scan.band, scan.image_size), rows[-1] * math.sqrt(rows[-1] / rows[-2])
        )
    )


def _plane(frames: Frames, plane: int, channel: Channel, span: Span, columns: int) -> Tensor:
    """Give one plane's significance: [frame, frequency, time]."""
    own = frames.tiling.plane_rows(plane)
    pooled = frames.pooled(plane, channel.pooling, span, columns)
    pooled /= frames.tail_corrections[:, own, None] * frames.swell_over(span, columns)[:, None]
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
    """Give weights [pixel, row] that interpolate a plane's rows in log frequency."""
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


@dataclass(frozen=True)
class Rendered:
    """The images of a batch's windows, with a row for each frequency and a column for each time."""

    whitened: Whitened
    frames: Frames
    windows: tuple[Span, ...]
    bands: list[Band]
    """The frequencies that are analysed in each window."""
    significance: Tensor
    """The pixels, which are zero where strain is absent: [window, channel, row, column]."""
    boxes: Tensor
    """The boxes' significance, with one more column on each side: [window, box, column]."""
    peaks: Tensor
    """The highest significance of any channel or box, with its bonus: [window, row, column]."""
    images: Tensor
    """The encoder sees these, from 0 to 1: [window, channel, row, column]."""
    live: Tensor
    """The patches that show analysed strain, on the CPU: [window, row, column]."""

    @property
    def brightness_scores(self) -> Tensor:
        """Give what the brightest place in each patch adds to its score: [window, row, column]."""
        scan = self.frames.scan
        brightest = torch.nn.functional.adaptive_max_pool2d(self.peaks, scan.grid)
        return scan.brightness_weight * brightness(brightest, scan.floor)


def render(whitened: Whitened, frames: Frames) -> Rendered:
    """Draw each window of a batch from its tiles, and sum its energy under the boxes."""
    scan, device = frames.scan, frames.white.device
    windows = tuple(span for block in whitened.blocks for span in block.windows)
    bands = [whitener.noise.passband.band for whitener in frames.whiteners]
    live = live_pixels(frames.tiling, windows, bands, scan, device)
    pixels, boxes = window_significance(frames) * live, box_significance(frames)
    # Black would be an anomaly of its own, and through attention would change the live patches,
    # so that every mask needed its own background. Absent pixels show a fixed sample of noise.
    images = brightness(torch.where(live, pixels, _filler(scan, device)), scan.floor)
    peaks, patches = _peaks(pixels, boxes, frames) * live.any(1), live_patches(live, scan).cpu()
    return Rendered(whitened, frames, windows, bands, pixels, boxes, peaks, images, patches)


def render_blocks(blocks: Sequence[Block], scan: ScanSettings, device: torch.device) -> Rendered:
    """Whiten, tile and render one of `batches`."""
    whitened = whiten_blocks(blocks, scan, device)
    return render(whitened, tile(whitened))


def window_significance(frames: Frames) -> Tensor:
    """Draw each frame's window as [frame, channel, frequency, time]."""
    scan = frames.scan
    return significance(frames, scan.channels, window_in_frame(scan), scan.image_size)


def brightest_channel(pixels: Tensor, scan: ScanSettings) -> Tensor:
    """Give each pixel's brightest channel, with its bonus: [window, frequency, time]."""
    bonuses = pixels.new_tensor([channel.bonus for channel in scan.channels])
    return (pixels + bonuses[:, None, None]).amax(1)


def _peaks(pixels: Tensor, boxes: Tensor, frames: Frames) -> Tensor:
    tops = summits(boxes)
    rows = box_bank(frames.tiling, frames.scan, pixels.device).pixel_rows[:, None].expand_as(tops)
    return brightest_channel(pixels, frames.scan).scatter_reduce_(1, rows, tops, "amax")


def live_pixels(
    tiling: Tiling,
    windows: Sequence[Span],
    bands: Sequence[Band],
    scan: ScanSettings,
    device: torch.device,
) -> Tensor:
    """Mark the pixels in the tiling, the window and its band: [window, channel, row, time]."""
    pixels = np.arange(scan.image_size)
    reached = [
        max(reached_pixels(tiling, scan, plane) for plane in channel.planes)
        for channel in scan.channels
    ]
    hertz, (low, high) = pixel_frequencies(scan.band, scan.image_size), np.array(bands).T[..., None]
    rows = (pixels < np.array(reached)[:, None]) & ((hertz >= low) & (hertz <= high))[:, None]
    edges = np.array(windows) / scan.window
    edges = (edges - np.floor(edges[:, :1])) * scan.image_size
    columns = (pixels + 1 > edges[:, :1]) & (pixels < edges[:, 1:])
    in_band, in_time = (torch.from_numpy(mask).to(device) for mask in (rows, columns))
    return in_band[..., None] & in_time[:, None, None, :]


def live_patches(live: Tensor, scan: ScanSettings) -> Tensor:
    """Give the patches that hold a live pixel: [window, row, column]."""
    patches: Tensor = torch.nn.functional.adaptive_max_pool2d(live.any(1).float(), scan.grid)
    return patches.bool()


@cache
def _filler(scan: ScanSettings, device: torch.device) -> Tensor:
    # Capped, since a bright speck beside live pixels would raise their patch in every window.
    return window_significance(noise_frame(scan, device)).clamp(max=scan.floor + 4)
