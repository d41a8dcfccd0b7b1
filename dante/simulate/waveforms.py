"""Glitch shapes. Each draws its parameters and gives unscaled samples at the full rate."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from scipy.signal.windows import tukey

from dante.profile import FULL_RATE

Samples = NDArray[np.float64]
TAPER_SECONDS = 0.05


def sine_gaussian(frequency: float, q: float, phase: float = 0.0) -> Samples:
    """Envelope exp(-(2 pi f t / Q)^2), with its peak at the middle sample."""
    half = int(5 * q / (2 * np.pi * frequency) * FULL_RATE)
    angle = 2 * np.pi * frequency * np.arange(-half, half + 1) / FULL_RATE
    return np.exp(-((angle / q) ** 2)) * np.sin(angle + phase)


def _progress(seconds: float) -> Samples:
    """From 0 to 1 in `seconds`."""
    return np.linspace(0.0, 1.0, round(seconds * FULL_RATE))


def _tapered(samples: Samples) -> Samples:
    return np.asarray(samples * tukey(len(samples), 2 * TAPER_SECONDS * FULL_RATE / len(samples)))


def _sweep(frequency: Samples, random: Generator) -> Samples:
    """A tone that follows `frequency` (Hz, a value a sample)."""
    return _tapered(np.sin(2 * np.pi * (np.cumsum(frequency) / FULL_RATE + random.random())))


def blip(random: Generator) -> Samples:
    return sine_gaussian(random.uniform(30, 80), random.uniform(5, 15))


def short_blip(random: Generator) -> Samples:
    return sine_gaussian(random.uniform(100, 300), random.uniform(2, 4))


def asym_blip(random: Generator) -> Samples:
    time = 1.6 * _progress(1.6) - 0.1
    envelope = np.where(time < 0, np.exp(-0.5 * (time / 0.01) ** 2), np.exp(-time / 0.3))
    return _tapered(envelope * random.standard_normal(len(time)))


def narrow_chirp(random: Generator) -> Samples:
    return _sweep(150 + 150 * _progress(0.5), random)


def whistle(random: Generator) -> Samples:
    parabola = (2 * _progress(random.uniform(0.5, 1)) - 1) ** 2
    return _sweep(random.uniform(150, 250) + random.uniform(500, 700) * parabola, random)


def scattered_light(random: Generator) -> Samples:
    arches = np.abs(np.sin(3 * np.pi * _progress(3 * random.uniform(1.2, 2.5))))
    return _sweep(random.uniform(40, 60) * arches, random)


def harmonic_comb(random: Generator) -> Samples:
    steady = np.ones_like(_progress(random.uniform(4, 8)))
    return np.asarray(sum(_sweep(100 * k * steady, random) / k for k in range(1, 8)))


def _zigzag(random: Generator) -> Samples:
    return np.interp(3 * _progress(random.uniform(1, 3)), range(4), [20, 1000, 20, 1000])


def z_sweep(random: Generator) -> Samples:
    return _sweep(_zigzag(random), random)


def butterfly(random: Generator) -> Samples:
    frequency = _zigzag(random)
    return _sweep(frequency, random) + _sweep(1020 - frequency, random)


def spiral_burst(random: Generator) -> Samples:
    progress = _progress(random.uniform(1, 2))
    return _sweep(20 * 50**progress, random) * np.exp(-0.5 * (6 * (progress - 0.5)) ** 2)


def step_ladder(random: Generator) -> Samples:
    step = np.minimum(np.floor(5 * _progress(random.uniform(1, 3))), 4)
    return _sweep(40 * 25 ** (step / 4), random)


def noise_blob(random: Generator) -> Samples:
    size = len(_progress(random.uniform(1, 2)))
    spectrum = fft.rfft(random.standard_normal(size))
    frequencies = np.maximum(fft.rfftfreq(size, 1 / FULL_RATE), 10.0)
    return _tapered(fft.irfft(spectrum / np.sqrt(frequencies), size))


SHAPES: dict[str, Callable[[Generator], Samples]] = {
    "Blip": blip,
    "ShortBlip": short_blip,
    "AsymBlip": asym_blip,
    "NarrowChirp": narrow_chirp,
    "Whistle": whistle,
    "ScatteredLight": scattered_light,
    "HarmonicComb": harmonic_comb,
    "ZSweep": z_sweep,
    "Butterfly": butterfly,
    "SpiralBurst": spiral_burst,
    "StepLadder": step_ladder,
    "NoiseBlob": noise_blob,
}
