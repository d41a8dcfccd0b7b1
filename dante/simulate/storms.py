"""Storms of scattered light, and noise that breathes."""

import numpy as np
from numpy.random import Generator
from scipy import fft

from dante.profile import FULL_RATE
from dante.simulate.glitches import Glitch
from dante.simulate.waveforms import Samples
from dante.strain.spans import Span
from dante.strain.stretches import Stretch

MICROSEISM = (0.1, 0.3)
"""The microseism lies between these frequencies, in hertz."""
FADE_SECONDS = 5


def scattering(
    seconds: float, top: float, period: float, fast: float = 0.0, harmonic: float = 0.0
) -> Samples:
    """Give the light that a swinging surface scatters back, with two arches in each `period` (s).

    The arches reach about `top` Hz, and wax and wane by a fifth. With `fast`, half of the surface's
    speed is a shaking at that frequency, which makes fast scattering. Each further bounce of the
    light adds an arch of the next harmonic, `harmonic` times as strong.
    """
    times = np.arange(round(seconds * FULL_RATE)) / FULL_RATE
    swing = period * np.sin(2 * np.pi * times / period) * (1 + 0.2 * np.sin(times / period))
    phase = top * ((swing + np.sin(2 * np.pi * fast * times) / fast) / 2 if fast else swing)
    fade = np.clip(np.minimum(times, seconds - times) / FADE_SECONDS, 0, 1)
    return np.asarray(fade * sum(harmonic**n * np.sin((n + 1) * phase) for n in range(3)))


def draw_storm(span: Span, random: Generator) -> Glitch:
    """Draw a slow or a fast storm that fills `span`, with an SNR of 10 to 150 in each arch."""
    top, period, kind = random.uniform(25, 60), random.uniform(3, 9), random.integers(4)
    fast, harmonic = random.uniform(1, 2) * (kind == 0), 0.1 * (kind == 1)
    waveform = scattering(span.duration, top, period, fast, harmonic)
    snr = np.exp(random.uniform(np.log(10), np.log(150))) * np.sqrt(2 * span.duration / period)
    name = "FastScattering" if fast else "SlowScattering"
    return Glitch(name, (span.start + span.end) / 2, float(snr), waveform)


def breathing(strain: Stretch, below: float, depth: float, random: Generator) -> Stretch:
    """Let the noise `below` a frequency (Hz) swell with the microseism, by `depth` RMS."""
    count = len(strain.samples)
    hertz = fft.rfftfreq(count, 1 / strain.rate)
    in_microseism = (hertz >= MICROSEISM[0]) & (hertz < MICROSEISM[1])
    swell = fft.irfft(fft.rfft(random.standard_normal(count)) * in_microseism, count)
    low = fft.irfft(fft.rfft(strain.samples) * (hertz < below), count)
    return Stretch(strain.start, strain.rate, strain.samples + low * depth * swell / swell.std())
