"""Short glitches inside storms of scattering, and false alarms in restless noise.

python benchmarks/storms.py storms --seed 100 --fits fits.csv
python benchmarks/storms.py restless --seed 100
"""

import argparse
import csv
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator

from dante.detect.encoder import Encoder
from dante.events.event import Event, join_parts
from dante.method import gaussian_reference, make_scanner
from dante.profile import DEFAULT
from dante.scanner import Scanner
from dante.simulate.glitches import Glitch, simulate
from dante.simulate.noise import Noise, restless_noise
from dante.simulate.storms import breathing, draw_storm
from dante.simulate.waveforms import fitted_glitch, sine_gaussian
from dante.strain.ingest import divide
from dante.strain.spans import Span
from dante.strain.stretches import Strain, Stretch

BLOCK = Span(0, 256).shifted(5 * 2**28)
FOUND_WITHIN, LONGEST = 0.06, 1.0
"""A glitch is found if an event peaks this many seconds from it, and is shorter than this."""


def events_in(scanner: Scanner, strain: Stretch) -> list[Event]:
    found = scanner.scan(divide(Strain([strain], []), BLOCK, DEFAULT.scan), described=False)
    return [event for _, event in join_parts(found.events)]


def short_glitch(time: float, fits: list[dict[str, str]], random: Generator) -> Glitch:
    """Draw a fitted glitch or, one time in three, a sine-Gaussian. Half have an SNR under 23."""
    snr = 15 * np.exp(random.exponential(0.6))
    if fits and random.integers(3):
        fit = fits[random.integers(len(fits))]
        waveform = fitted_glitch(*(float(fit[name]) for name in ("f0", "gbw", "phase")))
        return Glitch(fit["ml_label"], time, snr, waveform)
    frequency, q = np.exp(random.uniform(np.log([70, 3]), np.log([600, 20])))
    return Glitch("sine-Gaussian", time, snr, sine_gaussian(frequency, q))


def storms(scanner: Scanner, seeds: range, fits: list[dict[str, str]]) -> None:
    made, found = Counter[str](), Counter[str]()
    for seed in seeds:
        random = np.random.default_rng(seed)
        storm = draw_storm(BLOCK.padded(-random.uniform(0, 30)), random)
        times = BLOCK.start + np.arange(45, 215, 9) + random.uniform(-3, 3, 19)
        glitches = [short_glitch(time, fits, random) for time in times]
        strain = simulate(restless_noise(seed), BLOCK.padded(4), [storm, *glitches])
        short = [e.time for e in events_in(scanner, strain) if e.tend - e.tstart < LONGEST]
        for glitch in glitches:
            kinds = [glitch.shape, f"in {storm.shape}", "all"]
            made.update(kinds)
            if any(abs(time - glitch.time) < FOUND_WITHIN for time in short):
                found.update(kinds)
    for kind in sorted(made):
        print(f"{kind}: {found[kind]} of {made[kind]}, {found[kind] / made[kind]:.1%}")


def scaled(strain: Stretch, gain: Callable[[np.ndarray], np.ndarray]) -> Stretch:
    return replace(
        strain, samples=strain.samples * gain(np.arange(len(strain.samples)) / strain.rate)
    )


def restless(scanner: Scanner, seeds: range) -> None:
    kinds: dict[str, Callable[[Stretch, Generator], Stretch]] = {
        "steady": lambda strain, _: strain,
        "breathing by 10% below 40 Hz": lambda strain, random: breathing(strain, 40, 0.1, random),
        "breathing by 20% below 40 Hz": lambda strain, random: breathing(strain, 40, 0.2, random),
        "a step of 10%": lambda strain, random: scaled(
            strain, lambda t: 1 + 0.1 * np.clip(t - random.uniform(0, BLOCK.duration), 0, 1)
        ),
        "a swell of 10%": lambda strain, random: scaled(
            strain,
            lambda t: (
                1 + 0.1 * np.exp(-(((t - random.uniform(20, 240)) / random.uniform(1, 20)) ** 2))
            ),
        ),
    }
    stated = (
        DEFAULT.calibration.false_alarm_rate * len(seeds) * BLOCK.duration / DEFAULT.scan.window
    )
    for name, spoil in kinds.items():
        strains = (spoil(Noise(n).strain(BLOCK.padded(4)), np.random.default_rng(n)) for n in seeds)
        count = sum(len(events_in(scanner, strain)) for strain in strains)
        print(f"{name}: {count} events, where {stated:.1f} are stated", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", choices=["storms", "restless"])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--blocks", type=int, default=60, help="of 256 s")
    parser.add_argument("--fits", type=Path, help="antiglitch's fits, of which odd rows are used")
    options = parser.parse_args()
    encoder = Encoder(torch.device("cpu"))
    scanner = make_scanner("L1", DEFAULT, encoder, gaussian_reference(DEFAULT, lambda: encoder))
    seeds = range(options.seed, options.seed + options.blocks)
    if options.benchmark == "restless":
        restless(scanner, seeds)
    else:
        rows = list(csv.DictReader(options.fits.read_text().splitlines())) if options.fits else []
        storms(scanner, seeds, rows[1::2])  # the even rows were used for tuning
