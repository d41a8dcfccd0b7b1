"""Waveforms added to noise at a chosen time and optimal SNR."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.signal import firwin, oaconvolve, resample_poly, welch

from dante.profile import FULL_RATE
from dante.simulate.noise import Noise
from dante.simulate.waveforms import ALL_SHAPES, Samples
from dante.strain.spans import Span
from dante.strain.stretches import Stretch

LOWEST_FREQUENCY = 10.0
"""GWOSC's strain is not calibrated below this frequency (Hz), so no SNR is counted there."""
USABLE_SHARE = 0.4
"""Above this share of the sample rate an anti-aliasing filter has taken recorded noise away, so
a waveform would gain any SNR there."""
SPECTRUM_SECONDS = 256


@dataclass(frozen=True)
class Glitch:
    shape: str
    time: float
    """The waveform's middle sample lies at this GPS time."""
    snr: float
    waveform: Samples

    @property
    def span(self) -> Span:
        return Span(self.time, self.time).padded(len(self.waveform) // 2 / FULL_RATE)


class RecordedNoise:
    """Estimates the noise spectrum of some strain from that strain itself."""

    def __init__(self, strain: Stretch) -> None:
        self._rate = strain.rate
        self._spectrum = cache(partial(_median_spectrum, strain))

    def asd(self, frequencies: NDArray[np.floating], time: float) -> NDArray[np.float64]:
        """Give strain per root hertz around GPS `time`; it is infinite above the usable band."""
        asd = np.sqrt(np.interp(frequencies, *self._spectrum(time // SPECTRUM_SECONDS)))
        return np.where(frequencies < 1.01 * USABLE_SHARE * self._rate, asd, np.inf)


def _median_spectrum(strain: Stretch, number: float) -> tuple[Samples, Samples]:
    """Give frequencies (Hz) and the PSD, from the strain around cell `number` of the GPS grid."""
    cell = Span(0, SPECTRUM_SECONDS).shifted(number * SPECTRUM_SECONDS)
    near = strain.crop(cell.padded(SPECTRUM_SECONDS / 2))
    frequencies, power = welch(near.samples, near.rate, nperseg=2 * near.rate, average="median")
    return frequencies, power


def optimal_snr(waveform: Samples, noise: Noise | RecordedNoise, time: float) -> float:
    """Give sqrt(4 integral |h|^2 / S df), where S is the PSD of `noise` at GPS `time`."""
    size = fft.next_fast_len(len(waveform) + 2 * FULL_RATE, real=True)
    frequencies = fft.rfftfreq(size, 1 / FULL_RATE)
    whitened = np.abs(fft.rfft(waveform, size)) / FULL_RATE / noise.asd(frequencies, time)
    return float(
        np.sqrt(4 * np.sum(whitened[frequencies >= LOWEST_FREQUENCY] ** 2) * frequencies[1])
    )


def draw_glitches(
    times: Iterable[float], shapes: Sequence[str], snr: tuple[float, float], seed: int
) -> list[Glitch]:
    """Draw a glitch at each time, with the shapes equally often, shuffled, and log-uniform SNR."""
    random = np.random.default_rng(seed)
    times = list(times)
    names = [shapes[number % len(shapes)] for number in random.permutation(len(times))]
    glitches = []
    for name, time in zip(names, times, strict=True):
        loudness = float(np.exp(random.uniform(*np.log(snr))))
        glitches.append(Glitch(name, float(time), loudness, ALL_SHAPES[name](random)))
    return glitches


def inject(strain: Stretch, glitches: Iterable[Glitch], noise: Noise | None = None) -> Stretch:
    """Copy raw `strain`, and add whatever part of each glitch falls inside it.

    SNRs are against `noise`, if that is what the strain was simulated from. Otherwise they are
    against the strain's own spectrum, and waveforms are cut to its usable band.
    """
    spectrum = noise or RecordedNoise(strain)
    samples = strain.samples.copy()
    for glitch in glitches:
        if glitch.span.overlaps(strain.span):
            cut = glitch if noise else _within_band(glitch, USABLE_SHARE * strain.rate)
            scale = cut.snr / optimal_snr(cut.waveform, spectrum, cut.time)
            waveform = resample_poly(cut.waveform, strain.rate, FULL_RATE)
            where = strain.index(cut.span.start) + np.arange(len(waveform))
            inside = (where >= 0) & (where < len(samples))
            samples[where[inside]] += scale * waveform[inside]
    return replace(strain, samples=samples)


def _within_band(glitch: Glitch, highest: float) -> Glitch:
    low_pass = firwin(FULL_RATE // 2 + 1, highest - 4, window=("kaiser", 12.0), fs=FULL_RATE)
    return replace(glitch, waveform=oaconvolve(glitch.waveform, low_pass))


def simulate(noise: Noise, span: Span, glitches: Iterable[Glitch] = ()) -> Stretch:
    """Simulate `noise` over `span` at the full rate, with the parts of the glitches inside it."""
    return inject(noise.strain(span), glitches, noise)
