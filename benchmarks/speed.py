"""Time the scan beside the papers' recipe, on gzipped 4,096 s files in GWOSC's format."""

import argparse
import os
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
import recipe
from simulated import START, write_source

from dante.method import gaussian_reference, make_scanner
from dante.profile import NAMED
from dante.simulate.glitches import draw_glitches
from dante.simulate.noise import restless_noise
from dante.simulate.waveforms import SHAPES
from dante.sources.folder import LocalSource
from dante.strain.files import Selection
from dante.strain.ingest import read_ahead
from dante.strain.plan import SHARD_SECONDS, make_plan
from dante.strain.spans import Span

CORES = len(os.sched_getaffinity(0))


class Timing(NamedTuple):
    rate: float
    """The speed is in windows a second."""
    gigabytes: float
    """This is the peak memory of the process."""
    shares: dict[str, float]


def time_scan(folder: Path, span: Span, name: str, device: str) -> Timing:
    """Time the way from files to described events, and then the first shard again by stage."""
    from stages import timed_stages

    from dante.detect.encoder import Encoder, choose_device

    profile, encoder = NAMED[name], Encoder(choose_device(device))
    scanner = make_scanner("H1", profile, encoder, gaussian_reference(profile, lambda: encoder))

    def scan(span: Span) -> int:
        source = LocalSource(folder)
        plan = make_plan(source, Selection(span=span), profile.scan)
        found = (scanner.scan(strain) for _, strain in read_ahead(source, plan, profile.scan))
        return sum(not window.reason for shard in found for window in shard.windows)

    scan(Span(span.start, span.start + profile.scan.window))  # torch plans and caches at first use
    began = time.perf_counter()
    rate = scan(span) / (time.perf_counter() - began)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    with timed_stages(encoder.device) as seconds:
        if name == "default":
            scan(span.split(SHARD_SECONDS)[0])
    return Timing(rate, gigabytes, {stage: s / seconds.total() for stage, s in seconds.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--files", type=int, default=max(2 * CORES - 1, 3))
    parser.add_argument("--recipe-windows", type=int, default=8 * CORES)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    span = Span(START, START + options.files * SHARD_SECONDS)
    times = np.arange(span.start + 30, span.end, 60)
    glitches = draw_glitches(times, list(SHAPES), (30, 100), options.seed)
    # On a CPU the full encoder takes a second a window.
    short = Span(0, 32 * options.recipe_windows).shifted(START + 256)
    timings = {}
    with tempfile.TemporaryDirectory() as scratch:
        quiet = write_source(Path(scratch, "quiet"), restless_noise(options.seed), span)
        busy = write_source(Path(scratch, "busy"), restless_noise(options.seed), span, glitches)
        for title, *work in (
            ("default, quiet noise", quiet, span, "default"),
            ("default, an event a minute", busy, span, "default"),
            ("paper", quiet, short if options.device == "cpu" else span, "paper"),
        ):
            with ProcessPoolExecutor(1, get_context("spawn")) as alone:  # for its own peak memory
                timings[title] = alone.submit(time_scan, *work, options.device).result()
        starts = [START + 32.0 * (1 + number % 126) for number in range(options.recipe_windows)]
        yardstick = recipe.windows_per_second(min(quiet.iterdir()), starts, options.device)

    print(f"{'the recipe':28}{yardstick:8.2f} windows/s")
    for title, (rate, gigabytes, shares) in timings.items():
        print(f"{title:28}{rate:8.2f} windows/s {rate / yardstick:6.1f} x {gigabytes:6.2f} GB")
        for stage, share in shares.items():
            print(f"    {stage:24}{share:8.0%}")


if __name__ == "__main__":
    main()
