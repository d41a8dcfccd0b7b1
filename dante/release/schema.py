"""Define the columns of a release's tables, and make its Frictionless descriptor from them."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

FORMAT_VERSION = 2

POLARS_TYPES = {
    "string": pl.String,
    "number": pl.Float64,
    "integer": pl.Int64,
    "boolean": pl.Boolean,
}
DESCRIPTOR = "datapackage.json"
GWOSC = {"title": "Gravitational Wave Open Science Center", "path": "https://gwosc.org"}
CREDIT = (
    "Strain from the Gravitational Wave Open Science Center is the work of the LIGO, Virgo and "
    "KAGRA collaborations. If this catalogue was made from it, acknowledge it as "
    "https://gwosc.org/acknowledgement/ asks."
)


class Column(NamedTuple):
    name: str
    type: str
    """This is the type's name in Table Schema."""
    description: str
    unit: str | None = None


IFO = Column("ifo", "string", "Detector, such as H1")
FAMILY_ID = Column("family_id", "string", "Family; empty for an event in none")
LABEL = Column("label", "string", "Gravity Spy class; empty where none is known")

TABLES = {
    "windows": (
        IFO,
        Column("start", "number", "GPS start", "s"),
        Column("end", "number", "GPS end, not included", "s"),
        Column("status", "string", "analysed or skipped"),
        Column("reason", "string", "Why the time was skipped"),
        Column("score", "number", "Top-k score, in deviations of quiet noise"),
        Column("threshold", "number", "For this window's length and band"),
        Column("p_value", "number", "Chance that a quiet window scores as high"),
        Column("whitened_rms", "number", "RMS of the quietest whitened seconds; near 1"),
        Column("reference_p_value", "number", "The p-value against the reference's index"),
        Column("fstart", "number", "Lowest frequency that was analysed", "Hz"),
        Column("fend", "number", "Highest frequency that was analysed", "Hz"),
    ),
    "events": (
        Column("event_id", "string", "Detector and peak time"),
        IFO,
        Column("time", "number", "GPS time of the loudest Q tile", "s"),
        Column("tstart", "number", "GPS start", "s"),
        Column("tend", "number", "GPS end", "s"),
        Column("frequency", "number", "Frequency of the loudest tile", "Hz"),
        Column("fstart", "number", "Lowest frequency", "Hz"),
        Column("fend", "number", "Highest frequency", "Hz"),
        Column("q", "number", "Q of the loudest tile"),
        Column("snr", "number", "SNR of the loudest tile, as Omicron defines it"),
        Column("score", "number", "The window's score with its other events left out"),
        Column("p_value", "number", "Chance that a quiet window scores as high"),
        FAMILY_ID,
        Column("novelty_p", "number", "Against the reference release; empty without one"),
        Column("coincidence", "string", "local, coincident or unverifiable"),
        Column("known_gw", "string", "Name of the catalogued merger at this time"),
        LABEL,
        Column("native_score", "number", "A candidate's score against the native index"),
        Column("verdict", "string", "robust, ambiguous or background, by that score"),
        Column("nearest_class", "string", "Class of the labelled centroid nearest to a candidate"),
        Column("class_cosine", "number", "Cosine of its descriptor to that centroid"),
        Column("known_class", "boolean", "Whether that cosine makes it one of the class"),
        Column("episode_id", "string", "Shared by a train of like events; empty for a lone one"),
    ),
    "lines": (
        IFO,
        Column("tstart", "number", "GPS time at which the line was first seen", "s"),
        Column("tend", "number", "GPS time at which it was last seen", "s"),
        Column("frequency", "number", "Its mean frequency over that time", "Hz"),
        Column("fstart", "number", "Its lowest frequency", "Hz"),
        Column("fend", "number", "Its highest frequency", "Hz"),
        Column("amplitude", "number", "Its amplitude in strain"),
    ),
    "families": (
        FAMILY_ID._replace(description="Family"),
        Column("status", "string", "new, known, baseline or noise"),
        Column("size", "integer", "Events"),
        Column("first_release", "string", "Dataset and version in which it first appeared"),
        Column("rate_per_hour", "number", "Events per analysed hour of all detectors", "1/h"),
        Column("frequency", "number", "Median peak frequency", "Hz"),
        Column("duration", "number", "Median duration", "s"),
        Column("snr", "number", "Median SNR"),
        Column("cohesion", "number", "Mean cosine of the members to their mean descriptor"),
        Column(
            "stability", "number", "Mean Jaccard overlap with its match in resampled clusterings"
        ),
        Column("name", "string", "The name that a scientist gave it"),
        LABEL,
        Column("label_purity", "number", "Share of the labelled members that bear the label"),
        Column("exemplars", "string", "Ids of the most typical events, separated by spaces"),
    ),
    "rates": (
        FAMILY_ID._replace(description="Family"),
        IFO,
        Column("events", "integer", "Members in this detector"),
        Column("rate_per_hour", "number", "Per analysed hour of this detector", "1/h"),
        Column("rate_low", "number", "Lower end of a 95% interval that allows for bursts", "1/h"),
        Column("rate_high", "number", "Upper end", "1/h"),
    ),
    "changes": (
        FAMILY_ID._replace(description="Family"),
        Column("change", "string", "appeared, vanished, merged, rose or fell"),
        IFO._replace(description="Detector in which the rate rose or fell"),
        Column("merged_into", "string", "The family that its events now belong to"),
        Column("min_snr", "number", "The SNR above which both releases' events were counted"),
        Column("rate_before", "number", "In the reference", "1/h"),
        Column("rate_after", "number", "In this release", "1/h"),
        Column("ratio_low", "number", "Lower end of an interval for after / before"),
        Column("ratio_high", "number", "Upper end; empty if there is none"),
    ),
    "spectrum_changes": (
        IFO,
        Column("kind", "string", "line or band"),
        Column("fstart", "number", "Lowest frequency", "Hz"),
        Column("fend", "number", "Highest frequency", "Hz"),
        Column("ratio", "number", "Amplitude spectrum here over the reference's"),
        Column("start", "number", "GPS start of the first shard that shows it", "s"),
        Column("end", "number", "GPS end of the last", "s"),
        Column("hours", "number", "Length of the shards that show it", "h"),
    ),
    "taxonomy": (
        Column("event_id", "string", "Event; the table is filled by the first paper's method only"),
        Column("stretch", "number", "GPS start of its detector's observing stretch", "s"),
        Column("cluster", "integer", "Its component of that stretch's mixture"),
        Column("stability", "number", "Mean adjusted Rand index of the stretch's bootstraps"),
        Column("resolved_by", "string", "For an unverifiable event, the local one that is like it"),
    ),
    "sensitivity": (
        IFO,
        Column("shape", "string", "Simulated waveform, added to the detector's quiet strain"),
        Column("snr", "number", "Its optimal SNR"),
        Column("injected", "integer", "Injections"),
        Column("found", "integer", "Those in a window that passed the threshold"),
        Column("recall", "number", "Their share"),
        Column("recall_low", "number", "Lower end of its 95% Wilson interval"),
        Column("recall_high", "number", "Upper end"),
    ),
    "shards": (
        IFO,
        Column("start", "number", "GPS start", "s"),
        Column("end", "number", "GPS end, not included", "s"),
        Column("key", "string", "Hash of all that the shard's result depends on"),
        Column("device", "string", "Where it was scanned: cpu or cuda"),
    ),
}

