"""Stretches of strain as a failing detector makes them, drawn from a seed.

`python tests/hostile.py FIRST LAST` puts those seeds through the scan and the release's checks.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
from helpers import T0
from strain_files import write_series

from dante.detect.encoder import Encoder
from dante.detect.gaussian import shipped_reference
from dante.errors import DanteError
from dante.events.event import join_parts
from dante.expectations.release import check_scan
from dante.method import make_scanner
from dante.profile import DEFAULT
from dante.release.coverage import require_enough_good_time
from dante.release.tables import event_table, line_table, window_table
from dante.simulate.glitches import Glitch, inject
from dante.simulate.noise import Noise, restless_noise
from dante.simulate.storms import draw_storm
from dante.simulate.waveforms import ALL_SHAPES
from dante.sources.folder import LocalSource
from dante.store.shards import all_windows
from dante.strain.files import Selection
from dante.strain.ingest import ingest
from dante.strain.plan import make_plan
from dante.strain.spans import Span

SHAPES = [name for name in ALL_SHAPES if name not in ("WallOfLines", "WindowComb")]
GOOD_SECONDS = 12
"""The first seconds hold no gate and no lock loss, so that there is something to publish."""


def log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def lock_loss(random, samples, times):
    rise, start = random.uniform(0.05, 4), times[-1] - log_uniform(random, 0.2, 8)
    samples *= log_uniform(random, 10, 1e10) ** np.clip((times - start) / rise, 0, 1)


def overflow(random, samples, times):
    start = random.uniform(GOOD_SECONDS, times[-1])
    inside = (times >= start) & (times < start + log_uniform(random, 1e-3, 2))
    samples[inside] += log_uniform(random, 1e-20, 1e-8) * random.choice([-1, 1], inside.sum())


def gate(random, samples, times):
    middle, half = random.uniform(GOOD_SECONDS + 2, times[-1]), random.uniform(0.05, 1.5)
    outside = np.clip((np.abs(times - middle) - half) / random.choice([1e-6, 0.25]), 0, 1)
    samples *= np.maximum(np.sin(np.pi / 2 * outside) ** 2, random.choice([0, 1e-9]))
    samples[outside == 0] *= random.choice([1, 1, np.nan])


def line(random, samples, times):
    start, end = np.sort(random.uniform(-times[-1], 2 * times[-1], 2))
    on = np.clip(np.minimum(times - start, end - times) / log_uniform(random, 1e-3, 3), 0, 1)
    hertz = log_uniform(random, 12, 450) + random.choice([0, 0.1]) * times / 2
    samples += log_uniform(random, 1e-23, 1e-19) * on * np.sin(2 * np.pi * hertz * times)


def filtered(random, samples, times):
    hertz = np.fft.rfftfreq(len(samples), times[1])
    low, high = random.choice([0, 15, 20, 30]), random.choice([200, 400, 900, 3000])
    samples[:] = np.fft.irfft(
        np.fft.rfft(samples) * ((hertz >= low) & (hertz < high)), len(samples)
    )


def draw_stretch(seed):
    """Give a stretch, and the names of what is wrong with it."""
    random = np.random.default_rng([11, seed])
    rate = int(random.choice([1024, 2048, 4096], p=[0.4, 0.2, 0.4]))
    start = T0 + random.integers(256) + random.choice([0, 1]) * random.integers(rate) / rate
    span = Span(start, start + log_uniform(random, 24, 72))
    noise = random.choice([Noise, restless_noise])(seed)
    stretch = noise.strain(span, rate)
    near = [span.start + 2, span.end - 2, *(cell.end for cell in span.cells(32))]
    glitches = [
        Glitch(shape, time, log_uniform(random, 6, 1e5), ALL_SHAPES[shape](random))
        for shape in random.choice(SHAPES, random.integers(4))
        for time in [
            random.choice([random.uniform(*span), random.normal(random.choice(near), 0.5)])
        ]
    ]
    if random.random() < 0.2:
        glitches.append(draw_storm(span, random))
    stretch = inject(stretch, glitches, noise)
    chances = {filtered: 0.15, line: 0.3, lock_loss: 0.5, overflow: 0.2, gate: 0.3}
    faults = [fault for fault, chance in chances.items() if random.random() < chance]
    for fault in faults:
        fault(random, stretch.samples, np.arange(len(stretch.samples)) / rate)
    return stretch, [*(fault.__name__ for fault in faults), *(glitch.shape for glitch in glitches)]


def scan_and_check(scanner, seed, folder, described=False):
    """Scan the seed's stretch from a file, and raise DanteError if it could not be published."""
    stretch, _ = draw_stretch(seed)
    write_series(folder / f"H1-{seed}.h5", stretch)
    source = LocalSource(folder / f"H1-{seed}.h5")
    plan = make_plan(source, Selection(), DEFAULT.scan)
    (shard,) = plan.shards
    found = scanner.scan(ingest(source, shard, DEFAULT.scan), described=described)
    windows = all_windows(plan, [window_table("H1", found.windows)])
    events = event_table([event for _, event in join_parts(found.events)])
    check_scan(windows, events, line_table({"H1": found.lines}), plan.files)
    if described:
        lengths = np.linalg.norm(found.descriptions["descriptors"].astype(float), axis=1)
        assert np.allclose(lengths, np.ones(len(found.events)), atol=0.01)
    require_enough_good_time(windows, plan.files)
    return events


def main(first, last):
    scanner = make_scanner("H1", DEFAULT, Encoder(torch.device("cpu")), shipped_reference(DEFAULT))
    events = refused = 0
    for seed in range(first, last):
        with tempfile.TemporaryDirectory() as folder:
            try:
                events += len(scan_and_check(scanner, seed, Path(folder), described=seed % 10 == 0))
            except DanteError as error:
                refused += 1
                print(seed, draw_stretch(seed)[1], error, flush=True)
    print(f"{last - first} stretches, {events} events, {refused} refused")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
