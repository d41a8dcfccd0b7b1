"""Strain in HDF5, laid out as GWOSC or gwpy does it."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import h5py

from dante.strain import chunks, flags
from dante.strain.series import NoStrain, Series, Unusable, require_floats, strain_channel

FLAG_TABLES = {
    "quality/simple/DQmask": "quality/simple/DQShortnames",
    "quality/injections/Injmask": "quality/injections/InjShortnames",
}
LARGEST_CHUNK = 2**29
"""Bytes, once inflated: all of GWOSC's largest file."""
LARGEST_TABLE = 2**24
"""Bytes of flags or of text; GWOSC's flags have 16,384."""
FEWEST_SAMPLES = 1024
"""A shorter array without times is not taken for strain."""


@contextmanager
def open_hdf5(path: Path) -> Iterator[Series]:
    with chunks.open_file(path) as file:
        if link := file.visititems_links(_external):
            raise _outside(link)
        yield _gwosc(file) if "strain/Strain" in file else _gwpy(file)


def _gwosc(file: h5py.File) -> Series:
    strain = _strain(file["strain/Strain"])
    start, step = float(strain.attrs["Xstart"]), float(strain.attrs["Xspacing"])
    vetoes = [
        veto
        for mask, names in FLAG_TABLES.items()
        if mask in file
        for veto in flags.vetoes(_table(file[mask])[()], _table(file[names]).asstr()[()], start)
    ]
    detector = str(_table(file["meta/Detector"]).asstr()[()]) if "meta/Detector" in file else ""
    read_into = partial(chunks.read_into, strain)
    return Series(detector, start, step, len(strain), read_into, tuple(vetoes))


def _gwpy(file: h5py.File) -> Series:
    names: list[str] = []
    file.visit(names.append)
    candidates = [name for name in names if _may_be_strain(file[name])]
    if not candidates:
        raise NoStrain("holds no time series")
    timed = [name for name in candidates if {"x0", "dx"} <= set(file[name].attrs)]
    if not timed:
        raise Unusable(f"{candidates[0]} has no start and rate; save it as a gwpy TimeSeries")
    strain = _strain(file[strain_channel(timed)])
    labels = f"{strain.name} {strain.attrs.get('name', '')} {strain.attrs.get('channel', '')}"
    start, step = float(strain.attrs["x0"]), float(strain.attrs["dx"])
    return Series(labels, start, step, len(strain), partial(chunks.read_into, strain))


def _may_be_strain(item: h5py.HLObject) -> bool:
    if not isinstance(item, h5py.Dataset) or item.attrs.get("xunit") == "Hz":
        return False
    long_floats = item.ndim == 1 and item.dtype.kind == "f" and len(item) >= FEWEST_SAMPLES
    return long_floats or "x0" in item.attrs or "strain" in item.name.lower()


def _strain(dataset: h5py.Dataset) -> h5py.Dataset:
    require_floats(dataset.shape, dataset.dtype)
    return _contained(dataset, LARGEST_CHUNK)


def _table(dataset: h5py.Dataset) -> h5py.Dataset:
    if (size := math.prod(dataset.shape) * dataset.dtype.itemsize) > LARGEST_TABLE:
        raise Unusable(f"{dataset.name} has {size:,} bytes, and the limit is {LARGEST_TABLE:,}")
    return _contained(dataset, LARGEST_TABLE)


def _contained(dataset: h5py.Dataset, largest_chunk: int) -> h5py.Dataset:
    """`dataset`, unless reading a part of it would open other files or fill the memory."""
    if dataset.external or dataset.is_virtual:
        raise _outside(dataset.name)
    if (size := math.prod(dataset.chunks or ()) * dataset.dtype.itemsize) > largest_chunk:
        raise Unusable(
            f"{dataset.name} has chunks of {size:,} bytes, and the limit is {largest_chunk:,}"
        )
    return dataset


def _external(name: str, link: object) -> str | None:
    return name if isinstance(link, h5py.ExternalLink) else None


def _outside(name: str) -> Unusable:
    return Unusable(f"{name} lies in another file, which its checksum would not cover")
