"""The scan image of a window, with whatever time and band the strain lacks masked."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from dante.profile import ScanSettings
from dante.signal.frames import Frames, noise_frame, transform
from dante.signal.paper import paper_images
from dante.signal.render import brightness, reached_pixels, significance
from dante.signal.tiles import Tiling
from dante.strain.spans import Span
from dante.strain.windows import Block


@dataclass(frozen=True)
class Rendered:
    """The windows of one block. Images are [window, channel, frequency, time]."""

    windows: tuple[Span, ...]
    frames: Frames
    whitened_rms: list[float]
    significance: Tensor
    """Zero where the strain is absent."""
    images: Tensor
    """What the encoder sees, from 0 to 1. In the papers' image, time comes before frequency."""
    live: Tensor
    """Which patches show strain that is to be analysed: [window, row, column]."""


def render(block: Block, scan: ScanSettings, device: torch.device) -> Rendered:
    frames, whitened_rms = transform(block, scan, device)
    pixels = window_significance(frames, scan)
    live = live_pixels(frames.tiling, block.windows, scan).to(device)
    if scan.rendering == "paper":
        images = paper_images(block, scan, device)
    else:
        # Black would be an anomaly of its own, and through attention would change the live patches,
        # so that every mask needed its own background. Absent pixels show a fixed sample of noise.
        images = brightness(torch.where(live, pixels, _filler(scan, device)), scan.floor)
    patches = live_patches(live, scan)
    return Rendered(block.windows, frames, whitened_rms, pixels * live, images, patches)


def window_significance(frames: Frames, scan: ScanSettings) -> Tensor:
    """[frame, channel, frequency, time] of each frame's window."""
    window = Span(scan.padding, scan.padding + scan.window)
    return significance(frames, scan.channels, window, scan.image_size)


def live_pixels(tiling: Tiling, windows: Sequence[Span], scan: ScanSettings) -> Tensor:
    """The pixels in the tiling's band and in `windows`: [window, channel, frequency, time]."""
    pixels = np.arange(scan.image_size)
    reached = [
        max(reached_pixels(tiling, scan, plane) for plane in channel.planes)
        for channel in scan.channels
    ]
    rows = pixels < np.array(reached)[:, None]
    edges = np.array(windows) / scan.window
    edges = (edges - np.floor(edges[:, :1])) * scan.image_size
    columns = (pixels + 1 > edges[:, :1]) & (pixels < edges[:, 1:])
    return torch.from_numpy(rows[None, :, :, None] & columns[:, None, None, :])


def live_patches(live: Tensor, scan: ScanSettings) -> Tensor:
    """The patches that hold a live pixel: [window, row, column]."""
    patches: Tensor = torch.nn.functional.adaptive_max_pool2d(live.any(1).float(), scan.grid)
    return patches.bool()


@cache
def _filler(scan: ScanSettings, device: torch.device) -> Tensor:
    # Capped, since a bright speck beside live pixels would raise their patch in every window.
    return window_significance(noise_frame(scan, device), scan).clamp(max=scan.floor + 4)
