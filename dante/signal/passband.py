"""Find the frequencies that a block's strain really holds, and the filter that keeps only those.

Whitening a band that was filtered away would blow up whatever leaks into it, such as the fade at
the end of each frame.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft, ndimage
from torch import Tensor

from dante.profile import ScanSettings
from dante.strain.bands import Band
from dante.strain.quality import floor_bins
from dante.strain.spans import runs

EMPTY = 1 / 20
"""No detector's noise lies this far below its noise floor."""
CLIFF = 1 / 10
"""Noise rises toward low frequencies, so a drop this steep at the bottom is a filter's."""
CLIFF_HERTZ = 6
NARROWEST = 8
"""What is narrower than these hertz amid emptiness is an aliased line, and no band of noise."""
SKIRT = 2.5
"""These hertz are given up beside a stopped band, for the filter's slope and spectral leakage."""
FILTER_SECONDS = 2
FORMER_RATES = (256, 512, 1000, 1024, 2000, 2048)
"""The sample rates from which strain may have been upsampled."""
MIRRORED = Band(4.0, 24.0)
"""These hertz on each side of such a rate's Nyquist frequency are compared."""


def former_nyquist(power: Tensor, asd: Tensor, band: Band, fft_length: int) -> float | None:
    """Give the Nyquist frequency that strain had before it was upsampled, if it is in `band`.

    Above it lies a mirror image of the noise below, which would count twice. `power` holds the
    Welch segments [segment, frequency] of which `asd` is the median.
    """
    offsets = torch.arange(*(round(edge * fft_length) for edge in MIRRORED))
    rates = [
        r for r in FORMER_RATES if band.low + MIRRORED.high < r / 2 < band.high - MIRRORED.high
    ]
    middles = torch.tensor(rates, dtype=torch.long)[:, None] * fft_length // 2
    below, above = (
        power[:, bins] / asd[bins].square() for bins in (middles - offsets, middles + offsets)
    )
    # The logarithms of two independent powers lie 1.1 apart in the median.
    apart = (below / above).log().abs().transpose(0, 1).flatten(1).median(1).values.tolist()
    return next((rate / 2 for rate, each in zip(rates, apart, strict=True) if each < 0.5), None)


@dataclass(frozen=True)
class Passband:
    """The part of a spectrum that is analysed. Masks have a value every 1 / fft_length Hz."""

    band: Band
    """The lowest and highest frequency that is analysed."""
    absent: NDArray[np.bool_]
    """The bins that were filtered away, or lie outside the detector's valid band."""
    scan: ScanSettings

    @classmethod
    def find(cls, asd: NDArray[np.float64], valid: Band, scan: ScanSettings) -> "Passband":
        """Find it in an amplitude spectrum [frequency], within the detector's `valid` band."""
        hertz = np.arange(len(asd)) / scan.fft_length
        level = np.median(asd[floor_bins(asd, scan.fft_length)])
        absent = (asd < EMPTY * level) | (hertz < valid.low) | (hertz > valid.high)
        bottom = math.ceil(scan.band[0] * scan.fft_length)
        if (first := _first_above_cliff(asd, absent, bottom, scan)) > bottom:
            absent[:first] = True
        absent = ndimage.maximum_filter1d(absent, NARROWEST * scan.fft_length + 1, mode="nearest")
        absent = ndimage.minimum_filter1d(absent, NARROWEST * scan.fft_length + 1, mode="nearest")

        # What lacks only outside the profile's band, as in every file of GWOSC, is left alone.
        wanted = (hertz >= scan.band[0]) & (hertz <= scan.band[1])
        for run in (slice(*map(int, run)) for run in runs(absent, 0, 1)):
            absent[run] = wanted[run].any()
        there = hertz[wanted & ~absent]
        if not len(there):  # the quality checks skip such strain
            return cls(Band(*scan.band), np.zeros_like(absent), scan)
        low = math.ceil(there[0]) if absent[bottom] else scan.band[0]
        high = math.floor(there[-1]) if absent[wanted][-1] else min(scan.band[1], hertz[-1])
        return cls(Band(float(low), float(high)), absent, scan)

    def bridged(self, asd: NDArray[np.float64]) -> NDArray[np.float64]:
        """Raise the absent bins of `asd` to their neighbours' level, so no filter inverts them."""
        if not self.absent.any():
            return asd
        bins = np.arange(len(asd))
        sound = ~ndimage.binary_dilation(
            self.absent, iterations=round(SKIRT * self.scan.fft_length)
        )
        return np.maximum(asd, np.interp(bins, bins[sound], asd[sound])) if sound.any() else asd

    def response(self) -> NDArray[np.float64]:
        """Give the gain, from 0 to 1, of a filter that stops the absent bins.

        It is sampled as a frame's transform is. The filter is short, as a glitch rings through it.
        """
        scan, size = self.scan, (len(self.absent) - 1) * self.scan.frame // self.scan.fft_length
        empty = [
            Band(*span) for span in runs(self.absent, -0.5 / scan.fft_length, 1 / scan.fft_length)
        ]
        hertz, gain = np.arange(size + 1) / scan.frame, np.ones(size + 1)
        if not empty:
            return gain
        for low, high in empty:
            gain[(hertz > low - SKIRT) & (hertz < high + SKIRT)] = 0
        half = FILTER_SECONDS * size // scan.frame
        taper = np.roll(np.pad(np.kaiser(2 * half + 1, 10), (0, 2 * size - 2 * half - 1)), -half)
        return np.asarray(fft.rfft(fft.irfft(gain) * taper).real)


def _first_above_cliff(
    asd: NDArray[np.float64], absent: NDArray[np.bool_], bottom: int, scan: ScanSettings
) -> int:
    """Find the first bin from `bottom` on that holds noise, and not leakage from the bins above."""
    above = sliding_window_view(asd[bottom:], CLIFF_HERTZ * scan.fft_length + 1)
    there = np.flatnonzero(~absent[bottom:][: len(above)])
    return bottom + next((int(n) for n in there if above[n, 0] > CLIFF * np.median(above[n])), 0)
