"""Strain for the demo: two detectors, with families of glitches planted at known times."""

from pathlib import Path

import numpy as np

from dante.simulate.files import write_gwosc_file
from dante.simulate.glitches import Glitch, draw_glitches, simulate
from dante.simulate.noise import restless_noise
from dante.strain.spans import Span

SPAN = Span(1_400_000_512, 1_400_001_536)
DETECTORS = ("H1", "L1")
PLANTED = ("Blip", "HarmonicComb", "ScatteredLight", "Whistle")
SECONDS_APART = 28


def planted_glitches(ifo: str) -> list[Glitch]:
    seed = DETECTORS.index(ifo)
    slots = np.arange(SPAN.start + 16, SPAN.end - 16, SECONDS_APART)
    times = slots + np.random.default_rng(seed).uniform(-5, 5, len(slots))
    return draw_glitches(times, PLANTED, snr=(35, 90), seed=seed)


def write_demo_strain(folder: Path) -> None:
    for seed, ifo in enumerate(DETECTORS):
        write_gwosc_file(folder, ifo, simulate(restless_noise(seed), SPAN, planted_glitches(ifo)))