ADDED_IN_FORMAT_2 = {"windows": ("fstart", "fend"), "events": ("episode_id",)}
"""Format 1 lacks these columns, which are read as empty. It has no `lines` either."""


def polars_schema(table: str) -> pl.Schema:
    return pl.Schema({column.name: POLARS_TYPES[column.type] for column in TABLES[table]})


def conform(frame: pl.DataFrame, table: str) -> pl.DataFrame:
    """Give `frame` exactly the table's columns and types. Columns that it lacks are empty."""
    schema = polars_schema(table)
    return (
        pl.concat([schema.to_frame(), frame], how="diagonal_relaxed")
        .select(schema.names())
        .cast(schema)
    )


def datapackage(
    folder: Path, hashes: Mapping[str, str], dataset: str, version: str, created: str
) -> dict[str, Any]:
    """Describe the files in `folder`, given their SHA-256 by name."""
    return {
        "name": f"dante-{_slug(dataset)}",
        "title": f"DANTE catalogue of noise transients: {dataset}",
        "description": CREDIT,
        "version": version,
        "created": created,
        "format_version": FORMAT_VERSION,
        "licenses": [{"name": "CC-BY-4.0", "path": "https://creativecommons.org/licenses/by/4.0/"}],
        "sources": [GWOSC],
        "resources": [_resource(folder, name, digest) for name, digest in hashes.items()],
    }


def _resource(folder: Path, name: str, digest: str) -> dict[str, Any]:
    path = folder / name
    resource: dict[str, Any] = {
        "name": _slug(name),
        "path": name,
        "type": "file",
        "bytes": path.stat().st_size,
        "hash": f"sha256:{digest}",
    }
    if name == path.name and path.stem in TABLES and path.suffix in (".csv", ".parquet"):
        fields = [{k: v for k, v in c._asdict().items() if v} for c in TABLES[path.stem]]
        if path.suffix == ".csv":
            dialect = {"csv": {"delimiter": ","}, "headerRows": [1]}
            resource |= {"type": "table", "encoding": "utf-8", "dialect": dialect}
            resource["schema"] = {"fields": fields}
        else:
            # As a table, Frictionless would need a Parquet plug-in, and would not check the hash.
            resource["columns"] = fields
    return resource


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9._-]", "-", text.lower())
