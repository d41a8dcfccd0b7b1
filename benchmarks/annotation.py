"""Processor time of coincidence, mergers, labels, spectrum changes and exports, at full size.

python benchmarks/annotation.py FOLDER
"""

import os
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import zarr

from dante.annotate.coincidence import coincidence
from dante.annotate.labels import apply_labels
from dante.annotate.mergers import known_gw
from dante.annotate.spectrum_changes import spectrum_changes
from dante.release.arrays import ARRAYS, open_array, write_array
from dante.release.exports import write_exports
from dante.release.read import Release
from dante.release.schema import conform
from dante.sources.mergers import shipped_mergers

START, EVENTS, SHARDS, FAMILIES = 1_368_195_072, 1_000_000, 8000, 40


def write_catalogue(folder: Path) -> Release:
    """Write a catalogue of random events in H1 and L1, with clips of noise."""
    random = np.random.default_rng(0)
    starts = START + 4096.0 * np.tile(np.arange(SHARDS // 2), 2)
    ifos = np.repeat(["H1", "L1"], SHARDS // 2)
    shards = pl.DataFrame({"ifo": ifos, "start": starts, "end": starts + 4096})
    windows = shards.with_columns(end=pl.col("end") - 32, status=pl.lit("analysed"))
    times = np.repeat(starts, EVENTS // SHARDS) + random.uniform(1, 4000, EVENTS)
    frequency = np.exp(random.uniform(np.log(15), np.log(500), EVENTS))
    events = pl.DataFrame(
        {
            "ifo": np.repeat(ifos, EVENTS // SHARDS),
            "time": times,
            "tstart": times - 0.2,
            "tend": times + 0.2,
            "frequency": frequency,
            "fstart": frequency / 2,
            "fend": frequency * 2,
            "q": np.full(EVENTS, 5.7),
            "snr": 6 / random.uniform(0.01, 1, EVENTS),
            "family_id": random.integers(FAMILIES, size=EVENTS).astype(str),
        }
    ).sort("ifo", "time")
    row = pl.int_range(EVENTS)
    events = events.with_columns(episode_id=pl.when(row % 10 < 3).then(row // 10).cast(pl.String))
    families = events.select(pl.col("family_id").unique())
    tables = {"shards": shards, "windows": windows, "events": events, "families": families}
    for name, table in tables.items():
        conform(table, name).write_parquet(folder / f"{name}.parquet")
    spectra = 1e-23 * np.exp(0.015 * random.standard_normal((SHARDS, 4097), np.float32))
    write_array(folder, "spectra", [spectra])

    # One chunk, linked many times, costs as much to read as 8 GB of clips.
    write_array(folder, "clips", [random.standard_normal((512, 4096)).astype(np.float16)])
    rows, chunks = open_array(folder, "clips").chunks[0], folder / ARRAYS / "clips"
    for number in range(1, EVENTS // rows + 1):
        (chunks / f"c/{number}").mkdir()
        os.link(chunks / "c/0/0", chunks / f"c/{number}/0")
    zarr.open_array(chunks, mode="r+").resize((EVENTS, 4096))
    return Release(folder)


def main(folder: Path) -> None:
    folder.mkdir()
    catalogue = write_catalogue(folder)
    events, families = catalogue.events, catalogue.families
    labels = events.select("ifo", "time", label="family_id").gather_every(2)
    steps: dict[str, Callable[[], object]] = {
        "coincidence": lambda: coincidence(catalogue),
        "mergers": lambda: known_gw(events, shipped_mergers()),
        "labels": lambda: apply_labels(events, families, labels, None, catalogue, catalogue),
        "spectrum changes": lambda: spectrum_changes(catalogue, catalogue),
        "exports": lambda: write_exports(folder, events, families, catalogue.windows),
    }
    for name, step in steps.items():
        before = time.process_time()
        step()
        print(f"{name}: {time.process_time() - before:.1f} s", flush=True)
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
