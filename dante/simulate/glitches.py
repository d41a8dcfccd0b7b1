"""Waveforms added to noise at a chosen time and optimal SNR."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import fft

from dante.profile import FULL_RATE
from dante.simulate.noise import Noise
from dante.simulate.waveforms import SHAPES, Samples
from dante.strain.spans import Span
from dante.strain.stretches import Stretch

LOWEST_FREQUENCY = 10.0
"""Hertz. GWOSC's strain is not calibrated below it, so no SNR is counted there."""


@dataclass(frozen=True)
class Glitch:
    shape: str
    time: float
    """GPS time of the waveform's middle sample."""
    snr: float
    waveform: Samples

    @property
    def span(self) -> Span:
        return Span(self.time, self.time).padded(len(self.waveform) // 2 / FULL_RATE)


def optimal_snr(waveform: Samples, noise: Noise, time: float) -> float:
    """sqrt(4 integral |h|^2 / S df), against the spectrum of `noise` at GPS `time`."""
    size = fft.next_fast_len(len(waveform) + 2 * FULL_RATE, real=True)
    frequencies = fft.rfftfreq(size, 1 / FULL_RATE)
    whitened = np.abs(fft.rfft(waveform, size)) / FULL_RATE / noise.asd(frequencies, time)
    return float(
        np.sqrt(4 * np.sum(whitened[frequencies >= LOWEST_FREQUENCY] ** 2) * frequencies[1])
    )


def draw_glitches(
    times: Iterable[float], shapes: Sequence[str], snr: tuple[float, float], seed: int
) -> list[Glitch]:
    """One glitch at each time: the shapes equally often, in random order, SNR log-uniform."""
    random = np.random.default_rng(seed)
    times = list(times)
    names = [shapes[number % len(shapes)] for number in random.permutation(len(times))]
    return [
        Glitch(name, float(time), float(np.exp(random.uniform(*np.log(snr)))), SHAPES[name](random))
        for name, time in zip(names, times, strict=True)
    ]


def simulate(noise: Noise, span: Span, glitches: Iterable[Glitch] = ()) -> Stretch:
    """`noise` over `span` at the full rate, with whatever part of each glitch falls inside."""
    strain = noise.strain(span)
    for glitch in glitches:
        if glitch.span.overlaps(span):
            scale = glitch.snr / optimal_snr(glitch.waveform, noise, glitch.time)
            where = strain.index(glitch.span.start) + np.arange(len(glitch.waveform))
            inside = (where >= 0) & (where < len(strain.samples))
            strain.samples[where[inside]] += scale * glitch.waveform[inside]
    return strain
