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
WINDOW_SECONDS = 32


def sine_gaussian(frequency: float, q: float, phase: float = 0.0) -> Samples:
    """Give a sine whose envelope, exp(-(2 pi f t / Q)^2), peaks at the middle sample."""
    half = int(5 * q / (2 * np.pi * frequency) * FULL_RATE)
    angle = 2 * np.pi * frequency * np.arange(-half, half + 1) / FULL_RATE
    return np.exp(-((angle / q) ** 2)) * np.sin(angle + phase)


def fitted_glitch(frequency: float, sharpness: float, phase: float) -> Samples:
    """Give one second around a short glitch whose spectrum is a Gaussian in log frequency.

    This is the model that Bondarescu, Lundgren and Macas (2023) fitted to real blips, tomtes and
    koi fish. The spectrum peaks at `frequency` (Hz), and `sharpness` is one over its variance.
    """
    hertz = fft.rfftfreq(FULL_RATE, 1 / FULL_RATE).clip(1)
    spectrum = np.exp(1j * phase - sharpness / 2 * np.log(hertz / frequency) ** 2)
    # The fits hold above 10 Hz, where a sharp edge would ring.
    pulse = fft.irfft(spectrum * np.clip((hertz - 10) / 8, 0, 1) ** 2)
    return np.asarray(np.roll(pulse, FULL_RATE // 2) * tukey(FULL_RATE, 0.5))


def _progress(seconds: float) -> Samples:
    """Give a ramp from 0 to 1 that lasts `seconds`."""
    return np.linspace(0.0, 1.0, round(seconds * FULL_RATE))


def _tapered(samples: Samples) -> Samples:
    return np.asarray(samples * tukey(len(samples), 2 * TAPER_SECONDS * FULL_RATE / len(samples)))


def _sweep(frequency: Samples, random: Generator) -> Samples:
    """Make a tone that follows `frequency`, which has a value in hertz for each sample."""
    return _tapered(np.sin(2 * np.pi * (np.cumsum(frequency) / FULL_RATE + random.random())))


def _coloured(size: int, amplitude: Callable[[Samples], Samples], random: Generator) -> Samples:
    """Draw Gaussian noise whose spectrum has the `amplitude` of each frequency."""
    spectrum = fft.rfft(random.standard_normal(size))
    return np.asarray(fft.irfft(spectrum * amplitude(fft.rfftfreq(size, 1 / FULL_RATE)), size))


def _rise_and_decay(seconds: float, rise: float, decay: float) -> Samples:
    """Make an envelope that rises as a Gaussian until 0.1 s, and then decays exponentially."""
    time = seconds * _progress(seconds) - 0.1
    return np.where(time < 0, np.exp(-0.5 * (time / rise) ** 2), np.exp(-time / decay))


def _comb(seconds: float, random: Generator) -> Samples:
    steady = np.ones_like(_progress(seconds))
    return np.asarray(sum(_sweep(100 * k * steady, random) / k for k in range(1, 8)))


def blip(random: Generator) -> Samples:
    return sine_gaussian(random.uniform(30, 80), random.uniform(5, 15))


def short_blip(random: Generator) -> Samples:
    return sine_gaussian(random.uniform(100, 300), random.uniform(2, 4))


def asym_blip(random: Generator) -> Samples:
    envelope = _rise_and_decay(1.6, 0.01, 0.3)
    return _tapered(envelope * random.standard_normal(len(envelope)))


def narrow_chirp(random: Generator) -> Samples:
    return _sweep(150 + 150 * _progress(0.5), random)


def whistle(random: Generator) -> Samples:
    parabola = (2 * _progress(random.uniform(0.5, 1)) - 1) ** 2
    return _sweep(random.uniform(150, 250) + random.uniform(500, 700) * parabola, random)


def scattered_light(random: Generator) -> Samples:
    arches = np.abs(np.sin(3 * np.pi * _progress(3 * random.uniform(1.2, 2.5))))
    return _sweep(random.uniform(40, 60) * arches, random)


def harmonic_comb(random: Generator) -> Samples:
    return _comb(random.uniform(4, 8), random)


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
    return _tapered(_coloured(size, lambda hertz: np.maximum(hertz, 10.0) ** -0.5, random))


def koi_fish(random: Generator) -> Samples:
    def amplitude(hertz: Samples) -> Samples:
        return np.where((hertz >= 30) & (hertz <= 500), 1 / np.maximum(hertz, 30), 0)

    envelope = _rise_and_decay(0.6, 0.005, 0.08)
    return _tapered(envelope * _coloured(len(envelope), amplitude, random))


def tomte(random: Generator) -> Samples:
    """Draw a pulse like a blip but lower, whose picture is a triangle with a broad base."""
    return sine_gaussian(random.uniform(25, 45), random.uniform(2, 4), random.uniform(0, np.pi))


def scratchy(random: Generator) -> Samples:
    """Draw a train of 10 to 30 small pulses a second, between 60 and 250 Hz, for 1.5 to 4 s."""
    seconds = random.uniform(1.5, 4)
    train = np.zeros_like(_progress(seconds))
    for _ in range(round(seconds * random.uniform(10, 30))):
        pulse = sine_gaussian(random.uniform(60, 250), 8, random.uniform(0, 2 * np.pi))
        first = random.integers(len(train) - len(pulse))
        train[first : first + len(pulse)] += pulse
    return train


def low_frequency_burst(random: Generator) -> Samples:
    """Draw a hump of about a second between 10 and 20 Hz."""
    frequency = random.uniform(12, 20)
    return sine_gaussian(frequency, frequency * random.uniform(1, 2.5))


def power_line(random: Generator) -> Samples:
    """Draw a burst of the mains' 60 Hz that lasts 0.2 to 0.5 s."""
    return _sweep(np.full_like(_progress(random.uniform(0.2, 0.5)), 60), random)


def wall_of_lines(random: Generator) -> Samples:
    steady = np.ones_like(_progress(WINDOW_SECONDS))
    return np.asarray(sum(_sweep(tone * steady, random) for tone in np.linspace(200, 1800, 15)))


def window_comb(random: Generator) -> Samples:
    return _comb(WINDOW_SECONDS, random)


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
"""These twelve shapes are the benchmark set."""

FURTHER_SHAPES: dict[str, Callable[[Generator], Samples]] = {
    "KoiFish": koi_fish,
    "Tomte": tomte,
    "WallOfLines": wall_of_lines,
    "Scratchy": scratchy,
    "Low_Frequency_Burst": low_frequency_burst,
    "Power_Line": power_line,
    "WindowComb": window_comb,
}
ALL_SHAPES = SHAPES | FURTHER_SHAPES
