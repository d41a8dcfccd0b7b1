"""What the release format fixes, as one release has it."""

import json
import re

import h5py
import numpy as np
import polars as pl
import zarr

PLACEHOLDERS = {
    r"^report/(?!index\.html$).*": "report/...",
    r"^(arrays\.zarr/\w+/c)/.*": r"\1/...",
    r"\b[A-Z]\d\b": "<ifo>",
    r"F\d{3,}": "<family>",
    r"OMICRON-\d+-\d+": "OMICRON-<start>-<duration>",
}
FREE = ("profile", "packages", "by_rate_and_seconds", "columns", "schema", "dialect")
"""Objects whose keys are not fixed, or are fixed as the tables' columns."""


def layout(release):
    folder = release.path
    arrays = dict(zarr.open_group(folder / "arrays.zarr", mode="r").arrays())
    arrays |= {f"index/{path.name}": np.load(path) for path in folder.glob("index/*/*.npy")}
    with h5py.File(min(folder.glob("triggers/*.h5"))) as file:
        triggers = file["triggers"].dtype
    records = {path.name: json.loads(path.read_bytes()) for path in folder.glob("*.json")}
    return {
        "format_version": records["datapackage.json"]["format_version"],
        "files": sorted({_pattern(p.relative_to(folder).as_posix()) for p in _files(folder)}),
        "tables": dict(sorted(_tables(folder, records["datapackage.json"]))),
        "arrays": {name: f"{a.dtype}, rank {a.ndim}" for name, a in sorted(arrays.items())},
        "triggers": {name: str(triggers[name]) for name in triggers.names},
        "records": {name: keys(record) for name, record in sorted(records.items())},
    }


def keys(record):
    """The path of each key, such as `inputs[].name`."""
    return sorted({_pattern(path.removeprefix(".")) for path in _paths(record)})


def _paths(value):
    if isinstance(value, list):
        yield from (f"[]{path}" for item in value for path in _paths(item))
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f".{key}"
            if key not in FREE:
                yield from (f".{key}{path}" for path in _paths(item))


def _tables(folder, descriptor):
    """Each column's type in the file, and its type and unit in the descriptor."""
    for resource in descriptor["resources"]:
        if resource["path"].endswith(".parquet"):
            stored = pl.read_parquet_schema(folder / resource["path"])
            declared = {column["name"]: column for column in resource["columns"]}
            columns = [
                f"{name}: {kind}, {declared[name]['type']}, {declared[name].get('unit', 'no unit')}"
                for name, kind in stored.items()
            ]
            yield resource["path"].removesuffix(".parquet"), columns


def _files(folder):
    return (path for path in folder.rglob("*") if path.is_file())


def _pattern(name):
    for pattern, placeholder in PLACEHOLDERS.items():
        name = re.sub(pattern, placeholder, name)
    return name
