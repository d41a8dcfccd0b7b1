"""A made-up release of any size, published by the real code, with every optional part filled."""

from dataclasses import asdict

import numpy as np
import polars as pl
import zarr
from helpers import T0

from dante.detect.calibration import Threshold
from dante.profile import DEFAULT
from dante.release.arrays import ARRAYS, write_array
from dante.release.checksums import seal
from dante.release.exports import write_exports
from dante.release.provenance import threshold_record
from dante.release.publish import write_record
from dante.release.read import THRESHOLDS, open_release
from dante.release.schema import TABLES, conform
from dante.report.site import write_report
from dante.store.releases import publish
from dante.store.store import Store

MARKUP = "<script>document.title='run'</script><img src=x.png>&amp;\"'"
"""Given as a label, a family's name and a file's name."""
IFOS = ("H1", "L1")
REFERENCE = {"name": "O3b/2026.01.01.1", "path": "O3b/2026.01.01.1", "sha256": "0" * 64}
THRESHOLD = Threshold(
    "H1", "native", "", "", 4096, 3.6, [3.3, 3.8], {}, 0.01, 300, 2500, 2500, 0.011, [0.007, 0.016]
)
SPACING = 10 * 86_400
"""Seconds from the start of one stretch to the next."""


def fake_release(
    folder,
    *,
    events,
    families,
    compared=True,
    stretches=30,
    cells=4,
    length=96,
    patches=16,
    settings=None,
    report=write_report,
):
    """Each detector has `stretches` of `cells` windows. L1's first window is skipped.

    Event n is in family `n % (families + 1)`, of which the last means none. If `compared` with a
    reference, F000 is new, the last family is noise, and only L1's noise has changed.
    """
    rng = np.random.default_rng(0)
    catalogue = folder / "catalogue"
    catalogue.mkdir(parents=True)
    windows = _windows(stretches, cells, compared, rng)
    table = _events(windows, events, families, compared, rng)
    tables = {
        "windows": windows,
        "events": table,
        "families": _families(table, families, compared),
        "shards": pl.DataFrame({"ifo": IFOS}),
        **(_comparisons() if compared else {}),
        "taxonomy": table.select("event_id").with_columns(stretch=T0, cluster=0, stability=1),
    }
    tables = {name: conform(tables.get(name, pl.DataFrame()), name) for name in TABLES}
    for name, frame in tables.items():
        frame.write_parquet(catalogue / f"{name}.parquet")
    write_array(catalogue, "descriptors", _descriptors(events, families, length, rng))
    _write_pictures(catalogue, events, patches, rng)
    hertz = np.arange(1, 4098) / 2
    asd = 4e-24 * np.sqrt(1 + (40 / hertz) ** 8 + (hertz / 400) ** 2)
    write_array(catalogue, "spectra", [np.float32([asd, 1.3 * asd])])
    thresholds = {ifo: threshold_record(THRESHOLD, windows.filter(ifo=ifo)) for ifo in IFOS}
    write_record(thresholds, catalogue / THRESHOLDS)
    if compared:
        write_exports(catalogue, tables["events"], tables["families"][:1], windows)
    seal(catalogue)
    provenance = {**_provenance(compared), "profile": settings or asdict(DEFAULT)}
    return open_release(publish(Store(folder / "store"), catalogue, provenance, report))


def _provenance(compared):
    names = ("fingerprint", "profile_hash", "scan_hash", "code_hash")
    return {
        **dict.fromkeys(names, "0" * 64),
        "dataset": "O4a",
        "restricted": False,
        "weights": {"repository": "none", "sha256": "0" * 64},
        "method_version": 1,
        "packages": {},
        "devices": ["cpu"],
        "reference": REFERENCE if compared else None,
        "novelty_p_floor": 0.05 if compared else None,
        "inputs": [{"name": MARKUP, "checksum": "md5:0", "span": [T0, T0 + 128]}],
    }


def _windows(stretches, cells, compared, rng):
    firsts = float(T0) + SPACING * np.arange(stretches)
    starts = (firsts[:, None] + 32 * np.arange(cells)).ravel()
    gaps = pl.DataFrame({"start": firsts[:-1] + 32 * cells, "end": firsts[1:]})
    parts = []
    for ifo in IFOS:
        old = np.where((np.arange(len(starts)) % 4 == 1) & (ifo == "L1"), 0.001, 0.5)
        scanned = pl.DataFrame({"start": starts, "end": starts + 32}).with_columns(
            status=pl.lit("analysed"),
            score=rng.normal(size=len(starts)).clip(max=3),
            threshold=3.6,
            p_value=0.5,
            whitened_rms=rng.normal(1, 0.02, len(starts)),
            reference_p_value=old if compared else None,
            fstart=10.0 if ifo == "H1" else 20.0,
            fend=1700.0,
        )
        own = [scanned, gaps.with_columns(status=pl.lit("skipped"), reason=pl.lit("no_data"))]
        if ifo == "L1":
            vetoed = {"start": T0, "end": T0 + 32, "status": "skipped", "reason": "cbc_cat1"}
            own = [pl.DataFrame([vetoed]), scanned[1:], own[1]]
        parts += [conform(part.with_columns(ifo=pl.lit(ifo)), "windows") for part in own]
    return pl.concat(parts).sort("ifo", "start")


