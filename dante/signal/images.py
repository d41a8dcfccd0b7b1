"""The scan image of a window, with whatever time and band the strain lacks masked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from dante.profile import ScanSettings
from dante.signal.boxes import box_bank, box_significance, summits
from dante.signal.frames import Frames, noise_frame, transform
from dante.signal.paper import paper_images
from dante.signal.render import (
    brightness,
    pixel_frequencies,
    reached_pixels,
    significance,
    window_in_frame,
)
from dante.signal.tiles import Tiling
from dante.strain.bands import Band
from dante.strain.spans import Span
from dante.strain.windows import Block


@dataclass(frozen=True)
class Rendered:
    """The windows of one batch of blocks. Images are [window, channel, frequency, time]."""

    windows: tuple[Span, ...]
    bands: list[Band]
    """The frequencies that are analysed in each window."""
    frames: Frames
    whitened_rms: list[float]
    significance: Tensor
    """Zero where the strain is absent."""
    boxes: Tensor
    """Their significance: [window, box, column], with a column more on each side."""
    peaks: Tensor
    """The highest significance of any channel or box, with its bonus: [window, frequency, time]."""
    images: Tensor
    """What the encoder sees, from 0 to 1. In the papers' image, time comes before frequency."""
    live: Tensor
    """Which patches show strain that is to be analysed: [window, row, column], on the CPU."""

    @property
    def glare(self) -> Tensor:
        """What the brightest place in each patch adds to its score: [window, row, column]."""
        scan = self.frames.scan
        brightest = torch.nn.functional.adaptive_max_pool2d(self.peaks, scan.grid)
        return scan.brightness_weight * brightness(brightest, scan.floor)


def render(blocks: Sequence[Block], scan: ScanSettings, device: torch.device) -> Rendered:
    """`blocks` are one of `batches`."""
    frames, whitened_rms = transform(blocks, scan, device)
    windows = tuple(span for block in blocks for span in block.windows)
    bands = [whitener.noise.passband.band for whitener in frames.whiteners]
    live = live_pixels(frames.tiling, windows, bands, scan, device)
    pixels, boxes = window_significance(frames) * live, box_significance(frames)
    if scan.rendering == "paper":
        whiteners = frames.whiteners[:: len(blocks[0].windows)]
        images = torch.cat([paper_images(*pair) for pair in zip(blocks, whiteners, strict=True)])
    else:
        # Black would be an anomaly of its own, and through attention would change the live patches,
        # so that every mask needed its own background. Absent pixels show a fixed sample of noise.
        images = brightness(torch.where(live, pixels, _filler(scan, device)), scan.floor)
    peaks, patches = _peaks(pixels, boxes, frames) * live.any(1), live_patches(live, scan).cpu()
    return Rendered(windows, bands, frames, whitened_rms, pixels, boxes, peaks, images, patches)


def window_significance(frames: Frames) -> Tensor:
    """[frame, channel, frequency, time] of each frame's window."""
    scan = frames.scan
    return significance(frames, scan.channels, window_in_frame(scan), scan.image_size)


def brightest_channel(pixels: Tensor, scan: ScanSettings) -> Tensor:
    """With its bonus: [window, channel, frequency, time] to [window, frequency, time]."""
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
    """The patches that hold a live pixel: [window, row, column]."""
    patches: Tensor = torch.nn.functional.adaptive_max_pool2d(live.any(1).float(), scan.grid)
    return patches.bool()


@cache
def _filler(scan: ScanSettings, device: torch.device) -> Tensor:
    # Capped, since a bright speck beside live pixels would raise their patch in every window.
    return window_significance(noise_frame(scan, device)).clamp(max=scan.floor + 4)
