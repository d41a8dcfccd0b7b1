"""Whiten blocks of strain, several at a time where the device has room for them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import FULL_RATE, ScanSettings
from dante.signal.medians import lower_median
from dante.signal.whiten import Whitener
from dante.strain.quality import quiet_level
from dante.strain.spans import Span
from dante.strain.windows import Block

GPU_BYTES_PER_FRAME = 2**27


class Layout(NamedTuple):
    """Blocks can share a batch if they have this in common."""

    rate: int
    context: Span
    """The context, in seconds from the start of its first cell."""
    wanted: slice
    """The cells of the context that are windows."""

    @classmethod
    def of(cls, block: Block, scan: ScanSettings) -> "Layout":
        origin = block.context.start // scan.window * scan.window
        first = int((block.windows[0].start - origin) // scan.window)
        wanted = slice(first, first + len(block.windows))
        return cls(block.stretch.rate, block.context.shifted(-origin), wanted)

    @property
    def whole_seconds(self) -> slice:
        return slice(math.ceil(self.context.start), math.floor(self.context.end))


@dataclass(frozen=True)
class Whitened:
    """A batch of blocks, with a whitened frame for each cell of their contexts."""

    blocks: Sequence[Block]
    layout: Layout
    whiteners: list[Whitener]
    """Each block has its own."""
    starts: NDArray[np.float64]
    """The GPS time at which each frame starts: [block, frame]."""
    white: Tensor
    """The whitened strain: [block, frame, sample]."""

    @cached_property
    def rms(self) -> list[float]:
        """Give the RMS of each window's quiet seconds, which is near 1 if whitening worked."""
        seconds = end_to_end(self.white, FULL_RATE, self.whiteners[0].scan)
        seconds = seconds.unflatten(1, (-1, FULL_RATE))[:, self.layout.whole_seconds]
        return [
            quiet_level(levels, math.ceil(block.context.start), span)
            for block, levels in zip(
                self.blocks, _broadband_rms(seconds, self.whiteners), strict=True
            )
            for span in block.windows
        ]


def batches(
    blocks: Iterable[Block], scan: ScanSettings, device: torch.device
) -> Iterator[list[Block]]:
    """Give the blocks in order, in lists that can be whitened and tiled together.

    A GPU needs many frames in each call to be busy, and a CPU is faster on few.
    """
    frames = 1
    if device.type == "cuda":
        frames = torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_PER_FRAME
    size = max(frames * scan.window // scan.context, 1)
    for _, group in groupby(blocks, lambda block: Layout.of(block, scan)):
        alike = list(group)
        yield from (alike[first : first + size] for first in range(0, len(alike), size))


def whiten_blocks(blocks: Sequence[Block], scan: ScanSettings, device: torch.device) -> Whitened:
    """Whiten one of `batches`, each block by its own spectrum."""
    whiteners = [Whitener.fit(block, scan, device) for block in blocks]
    starts = np.array([block.context.cells(scan.window) for block in blocks])[..., 0] - scan.padding
    white = torch.stack([w.frames(s) for w, s in zip(whiteners, starts.tolist(), strict=True)])
    return Whitened(blocks, Layout.of(blocks[0], scan), whiteners, starts, white)


def end_to_end(values: Tensor, rate: float, scan: ScanSettings, stride: int = 1) -> Tensor:
    """Join the windows of each block: [block, frame, ..., time] to [block, ..., time]."""
    first, last = round(scan.padding * rate), round((scan.padding + scan.window) * rate)
    return values[..., first:last:stride].movedim(1, -2).flatten(-2)


def _broadband_rms(seconds: Tensor, whiteners: list[Whitener]) -> NDArray[np.float32]:
    """Give the RMS that each second's median power over the band implies: [block, second].

    The plain RMS would rise with a long train of loud arches, which is a glitch and no fault.
    """
    taper = torch.hann_window(FULL_RATE, device=seconds.device)
    levels = []
    for spectra, whitener in zip(torch.fft.rfft(seconds * taper), whiteners, strict=True):
        passband, per_hertz = whitener.noise.passband, whitener.scan.fft_length
        low, high = passband.band
        band = np.arange(
            math.ceil(low), max(int(min(high, 0.45 * whitener.stretch.rate)), int(low) + 2), 2
        )
        band = band[~passband.absent[band * per_hertz] | (band == band[0])]
        unit = (math.log(2) * taper.square().sum() * whitener.density).sqrt()
        levels.append(lower_median(spectra[..., band].abs()) / unit)
    return torch.stack(levels).cpu().numpy()
