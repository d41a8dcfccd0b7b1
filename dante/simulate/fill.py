"""Slow strain brought to the full rate, with Gaussian noise in the band that it lacks."""

import numpy as np
from scipy.signal import firwin, oaconvolve, resample_poly, welch

from dante.profile import FULL_RATE
from dante.simulate.noise import Noise
from dante.strain.stretches import Stretch

REAL_SHARE = 0.43
"""Of the sample rate: 440 Hz at 1,024 Hz. Higher, strain shows its anti-aliasing filter."""
SPOILED_SECONDS = 0.25


def fill_band(stretch: Stretch, noise: Noise) -> Stretch:
    """`noise` is scaled to meet the strain's spectrum. The filter costs 0.25 s at each end."""
    if stretch.rate == FULL_RATE:
        return stretch
    seam = REAL_SHARE * stretch.rate
    frequencies, power = welch(stretch.samples, stretch.rate, nperseg=stretch.rate)
    below = (frequencies > 0.8 * seam) & (frequencies < seam)
    level = np.median(np.sqrt(power[below]) / noise.asd(frequencies[below], stretch.start))

    real = resample_poly(stretch.samples, FULL_RATE, stretch.rate)
    filler = level * noise.strain(stretch.span.padded(1)).samples[FULL_RATE:][: len(real)]
    taps = 2 * round(SPOILED_SECONDS * FULL_RATE) + 1
    low_pass = firwin(taps, seam, window=("kaiser", 12.0), fs=FULL_RATE)
    samples = filler + oaconvolve(real - filler, low_pass, "same")
    filled = Stretch(stretch.start, FULL_RATE, samples, stretch.valid)
    return filled.crop(stretch.span.padded(-SPOILED_SECONDS))