def _events(windows, count, families, compared, rng):
    """Evenly spaced through the analysed windows."""
    analysed = windows.filter(status="analysed")
    cell, share = np.divmod((np.arange(count) + 0.5) * len(analysed) / max(count, 1), 1)
    homes, number = analysed[cell.astype(int)], np.arange(count) % (families + 1)
    time = homes["start"].to_numpy() + 32 * share
    frequency = 25 * 1.6 ** (number % 8) * rng.lognormal(0, 0.1, count)
    half = rng.lognormal(-1.5, 0.3, count)
    events = pl.DataFrame(
        {
            "event_id": pl.Series(
                [f"{i}-{t:.3f}" for i, t in zip(homes["ifo"], time, strict=True)], dtype=pl.String
            ),
            "ifo": homes["ifo"],
            "time": time,
            "tstart": time - half,
            "tend": time + half,
            "frequency": frequency,
            "fstart": frequency / 1.5,
            "fend": frequency * 1.5,
            "snr": 7 * (1 + rng.pareto(2, count)),
            "family_id": pl.Series(
                [f"F{n:03}" if n < families else None for n in number], dtype=pl.String
            ),
        }
    ).with_columns(q=8.0, score=20.0, p_value=4e-4, coincidence=pl.lit("local"))
    if not compared:
        return events
    row = pl.int_range(pl.len())
    return events.with_columns(
        novelty_p=rng.uniform(size=count),
        label=pl.when(row == 0).then(pl.lit(MARKUP)),
        episode_id=pl.when(row.is_in([2, 3])).then(pl.lit("H1-train")),
        known_gw=pl.when(row == 1).then(pl.lit("GW230529")),
        coincidence=pl.when(row == 1).then(pl.lit("coincident")).otherwise("coincidence"),
    )


def _families(events, count, compared):
    families = (
        events.drop_nulls("family_id")
        .group_by("family_id", maintain_order=True)
        .agg(
            pl.median("frequency", "snr"),
            size=pl.len(),
            rate_per_hour=pl.len() / 2,
            exemplars=pl.col("event_id").head(6).str.join(" "),
        )
        .with_columns(duration=0.5, cohesion=0.9, stability=0.8, status=pl.lit("baseline"))
    )
    if not compared:
        return families
    return families.with_columns(
        status=pl.Series(["new", *["known"] * (count - 2), "noise"]),
        name=pl.when(pl.col("family_id") == "F000").then(pl.lit(MARKUP)),
        label=pl.when(pl.col("family_id") == "F001").then(pl.lit("Blip")),
        label_purity=0.93,
    )


def _comparisons():
    rate = {"events": 7, "rate_per_hour": 6.5, "rate_low": 2.5, "rate_high": 14.0}
    rise = {"min_snr": 8.0, "rate_before": 1.5, "rate_after": 6.5, "ratio_low": 2.1}
    line = {"fstart": 59.5, "fend": 60.5, "ratio": 4.2, "start": T0, "end": T0 + 128, "hours": 3.0}
    recall = {"injected": 20, "found": 15, "recall": 0.75, "recall_low": 0.53, "recall_high": 0.89}
    changes = [
        {"family_id": "F000", "change": "appeared"},
        {"family_id": "F001", "change": "rose", "ifo": "L1", **rise},
        {"family_id": "GONE", "change": "vanished"},
        {"family_id": "JOINED", "change": "merged", "merged_into": "F001"},
    ]
    drift = {"tstart": T0 + 8, "tend": T0 + 108, "frequency": 410.3, "fstart": 409, "fend": 412}
    return {
        "lines": pl.DataFrame([{"ifo": "H1", **drift, "amplitude": 1e-21}]),
        "rates": pl.DataFrame([{"family_id": "F001", "ifo": ifo, **rate} for ifo in IFOS]),
        "changes": pl.DataFrame(changes),
        "sensitivity": pl.DataFrame([{"ifo": "H1", "shape": "Blip", "snr": 12, **recall}]),
        "spectrum_changes": pl.DataFrame([{"ifo": "L1", "kind": "line", **line}]),
    }


def _descriptors(count, families, length, rng):
    """Unit vectors about a centre for each family, whose spread falls off as a power law."""
    centres = rng.standard_normal((families + 1, length), np.float32) / np.float32(length**0.5)
    spread = np.float32(0.15 * np.arange(1, length + 1) ** -0.75)
    for first in range(0, max(count, 1), 10_000):
        numbers = np.arange(first, min(first + 10_000, count)) % (families + 1)
        vectors = centres[numbers] + spread * rng.standard_normal(
            (len(numbers), length), np.float32
        )
        yield (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float16)


def _write_pictures(folder, count, patches, rng):
    """Every view has a bright spot early and low. Chunks repeat, to make a large release fast."""
    frequency, time = np.mgrid[:112, :112]
    spot = 255 * np.exp(-((frequency - 28) ** 2 + (time - 28) ** 2) / 100)
    views = spot * rng.uniform(0.7, 1, (min(count, 200), 3, 1, 1))
    views += (rng.random(views.shape) < 0.02) * rng.uniform(0, 40, views.shape) * (views < 100)
    saliency = rng.random((min(count, 10_000), patches, patches)).astype(np.float16)
    saliency[:, -1] = np.nan
    clips = rng.standard_normal((min(count, 10_000), 256)).astype(np.float16)
    for name, rows in (("views", views.astype(np.uint8)), ("saliency", saliency), ("clips", clips)):
        write_array(folder, name, [rows])
        if count > len(rows):
            array = zarr.open_array(folder / ARRAYS / name, mode="r+")
            array.resize((count, *array.shape[1:]))
            chunks, inner = folder / ARRAYS / name / "c", "/0" * (array.ndim - 1)
            for number in range(1, array.nchunks):
                chunk = chunks / f"{number}{inner}"
                chunk.parent.mkdir(parents=True, exist_ok=True)
                chunk.write_bytes((chunks / f"0{inner}").read_bytes())
