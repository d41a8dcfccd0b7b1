"""Calibrate on a day of restless noise with a glitch a minute, and test that on fresh noise."""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import binomtest
from simulated import START, dante_run, write_source

import dante
from dante.simulate.glitches import draw_glitches
from dante.simulate.noise import restless_noise
from dante.simulate.waveforms import SHAPES
from dante.strain.spans import Span


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder for 4 GB of strain and the store")
    parser.add_argument("--seed", type=int, default=900)
    options = parser.parse_args()
    scratch, seed = options.scratch, options.seed

    day = Span(START, START + 24 * 3600)
    times = np.random.default_rng(seed).uniform(*day, 24 * 60)
    glitches = draw_glitches(times, list(SHAPES), (8, 300), seed)
    source = write_source(scratch / "day", restless_noise(seed), day, glitches)
    release = dante.open_release(dante_run(source, scratch / "store"))
    stated = release.thresholds["H1"]

    later = Span(day.end, day.end + 12 * 3600)
    fresh = write_source(scratch / "fresh", restless_noise(seed + 1), later)
    windows = dante.scan(fresh, release=release).windows.filter(status="analysed")
    alarms = binomtest((windows["score"] > windows["threshold"]).sum(), len(windows))

    for name in ("background", "index_windows", "background_windows", "held_out_windows"):
        print(f"{name}: {stated[name]}")
    print(f"threshold: {stated['threshold']:.2f}, interval {np.round(stated['interval'], 2)}")
    quantile = windows["score"].quantile(1 - stated["false_alarm_rate"])
    print(f"the same quantile of fresh noise without glitches: {quantile:.2f}")
    print(f"held-out alarms: {stated['held_out_rate']:.2%}")
    low, high = alarms.proportion_ci()
    print(
        f"fresh alarms: {alarms.k} of {alarms.n}, {alarms.statistic:.2%} ({low:.2%} to {high:.2%})"
    )


if __name__ == "__main__":
    main()
