"""How often real waves, and unrelated glitches at one time, come out as coincident.

python benchmarks/coincidence.py FOLDER SEED
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import hilbert

from dante import open_release
from dante.annotate.coincidence import LONGEST_SLIDE, SLIDE_SHARE, coincidence
from dante.annotate.correlation import FREQUENCIES, Clip, Pair, share_band
from dante.annotate.observing import read_observing
from dante.annotate.sites import light_travel_time
from dante.events.event import Event
from dante.simulate.files import write_gwosc_file
from dante.simulate.glitches import Glitch, draw_glitches, simulate
from dante.simulate.noise import Noise
from dante.simulate.waveforms import SHAPES
from dante.strain.spans import Span

START, WAVES, SPACING = 1_300_000_768, 96, 12
TRAVEL = light_travel_time("H1", "L1")


def inject(folder: Path, seed: int) -> list[Glitch]:
    """Write the same waves into H1 and L1, but for a delay, phase, scale and noise curve."""
    random = np.random.default_rng(seed)
    waves = draw_glitches(START + SPACING * np.arange(1, WAVES + 1), list(SHAPES), (9, 60), seed)
    echoes = [
        Glitch(
            wave.shape,
            wave.time + random.uniform(-TRAVEL, TRAVEL),
            wave.snr * random.uniform(0.75, 1.33),
            np.real(hilbert(wave.waveform) * np.exp(2j * np.pi * random.random())),
        )
        for wave in waves
    ]
    folder.mkdir(parents=True, exist_ok=True)
    span = Span(START, START + SPACING * (WAVES + 1))
    for number, (ifo, glitches) in enumerate({"H1": waves, "L1": echoes}.items()):
        strain = simulate(Noise(10 * seed + 3 * number, drift=0.3), span, glitches)
        write_gwosc_file(folder, ifo, strain)
    return waves


def main(folder: Path, seed: int) -> None:
    waves = inject(folder / "strain", seed)
    if not (folder / "releases/strain").exists():
        command = Path(sys.executable).with_name("dante")
        subprocess.run([command, "run", folder / "strain", "--store", folder], check=True)
    release = open_release(folder / "releases/strain")
    wave = ((pl.col("time") - START) / SPACING).round().cast(int) - 1
    events = release.events.with_columns(coincidence(release), wave=wave).with_row_index("row")
    events = events.filter(pl.col("wave").is_between(0, WAVES - 1)).sort("snr")
    events = events.unique(["ifo", "wave"], keep="last")
    pairs = events.filter(ifo="H1").join(events.filter(ifo="L1"), on="wave")
    close = pairs.filter((pl.col("time") - pl.col("time_right")).abs() < 0.5)
    print(f"{WAVES} waves; found in both: {len(pairs)}; with peaks within 0.5 s: {len(close)}")
    print("  found in both:", dict(pairs["coincidence"].value_counts().rows()))
    print("  peaks within 0.5 s:", dict(close["coincidence"].value_counts().rows()))
    print("  all their events:", dict(events["coincidence"].value_counts().rows()))

    observing, white = read_observing(release), np.asarray(release.array("clips")[:], float)
    clips: dict[str, list[tuple[int, Clip]]] = {"H1": [], "L1": []}
    whole = [Event(*row) for row in events.select(Event.__slots__).iter_rows()]
    for event, row, number in zip(whole, events["row"], events["wave"], strict=True):
        asd = observing[event.ifo].asd(event.time, FREQUENCIES)
        clips[event.ifo].append((number, Clip(event, white[row], asd)))
    trials = [
        (waves[number].shape, waves[other].shape, coincident_together(first, second))
        for number, first in clips["H1"]
        for other, second in clips["L1"]
        if number != other
    ]
    table = pl.DataFrame(trials, ["H1", "L1", "coincident"], orient="row")
    shape = pl.when(pl.col("H1") == pl.col("L1")).then("H1").otherwise(pl.lit("two shapes"))
    print("Unrelated glitches that peak together:")
    counts = table.group_by(shape).agg(pl.sum("coincident"), pl.len()).sort("H1")
    for name, coincident, pairs_tried in counts.rows():
        print(f"  {name}: {coincident} of {pairs_tried} coincident")


def coincident_together(first: Clip, second: Clip) -> bool:
    """Say whether two clips would be coincident at one time, with no other glitch to slide."""
    event, shift = second.event, first.event.time - second.event.time
    moved = replace(
        event, time=first.event.time, tstart=event.tstart + shift, tend=event.tend + shift
    )
    pair = Pair(first, replace(second, event=moved), TRAVEL)
    return bool(
        share_band(first.event, moved)
        and pair.is_one_wave()
        and pair.seconds_as_high(pair.observed) <= SLIDE_SHARE * 2 * LONGEST_SLIDE
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
