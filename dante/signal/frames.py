"""Whitened frames as Q tiles, each measured against its own block's noise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import FULL_RATE, ScanSettings
from dante.signal.blocks import Whitened, end_to_end, whiten_blocks
from dante.signal.levels import allowance, restlessness, swell
from dante.signal.lines import NOTCH_HERTZ
from dante.signal.medians import lower_median
from dante.signal.tiles import Tiling, pool
from dante.signal.whiten import Whitener
from dante.strain.spans import Span
from dante.strain.stretches import Stretch
from dante.strain.windows import plan_blocks

MEDIAN_SAMPLES = 2048
"""A row's median is taken over no more than twice this many tiles, evenly spread."""
LOW_BAND = 130.0
"""A restless octave below these hertz may raise as many false alarms as a steady one here."""
MOST_SLACK = 1.5
"""That allowance stops growing at about 30 Hz, as the lowest rows are oversampled."""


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
    """The GPS time at which each frame starts."""
    white: Tensor
    """The whitened strain: [frame, sample]."""
    energies: list[Tensor]
    """The tiles of each group of rows, not yet divided by `means`: [frame, row, tile]."""
    means: Tensor
    """The mean tile energy of noise, from its median: [frame, row of any group]."""
    shares: Tensor
    """The share of each row's band that is analysed: [frame, row]."""
    restlessness: Tensor
    """The relative deviation of the noise's power over the context: [frame, row]."""
    independent: Tensor
    """Each row's median rests on this many independent tiles."""
    tiling: Tiling
    whiteners: list[Whitener]
    """Each frame has its block's whitener."""

    @property
    def scan(self) -> ScanSettings:
        return self.whiteners[0].scan

    @property
    def median_corrections(self) -> Tensor:
        """Give divisors [row] for the tiles' energy, as a median of few tiles is often low."""
        # A median of n tiles scatters as a mean of 0.48 n does. Dividing by it lifts the tail
        # at energy x by x^2 / (0.96 n), which this factor takes back at about x = 12.
        return 1 + 12 / self.independent

    @cached_property
    def tail_corrections(self) -> Tensor:
        """Give divisors [frame, row] under which a tile is as rarely loud as in steady noise."""
        # Tiles are fewer in proportion to frequency, so a low band can afford a heavier tail.
        hertz = self.independent.new_tensor(self.tiling.row_frequencies)
        slack = (LOW_BAND / hertz).log().clamp(0, MOST_SLACK)
        return self.median_corrections * allowance(torch.ones_like(hertz), self.restlessness, slack)

    def pooled(self, plane: int, pooling: str, span: Span, columns: int) -> Tensor:
        """Give one plane's energy over the noise's: [frame, row, column].

        `span` counts seconds from a frame's start, and `pooling` is `max` or `mean`.
        """
        energy = _pooled(self.energies, self.tiling, plane, pooling, span, columns)
        return energy.div_(self.means[:, self.tiling.plane_rows(plane), None])

    @cached_property
    def smooth(self) -> Tensor:
        """Give the highest Q's mean energy under each pixel of a frame: [frame, row, column].

        Noise has a mean of 1, also in the rows that the filter stops.
        """
        scan, plane = self.scan, len(self.tiling.qs) - 1
        rows, columns = self.tiling.plane_rows(plane), scan.frame * scan.image_size // scan.window
        energy = self.pooled(plane, "mean", Span(0, scan.frame), columns)
        energy /= (1 + 2 / self.independent[rows])[:, None]  # the bias of one over a median
        return energy.add_(1 - self.shares[:, rows, None])

    @cached_property
    def swell(self) -> Tensor:
        """Give the factor by which all the band's noise is raised: [frame, column of `smooth`]."""
        rows, columns = self.tiling.plane_rows(len(self.tiling.qs) - 1), self.smooth.shape[-1]
        hertz = self.shares[:, rows] * self.shares.new_tensor(self.tiling.row_frequencies[rows])
        samples = torch.linspace(0, self.white.shape[1] - 1, columns + 1).long()
        is_heard = self.white[:, samples] != 0
        heard = (is_heard[:, :-1] & is_heard[:, 1:]).float()
        return swell(self.smooth, hertz, heard, self.scan.frame / columns)

    def swell_over(self, span: Span, columns: int) -> Tensor:
        """Sample the swell in `span`, in seconds from a frame's start: [frame, column]."""
        times = np.linspace(*span, 2 * columns + 1)[1::2]
        return self.swell[:, (times / self.scan.frame * self.swell.shape[1]).astype(int).tolist()]

    def only(self, number: int) -> "Frames":
        """Give the frame with this number alone."""
        part = slice(number, number + 1)
        return replace(
            self,
            starts=self.starts[part],
            white=self.white[part],
            energies=[energy[part] for energy in self.energies],
            means=self.means[part],
            shares=self.shares[part],
            restlessness=self.restlessness[part],
            whiteners=self.whiteners[part],
        )

    def centred_on(self, numbers: Sequence[int], times: Sequence[float]) -> "Frames":
        """Make a frame around each GPS time, with the noise of the frame that has its number."""
        whiteners = [self.whiteners[number] for number in numbers]
        rate = whiteners[0].stretch.rate
        starts = np.round(np.array(times) * rate) / rate - self.tiling.duration / 2
        pairs = groupby(zip(whiteners, starts.tolist(), strict=True), lambda pair: id(pair[0]))
        alike = [list(group) for _, group in pairs]
        white = torch.cat([group[0][0].frames([start for _, start in group]) for group in alike])
        return replace(
            self,
            starts=starts,
            white=white,
            energies=list(self.tiling.energies(white)),
            means=self.means[list(numbers)],
            shares=self.shares[list(numbers)],
            restlessness=self.restlessness[list(numbers)],
            whiteners=whiteners,
        )


