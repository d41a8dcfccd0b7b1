"""A block of strain as whitened frames and as tiles, measured against the block's own noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import FULL_RATE, ScanSettings
from dante.signal.tiles import Tiling
from dante.signal.whiten import fade, median_asd, whiten, whitening_response
from dante.strain.checks import quiet_level
from dante.strain.spans import Span
from dante.strain.stretches import Stretch
from dante.strain.windows import Block, plan_blocks

MEDIAN_SAMPLES = 2048
"""A row's median is taken over no more than twice this many tiles, evenly spread."""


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
class Whitener:
    """Whitens any frame of a stretch with one spectrum."""

    stretch: Stretch
    scan: ScanSettings
    asd: Tensor
    """Strain per root hertz, every 1 / fft_length Hz from zero."""
    response: Tensor

    @classmethod
    def fit(cls, block: Block, scan: ScanSettings, device: torch.device) -> "Whitener":
        rate = block.stretch.rate
        context = block.stretch.crop(block.context.padded(scan.edge))
        asd = median_asd(torch.from_numpy(context.samples).to(device), rate, scan.fft_length)
        # The seismic wall below the band is too steep for a short filter to flatten.
        response = whitening_response(asd, rate, scan.frame, scan.filter_length, scan.band[0] - 1)
        return cls(block.stretch, scan, asd, response)

    def frames(self, starts: Sequence[float]) -> Tensor:
        """[frame, sample] at the full rate: white, and zero where strain is absent or spoiled."""
        scan, rate = self.scan, self.stretch.rate
        raw = self.asd.new_zeros(len(starts), scan.frame * rate)
        present = []
        for frame, start in zip(raw, starts, strict=True):
            piece = self.stretch.crop(Span(start, start + scan.frame))
            first = round((piece.start - start) * rate)
            samples = frame[first : first + len(piece.samples)]
            samples.copy_(torch.from_numpy(piece.samples))
            samples -= samples.mean()
            fade(samples, scan.filter_length * rate // 2)
            present.append(piece.span.shifted(-start))

        white = whiten(raw, self.response, scan.frame * FULL_RATE)
        # Fading a strong line makes a burst, which long tiles would carry into good time.
        margin = scan.filter_length / 4
        for frame, span in zip(white, present, strict=True):
            first, last = (round(edge * FULL_RATE) for edge in span.padded(margin - scan.edge))
            frame[:first] = frame[last:] = 0
            fade(frame[first:last], round(margin * FULL_RATE))
        return white


@dataclass(frozen=True)
class RowNoise:
    """What noise alone does in each of a tiling's groups of rows; each tensor is [row]."""

    means: list[Tensor]
    """Mean tile energy, from the median."""
    cautions: list[Tensor]
    """At least 1. A median of few tiles is often low, and would make noise look significant."""


@dataclass(frozen=True)
class Frames:
    """Tiles of whitened frames."""

    starts: NDArray[np.float64]
    """GPS time: [frame]."""
    white: Tensor
    """[frame, sample]."""
    energies: list[Tensor]
    """For each of the tiling's groups of rows: [frame, row, tile], not yet divided by `noise`."""
    tiling: Tiling
    noise: RowNoise
    whitener: Whitener

    def __getitem__(self, part: slice) -> "Frames":
        energies = [energy[part] for energy in self.energies]
        return Frames(
            self.starts[part], self.white[part], energies, self.tiling, self.noise, self.whitener
        )

    def centred_on(self, times: Sequence[float]) -> "Frames":
        """Other frames of the same stretch, measured against the same noise."""
        rate = self.whitener.stretch.rate
        starts = np.round(np.array(times) * rate) / rate - self.tiling.duration / 2
        white = self.whitener.frames(starts.tolist())
        energies = list(self.tiling.energies(white))
        return Frames(starts, white, energies, self.tiling, self.noise, self.whitener)


def transform(block: Block, scan: ScanSettings, device: torch.device) -> tuple[Frames, list[float]]:
    """A frame for each of the block's windows, and the RMS of its quiet whitened seconds."""
    whitener = Whitener.fit(block, scan, device)
    tiling = tiling_for(scan, block.stretch.rate, device)
    starts = np.array([cell.start for cell in block.context.cells(scan.window)]) - scan.padding
    white = whitener.frames(starts.tolist())
    energies = list(tiling.energies(white))

    context = block.context.shifted(-starts[0] - scan.padding)
    noise = _row_noise(energies, tiling, context, scan)
    seconds = _joined(white, FULL_RATE, scan).unflatten(0, (-1, FULL_RATE))
    whole = slice(math.ceil(context.start), math.floor(context.end))
    levels = _broadband_rms(seconds[whole], block.stretch.rate, scan).cpu().numpy()
    rms = [quiet_level(levels, math.ceil(block.context.start), span) for span in block.windows]

    first = int((block.windows[0].start - starts[0] - scan.padding) // scan.window)
    frames = Frames(starts, white, energies, tiling, noise, whitener)
    return frames[first : first + len(block.windows)], rms


@cache
def noise_frame(scan: ScanSettings, device: torch.device) -> Frames:
    """One frame of Gaussian noise, the same everywhere."""
    samples = np.random.default_rng(0).standard_normal(3 * scan.frame * FULL_RATE)
    stretch = Stretch(-float(scan.frame), FULL_RATE, samples)
    (block,) = plan_blocks([stretch], Span(0, scan.window), scan)
    frames, _ = transform(block, scan, device)
    return frames


def _broadband_rms(seconds: Tensor, rate: int, scan: ScanSettings) -> Tensor:
    """The RMS that each second's median power over the band implies: [second, sample] to [second].

    The plain RMS would rise with a long train of loud arches, which is a glitch and no fault.
    """
    taper = torch.hann_window(FULL_RATE, device=seconds.device)
    band = slice(math.ceil(scan.band[0]), int(min(scan.band[1], 0.45 * rate)), 2)
    amplitudes: Tensor = torch.fft.rfft(seconds * taper)[:, band].abs().median(-1).values
    return amplitudes / (math.log(2) * taper.square().sum() * FULL_RATE / rate).sqrt()


def _joined(values: Tensor, rate: float, scan: ScanSettings, stride: int = 1) -> Tensor:
    """The windows of consecutive frames, end to end: [frame, ..., time] to [..., time]."""
    first, last = round(scan.padding * rate), round((scan.padding + scan.window) * rate)
    return values[..., first:last:stride].movedim(0, -2).flatten(-2)


def _row_noise(
    energies: list[Tensor], tiling: Tiling, context: Span, scan: ScanSettings
) -> RowNoise:
    """`context` counts seconds from the start of the first frame's window."""
    means, cautions = [], []
    for rows, energy in zip(tiling.rows, energies, strict=True):
        stride = 2 ** max(int(math.log2(rows.rate * context.duration / MEDIAN_SAMPLES)), 0)
        first, last = (math.ceil(edge * rows.rate / stride) for edge in context)
        sample = _joined(energy, rows.rate, scan, stride)[:, first:last]
        means.append(sample.median(-1).values / math.log(2))
        # A median of n tiles scatters as a mean of 0.48 n does. Dividing by it lifts the tail
        # at energy x by x^2 / (0.96 n), which this factor takes back at about x = 12.
        independent = np.minimum(rows.bandwidths * context.duration, last - first)
        cautions.append(torch.from_numpy(1 + 12 / independent).to(energy))
    return RowNoise(means, cautions)
