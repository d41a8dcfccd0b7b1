"""The Q transform: gwpy's tiling, computed for many frames and rows at once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.errors import DanteError
from dante.profile import plane_count
from dante.strain.spans import Span

TILES_AT_ONCE = {"cpu": 2**19, "cuda": 2**26}
"""A CPU is twice as fast on what fits its cache."""


@dataclass(frozen=True)
class Rows:
    """Neighbouring rows of one plane that have the same number of tiles."""

    plane: int
    q: float
    frequencies: NDArray[np.float64]
    """Each row's frequency, in hertz."""
    rate: float
    """The number of tiles a second. Tile i is centred i / rate seconds into the frame."""
    first_bins: Tensor
    """The bin of the frame's spectrum at which each row's window starts."""
    windows: Tensor
    """The bisquare windows of unit energy, padded with zeros on the right: [row, bin]."""

    @property
    def bandwidths(self) -> NDArray[np.float64]:
        """Give each row's bandwidth in hertz, which is also its independent tiles a second."""
        return 2 * math.sqrt(math.pi) * self.frequencies / self.q


class Tiling:
    """Rows of tiles that cover `band` (Hz) and `q_range` for frames of `duration` seconds.

    Each row has `base_rate` times a power of two tiles a second, so that a whole number of them
    fall into a pixel. A row that would reach beyond `nyquist` (Hz) is left out.
    """

    def __init__(
        self,
        duration: int,
        band: tuple[float, float],
        q_range: tuple[float, float],
        mismatch: float,
        *,
        nyquist: float,
        base_rate: float,
        device: torch.device,
    ) -> None:
        self.duration = duration
        self.band = band[0], min(band[1], nyquist)
        step = 2 * math.sqrt(mismatch / 3)
        self.qs = _log_spaced(*q_range, plane_count(q_range, mismatch)).tolist()
        self.rows: list[Rows] = []
        for plane, q in enumerate(self.qs):
            exact = _log_spaced(
                *band, math.ceil(math.log(band[1] / band[0]) / (2 * step / math.sqrt(2 + q**2)))
            )
            bins = np.unique(np.floor(exact * duration))
            bins = bins[bins * (1 + math.sqrt(11) / q) + 1 < nyquist * duration]
            if len(bins) < 2:
                raise DanteError(f"strain at {2 * nyquist:g} Hz has too little of the band {band}")
            needed = 2 * math.pi * bins / duration / q / step
            rates = base_rate * 2 ** np.maximum(np.ceil(np.log2(needed / base_rate)), 0)
            for rate, members in groupby(zip(rates, bins, strict=True), key=lambda row: row[0]):
                centres = np.array([centre for _, centre in members])
                first_bins, windows = (part.to(device) for part in _bisquares(centres, q))
                self.rows.append(Rows(plane, q, centres / duration, rate, first_bins, windows))
        rates = np.concatenate([[rows.rate] * len(rows.frequencies) for rows in self.rows])
        self.rates = torch.from_numpy(rates).float().to(device)
        self.row_frequencies = np.concatenate([rows.frequencies for rows in self.rows])
        self.row_qs = np.concatenate([[rows.q] * len(rows.frequencies) for rows in self.rows])
        self._planes = np.concatenate([[rows.plane] * len(rows.frequencies) for rows in self.rows])

    def plane_rows(self, plane: int) -> slice:
        """Give the place of a plane among the rows of all groups."""
        return slice(*np.searchsorted(self._planes, [plane, plane + 1]).tolist())

    def group_of(self, row: int) -> tuple[int, int]:
        """Tell which of `rows` holds this row of all groups, and where."""
        firsts = np.cumsum([0, *(len(rows.frequencies) for rows in self.rows)])
        group = int(np.searchsorted(firsts, row, side="right")) - 1
        return group, int(row - firsts[group])

    def frequencies(self, plane: int) -> NDArray[np.float64]:
        return self.row_frequencies[self.plane_rows(plane)]

    def shares(self, passed: Tensor) -> Tensor:
        """Give the share of each row's noise that a filter passes: [block, bin] to [block, row]."""
        padded = torch.nn.functional.pad(passed, (0, passed.shape[-1]))
        bins = [
            padded.unfold(-1, rows.windows.shape[1], 1)[:, rows.first_bins] for rows in self.rows
        ]
        pairs = zip(bins, self.rows, strict=True)
        return torch.cat([(each * rows.windows.real.square()).sum(-1) for each, rows in pairs], 1)

    def energies(self, white: Tensor) -> Iterator[Tensor]:
        """Yield the tiles' energy for each of `rows`: [frame, sample] to [frame, row, tile]."""
        spectrum = torch.fft.rfft(white, norm="ortho")
        spectrum = torch.nn.functional.pad(spectrum, (0, spectrum.shape[-1]))
        for rows in self.rows:
            count, width = rows.windows.shape
            energy = white.new_empty(len(white), count, round(rows.rate * self.duration))
            step = max(TILES_AT_ONCE[white.device.type] // energy[0].numel(), 1)
            # Where the band sits among the zeros changes only the tiles' phase.
            padded = spectrum.new_zeros(energy[:step].shape)
            for spectra, out in zip(spectrum.split(step), energy.split(step), strict=True):
                bands = padded[: len(spectra)]
                bins = spectra.unfold(-1, width, 1)[:, rows.first_bins]
                torch.mul(bins, rows.windows, out=bands[..., :width])
                squares = torch.view_as_real(torch.fft.ifft(bands, norm="forward")).square_()
                torch.add(squares[..., 0], squares[..., 1], out=out)
            yield energy


def pixel_frequencies(band: tuple[float, float], rows: int) -> NDArray[np.float64]:
    """Give the hertz at the middle of each row of pixels, lowest first."""
    return np.geomspace(*band, 2 * rows + 1)[1::2]


def pool(energy: Tensor, rate: float, span: Span, columns: int, pooling: str) -> Tensor:
    """Pool `rate` tiles a second over `span`: [..., tile] to [..., column]."""
    first, last = span.start * rate, span.end * rate
    if last - first >= columns:
        tiles: Tensor = energy[..., round(first) : round(last)].unflatten(-1, (columns, -1))
        return tiles.amax(-1) if pooling == "max" else tiles.mean(-1)
    position = torch.linspace(first, last, 2 * columns + 1, device=energy.device)[1::2]
    before = position.long()
    after = (before + 1) % energy.shape[-1]  # a frame's transform is periodic
    return torch.lerp(energy[..., before], energy[..., after], position - before)


def _log_spaced(low: float, high: float, count: int) -> NDArray[np.float64]:
    """Give the middles of `count` cells from `low` to `high` that are equal in the logarithm."""
    return low * (high / low) ** ((np.arange(count) + 0.5) / count)


def _bisquares(centres: NDArray[np.float64], q: float) -> tuple[Tensor, Tensor]:
    """Give the first bin and the window of each row that is centred on a bin of `centres`."""
    reach = centres * math.sqrt(11) / q
    half = reach.astype(np.int64)
    offsets = np.arange(2 * half.max() + 1) - half[:, None]
    windows = np.clip(1 - (offsets / reach[:, None]) ** 2, 0, None) ** 2
    windows /= np.linalg.norm(windows, axis=1, keepdims=True)
    # gwpy centres a row one bin above its nominal frequency.
    first_bins = centres.astype(np.int64) + 1 - half
    return torch.from_numpy(first_bins), torch.from_numpy(windows).to(torch.complex64)
