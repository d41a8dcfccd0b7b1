"""The test of whether two events are one wave, which slides their clips against each other.

No tuning of the tolerances below is on record. They allow for the physical effects that each names,
and benchmarks/coincidence.py measures how many waves and unrelated glitches they pass.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from dante.events.event import Event
from dante.profile import FULL_RATE

SIZE = 2 * FULL_RATE
"""A transform holds a clip and as many samples of padding, so that no slide wraps around."""
FREQUENCIES = fft.rfftfreq(SIZE, 1 / FULL_RATE)
TIMES = np.arange(FULL_RATE) / FULL_RATE - 0.5
"""Each sample of a clip lies this many seconds after the clip's middle."""
SHIFTS = (np.arange(SIZE) - SIZE // 2) / FULL_RATE
TAPER = 0.02
"""The gate around an event fades over this many seconds, so that its edges do not ring."""
SHORTEST_REACH = 0.07
"""At least this many seconds are compared on each side of a peak, to hold an event's wings."""
TIMING_ERROR = 0.001
"""Peak times may be this many seconds off, which is one sample of strain at 1,024 Hz."""
SMOOTHING_BINS = 9
"""A running median over this many bins takes lines out of the ratio of two spectra."""

FAINT_SNR = 8.0
"""Below this SNR noise drowns a clip's energy, so the loudest tile bounds that from below."""
LEAST_MATCH = 0.6
"""A pair must match at least this well, however much its noise would excuse."""
MODEL_MISMATCH = 0.03
"""Calibration, whitening and polarisation may cost even a loud wave this much of its match."""
NOISE_DEVIATIONS = 3.0
"""Noise may lower a real wave's match by this many standard deviations."""


@dataclass(frozen=True)
class Clip:
    event: Event
    white: NDArray[np.float64]
    """The whitened strain covers one second around the event's peak: [sample]."""
    asd: NDArray[np.float64]
    """The clip was whitened with this ASD, at FREQUENCIES. It is NaN above the Nyquist limit."""

    @property
    def extent(self) -> tuple[float, float]:
        """Give the event's start and end within the clip, in seconds after the peak."""
        sides = self.event.time - self.event.tstart, self.event.tend - self.event.time
        before, after = (min(max(side, SHORTEST_REACH), 0.5) for side in sides)
        return -before, after


def share_band(first: Event, second: Event) -> bool:
    return max(first.fstart, second.fstart) < min(first.fend, second.fend)


@dataclass(frozen=True)
class Pair:
    """A pair is two detectors' events, which are compared in the band that either fills."""

    first: Clip
    second: Clip
    travel_time: float

    @cached_property
    def correlation(self) -> NDArray[np.float64]:
        """Give the correlation (0 to 1, at the best phase) with the second peak SHIFTS later."""
        first, second = (self._spectrum(n, *clip.extent) for n, clip in enumerate(self._clips))
        norm = np.linalg.norm(first) * np.linalg.norm(second)
        return _overlaps(first, second) / norm if norm else np.zeros(SIZE)

    @cached_property
    def within_travel_time(self) -> NDArray[np.float64]:
        """Give, for each of SHIFTS, the best `correlation` that the light travel time allows."""
        reach = round((self.travel_time + TIMING_ERROR) * FULL_RATE)
        return np.asarray(ndimage.maximum_filter1d(self.correlation, 2 * reach + 1))

    @property
    def observed(self) -> float:
        return float(np.interp(self._shift, SHIFTS, self.within_travel_time))

    def seconds_as_high(self, correlation: float) -> float:
        """Give the total seconds of the slides that give this pair `correlation` or more."""
        # The allowance keeps a pair's own slides in, whichever of its events comes first.
        return np.count_nonzero(self.within_travel_time >= 0.999 * correlation) / FULL_RATE

    def is_one_wave(self) -> bool:
        """Say whether one waveform, scaled, turned in phase and delayed, leaves only noise."""
        shift, (own, other) = self._shift, (clip.extent for clip in self._clips)
        start = max(min(own[0], other[0] + shift), -0.5, shift - 0.5)
        end = min(max(own[1], other[1] + shift), 0.5, shift + 0.5)
        spectra = self._spectrum(0, start, end), self._spectrum(1, start - shift, end - shift)
        gate_energy = np.sum(_gate(start, end) ** 2)
        noises = [gate_energy * 2 * np.sum(weights**2) / SIZE for weights in self._weights]
        floors = [min(clip.event.snr, FAINT_SNR) ** 2 for clip in self._clips]
        energies = [
            max(2 * np.sum(np.abs(spectrum) ** 2) / SIZE - noise, floor)
            for spectrum, noise, floor in zip(spectra, noises, floors, strict=True)
        ]
        matches = 2 * _overlaps(*spectra) / SIZE / np.sqrt(np.prod(energies))
        match = matches[np.abs(SHIFTS - shift) <= self.travel_time + TIMING_ERROR].max()

        # A mismatch m leaves a chi-squared of m / unit in the difference of the two.
        unit = (1 / energies[0] + 1 / energies[1]) / 2
        scatter = np.sqrt(sum(noises))
        return bool(
            match >= max(LEAST_MATCH, 1 - MODEL_MISMATCH - NOISE_DEVIATIONS * scatter * unit)
            and matches.max() - match <= NOISE_DEVIATIONS**2 * unit
        )

    @property
    def _clips(self) -> tuple[Clip, Clip]:
        return self.first, self.second

    @property
    def _shift(self) -> float:
        return self.second.event.time - self.first.event.time

    @cached_property
    def _weights(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Make two filters of gain at most 1 that give a wave one shape in both: [frequency]."""
        events = self.first.event, self.second.event
        ratio = self.first.asd / self.second.asd
        band = (
            (min(event.fstart for event in events) <= FREQUENCIES)
            & (max(event.fend for event in events) >= FREQUENCIES)
            & np.isfinite(ratio)
        )
        first, second = np.zeros((2, len(FREQUENCIES)))
        if band.any():
            smooth = ndimage.median_filter(ratio[band], SMOOTHING_BINS, mode="nearest")
            peak = np.sqrt(events[0].frequency * events[1].frequency)
            smooth /= np.interp(peak, FREQUENCIES[band], smooth)
            first[band], second[band] = np.minimum(smooth, 1), np.minimum(1 / smooth, 1)
        return first, second

    def _spectrum(self, which: int, start: float, end: float) -> NDArray[np.complex128]:
        """Transform a clip between two times after its peak, so that energy is squared SNR."""
        clip = self._clips[which]
        # Strain that was upsampled has its unit variance in a narrower band.
        filled = np.isfinite(clip.asd).mean()
        gated = clip.white * _gate(start, end) * np.sqrt(filled)
        return np.asarray(fft.rfft(gated, SIZE) * self._weights[which])


def _gate(start: float, end: float) -> NDArray[np.float64]:
    """Make a gate that is one from `start` to `end`, and fades outside and at the clip's ends."""
    inside = np.minimum(TIMES - max(start - TAPER, -0.5), min(end + TAPER, 0.5) - TIMES)
    return np.sin(np.pi / 2 * np.clip(inside / TAPER, 0, 1)) ** 2


def _overlaps(first: NDArray[np.complex128], second: NDArray[np.complex128]) -> NDArray[np.float64]:
    """Give the magnitude of the two spectra's inner product for each of SHIFTS."""
    return np.asarray(np.abs(fft.fftshift(fft.ifft(first * second.conj(), SIZE, norm="forward"))))
