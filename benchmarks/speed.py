"""Time the scan beside the papers' recipe, on gzipped 4,096 s files in GWOSC's format."""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import recipe
from simulated import START, write_source

from dante.profile import DEFAULT
from dante.simulate.glitches import draw_glitches
from dante.simulate.noise import restless_noise
from dante.simulate.waveforms import SHAPES
from dante.strain.files import Selection
from dante.strain.folder import LocalSource
from dante.strain.ingest import read_ahead
from dante.strain.plan import SHARD_SECONDS, make_plan
from dante.strain.spans import Span


def scan_rate(folder: Path, device: str) -> float:
    """Windows a second, from unhashed files to scores and described events."""
    from dante.detect.encoder import Encoder, choose_device
    from dante.detect.gaussian import gaussian_reference
    from dante.scanner import Scanner

    encoder = Encoder(choose_device(device))
    scanner = Scanner("H1", DEFAULT, encoder, gaussian_reference(DEFAULT, lambda: encoder))
    began = time.perf_counter()
    source = LocalSource(folder)
    plan = make_plan(source, Selection(), DEFAULT.scan)
    scanned = [scanner.scan(strain).windows for _, strain in read_ahead(source, plan, DEFAULT.scan)]
    windows = sum(not window.reason for shard in scanned for window in shard)
    return windows / (time.perf_counter() - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--files", type=int, default=2)
    parser.add_argument("--recipe-windows", type=int, default=8 * len(os.sched_getaffinity(0)))
    options = parser.parse_args()

    span = Span(START, START + options.files * SHARD_SECONDS)
    glitches = draw_glitches(np.arange(span.start + 30, span.end, 60), list(SHAPES), (30, 100), 1)
    with tempfile.TemporaryDirectory() as scratch:
        quiet = write_source(Path(scratch, "quiet"), restless_noise(1), span)
        busy = write_source(Path(scratch, "busy"), restless_noise(1), span, glitches)
        rates = {
            "scan of quiet noise": scan_rate(quiet, options.device),
            "scan with an event a minute": scan_rate(busy, options.device),
        }
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        starts = [START + 32.0 * (1 + number % 126) for number in range(options.recipe_windows)]
        yardstick = recipe.windows_per_second(min(quiet.iterdir()), starts, options.device)

    for name, rate in {"papers' recipe": yardstick, **rates}.items():
        print(f"{name:30}{rate:8.2f} windows/s {rate / yardstick:6.1f} x")
    print(f"peak memory of the scans: {peak:.2f} GB")


if __name__ == "__main__":
    main()