def tile(whitened: Whitened) -> Frames:
    """Q-transform a batch, and give a frame for each of its windows."""
    whiteners, white, wanted = whitened.whiteners, whitened.white, whitened.layout.wanted
    scan, count = whiteners[0].scan, wanted.stop - wanted.start
    tiling = tiling_for(scan, whitened.layout.rate, white.device)
    energies = [e.unflatten(0, white.shape[:2]) for e in tiling.energies(white.flatten(0, 1))]
    means, independent = _row_noise(energies, tiling, whitened.layout.context, scan)

    # What the filter stops counts as noise that happens to be silent, or its leakage would be loud.
    shares = tiling.shares(torch.stack([whitener.passed for whitener in whiteners])).clamp_(0, 1)
    densities = shares.new_tensor([[whitener.density] for whitener in whiteners])
    means += (1 - shares) * densities
    # A line takes its row's noise with it, which would then look loud while the line is off.
    emptied = torch.from_numpy(np.array([_emptied_rows(each, tiling) for each in whiteners]))
    means = torch.maximum(means, densities * emptied.to(means))

    top = len(tiling.qs) - 1
    levels = _pooled(energies, tiling, top, "mean", Span(0, scan.frame), scan.frame)
    levels = end_to_end(levels, 1, scan)[..., whitened.layout.whole_seconds]
    rows = tiling.plane_rows(top)
    restless = restlessness(levels / means[:, rows, None] + (1 - shares[:, rows, None]), tiling)
    return Frames(
        whitened.starts[:, wanted].flatten(),
        white[:, wanted].flatten(0, 1),
        [energy[:, wanted].flatten(0, 1) for energy in energies],
        means.repeat_interleave(count, 0),
        shares.repeat_interleave(count, 0),
        restless.repeat_interleave(count, 0),
        independent,
        tiling,
        [whitener for whitener in whiteners for _ in range(count)],
    )


@cache
def noise_frame(scan: ScanSettings, device: torch.device) -> Frames:
    """Give one frame of Gaussian noise, which is always the same."""
    samples = np.random.default_rng(0).standard_normal(3 * scan.frame * FULL_RATE)
    stretch = Stretch(-float(scan.frame), FULL_RATE, samples)
    return tile(whiten_blocks(plan_blocks([stretch], Span(0, scan.window), scan), scan, device))


def _emptied_rows(whitener: Whitener, tiling: Tiling) -> NDArray[np.bool_]:
    """Mark the rows that reach the frequencies of a subtracted line."""
    hertz = tiling.row_frequencies
    reach, marked = 2 * hertz / tiling.row_qs + NOTCH_HERTZ[0], np.zeros(len(hertz), bool)
    for track in whitener.subtracted:
        marked |= (hertz + reach > track.frequencies.min()) & (
            hertz - reach < track.frequencies.max()
        )
    return marked


def _pooled(
    energies: list[Tensor], tiling: Tiling, plane: int, pooling: str, span: Span, columns: int
) -> Tensor:
    """Pool one plane's groups of rows over `span`: [..., row, column]."""
    pairs = zip(tiling.rows, energies, strict=True)
    parts = [pool(e, rows.rate, span, columns, pooling) for rows, e in pairs if rows.plane == plane]
    return torch.cat(parts, dim=-2)


def _row_noise(
    energies: list[Tensor], tiling: Tiling, context: Span, scan: ScanSettings
) -> tuple[Tensor, Tensor]:
    """Give the noise's mean energy [block, row], and the independent tiles behind it [row]."""
    medians, independent = [], []
    for rows, energy in zip(tiling.rows, energies, strict=True):
        stride = 2 ** max(int(math.log2(rows.rate * context.duration / MEDIAN_SAMPLES)), 0)
        first, last = (math.ceil(edge * rows.rate / stride) for edge in context)
        medians.append(lower_median(end_to_end(energy, rows.rate, scan, stride)[..., first:last]))
        independent.append(np.minimum(rows.bandwidths * context.duration, last - first))
    means = torch.cat(medians, dim=1) / math.log(2)
    return means, torch.from_numpy(np.concatenate(independent)).to(means)
