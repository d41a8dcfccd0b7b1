"""Blocks of strain as whitened frames and as tiles, each measured against its block's own noise."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import FULL_RATE, ScanSettings
from dante.signal.medians import lower_median
from dante.signal.tiles import Tiling
from dante.signal.whitener import Whitener
from dante.strain.checks import quiet_level
from dante.strain.spans import Span
from dante.strain.stretches import Stretch
from dante.strain.windows import Block, plan_blocks

MEDIAN_SAMPLES = 2048
"""A row's median is taken over no more than twice this many tiles, evenly spread."""
GPU_BYTES_PER_FRAME = 2**27


@cache
def tiling_for(scan: ScanSettings, rate: int, device: torch.device) -> Tiling:
    return Tiling(
        scan.frame,
        scan.band,
        scan.q_range,
        scan.mismatch,
        nyquist=rate / 2,
        base_rate=scan.image_size / scan.window,
        device=device,
    )


@dataclass(frozen=True)
class Frames:
    """Tiles of whitened frames."""

    starts: NDArray[np.float64]
    """GPS time: [frame]."""
    white: Tensor
    """[frame, sample]."""
    energies: list[Tensor]
    """For each of the tiling's groups of rows: [frame, row, tile], not yet divided by `means`."""
    means: Tensor
    """The mean tile energy of noise, from its median: [frame, row of any group]."""
    independent: Tensor
    """How many independent tiles that median rests on: [row]."""
    tiling: Tiling
    whiteners: list[Whitener]
    """One for each frame."""

    @property
    def scan(self) -> ScanSettings:
        return self.whiteners[0].scan

    @property
    def cautions(self) -> Tensor:
        """At least 1: [row]. A median of few tiles is often low, and makes noise look loud."""
        # A median of n tiles scatters as a mean of 0.48 n does. Dividing by it lifts the tail
        # at energy x by x^2 / (0.96 n), which this factor takes back at about x = 12.
        return 1 + 12 / self.independent

    def centred_on(self, numbers: Sequence[int], times: Sequence[float]) -> "Frames":
        """A frame about each GPS time, measured against the noise of the frame with its number."""
        whiteners = [self.whiteners[number] for number in numbers]
        rate = whiteners[0].stretch.rate
        starts = np.round(np.array(times) * rate) / rate - self.tiling.duration / 2
        pairs = groupby(zip(whiteners, starts.tolist(), strict=True), lambda pair: id(pair[0]))
        alike = [list(group) for _, group in pairs]
        white = torch.cat([group[0][0].frames([start for _, start in group]) for group in alike])
        energies, means = list(self.tiling.energies(white)), self.means[list(numbers)]
        return Frames(starts, white, energies, means, self.independent, self.tiling, whiteners)


def batches(
    blocks: Iterable[Block], scan: ScanSettings, device: torch.device
) -> Iterator[list[Block]]:
    """The blocks in order, in lists that can be transformed together.

    A GPU needs many frames in each call to be busy, and a CPU is faster on few.
    """
    frames = 1
    if device.type == "cuda":
        frames = torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_PER_FRAME
    size = max(frames * scan.window // scan.context, 1)
    for _, group in groupby(blocks, lambda block: _layout(block, scan)):
        alike = list(group)
        yield from (alike[first : first + size] for first in range(0, len(alike), size))


def transform(
    blocks: Sequence[Block], scan: ScanSettings, device: torch.device
) -> tuple[Frames, list[float]]:
    """A frame for each window of one of `batches`, and the RMS of its quiet whitened seconds."""
    ((rate, context, wanted),) = {_layout(block, scan) for block in blocks}
    tiling = tiling_for(scan, rate, device)
    whiteners = [Whitener.fit(block, scan, device) for block in blocks]
    starts = np.array([block.context.cells(scan.window) for block in blocks])[..., 0] - scan.padding
    white = torch.stack([w.frames(s) for w, s in zip(whiteners, starts.tolist(), strict=True)])
    energies = [e.unflatten(0, starts.shape) for e in tiling.energies(white.flatten(0, 1))]
    means, independent = _row_noise(energies, tiling, context, scan)

    seconds = _joined(white, FULL_RATE, scan).unflatten(1, (-1, FULL_RATE))
    whole = slice(math.ceil(context.start), math.floor(context.end))
    rms = [
        quiet_level(levels, math.ceil(block.context.start), span)
        for block, levels in zip(blocks, _broadband_rms(seconds[:, whole], rate, scan), strict=True)
        for span in block.windows
    ]
    part = slice(wanted.start, wanted.stop)
    frames = Frames(
        starts[:, part].flatten(),
        white[:, part].flatten(0, 1),
        [energy[:, part].flatten(0, 1) for energy in energies],
        means.repeat_interleave(len(wanted), 0),
        independent,
        tiling,
        [whitener for whitener in whiteners for _ in wanted],
    )
    return frames, rms


@cache
def noise_frame(scan: ScanSettings, device: torch.device) -> Frames:
    """One frame of Gaussian noise, the same everywhere."""
    samples = np.random.default_rng(0).standard_normal(3 * scan.frame * FULL_RATE)
    stretch = Stretch(-float(scan.frame), FULL_RATE, samples)
    frames, _ = transform(plan_blocks([stretch], Span(0, scan.window), scan), scan, device)
    return frames


def _layout(block: Block, scan: ScanSettings) -> tuple[int, Span, range]:
    """The rate, the context in seconds from its first cell, and the cells that are windows."""
    origin = block.context.start // scan.window * scan.window
    first = int((block.windows[0].start - origin) // scan.window)
    cells = range(first, first + len(block.windows))
    return block.stretch.rate, block.context.shifted(-origin), cells


def _broadband_rms(seconds: Tensor, rate: int, scan: ScanSettings) -> NDArray[np.float32]:
    """The RMS that each second's median power over the band implies: [..., sample] to [...].

    The plain RMS would rise with a long train of loud arches, which is a glitch and no fault.
    """
    taper = torch.hann_window(FULL_RATE, device=seconds.device)
    band = slice(math.ceil(scan.band[0]), int(min(scan.band[1], 0.45 * rate)), 2)
    amplitudes = lower_median(torch.fft.rfft(seconds * taper)[..., band].abs())
    unit = (math.log(2) * taper.square().sum() * FULL_RATE / rate).sqrt()
    return (amplitudes / unit).cpu().numpy()


def _joined(values: Tensor, rate: float, scan: ScanSettings, stride: int = 1) -> Tensor:
    """The windows of each block, end to end: [block, frame, ..., time] to [block, ..., time]."""
    first, last = round(scan.padding * rate), round((scan.padding + scan.window) * rate)
    return values[..., first:last:stride].movedim(1, -2).flatten(-2)


def _row_noise(
    energies: list[Tensor], tiling: Tiling, context: Span, scan: ScanSettings
) -> tuple[Tensor, Tensor]:
    """The noise's mean energy [block, row], and the independent tiles behind it [row]."""
    medians, independent = [], []
    for rows, energy in zip(tiling.rows, energies, strict=True):
        stride = 2 ** max(int(math.log2(rows.rate * context.duration / MEDIAN_SAMPLES)), 0)
        first, last = (math.ceil(edge * rows.rate / stride) for edge in context)
        medians.append(lower_median(_joined(energy, rows.rate, scan, stride)[..., first:last]))
        independent.append(np.minimum(rows.bandwidths * context.duration, last - first))
    means = torch.cat(medians, dim=1) / math.log(2)
    return means, torch.from_numpy(np.concatenate(independent)).to(means)
