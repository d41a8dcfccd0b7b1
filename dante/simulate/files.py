"""Strain files laid out as GWOSC's are."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import h5py
import numpy as np

from dante.strain.flags import INJECTION_FLAGS, QUALITY_FLAGS
from dante.strain.formats import FLAG_TABLES
from dante.strain.spans import Span
from dante.strain.stretches import Stretch

CHUNK_SAMPLES = 4096


def write_gwosc_file(
    folder: Path,
    ifo: str,
    strain: Stretch,
    *,
    run: str = "SIM",
    flags_off: Mapping[str, Sequence[Span]] | None = None,
) -> Path:
    """Write whole seconds of gzipped strain. Flags are on, except in their `flags_off` spans."""
    start, duration = int(strain.start), int(strain.span.duration)
    flags_off = {"NO_CW_HW_INJ": [strain.span], **(flags_off or {})}
    folder.mkdir(parents=True, exist_ok=True)
    path = (
        folder / f"{ifo[0]}-{ifo}_GWOSC_{run}_{strain.rate // 1024}KHZ_R1-{start}-{duration}.hdf5"
    )
    with h5py.File(path, "w") as file:
        for key, value in {"Detector": ifo, "GPSstart": start, "Duration": duration}.items():
            file[f"meta/{key}"] = value
        samples = file.create_dataset(
            "strain/Strain",
            data=strain.samples,
            chunks=(min(CHUNK_SAMPLES, len(strain.samples)),),
            dcpl=_gwosc_filters(),
        )
        samples.attrs.update(Xstart=start, Xspacing=1 / strain.rate, Npoints=len(strain.samples))
        samples.attrs.update(Xunits="second", Yunits="", Xlabel="GPS time", Ylabel="Strain")

        seconds = start + np.arange(duration)
        tables = zip(FLAG_TABLES.items(), (QUALITY_FLAGS, INJECTION_FLAGS), strict=True)
        for (mask_name, flags_name), flags in tables:
            mask = np.full(duration, 2 ** len(flags) - 1)
            for bit, flag in enumerate(flags):
                for span in flags_off.get(flag, ()):
                    mask[(seconds + 1 > span.start) & (seconds < span.end)] &= ~(1 << bit)
            file[mask_name] = mask.astype(np.uint32)
            file[mask_name].attrs.update(Xstart=start, Xspacing=1.0, Bits=len(flags))
            file[flags_name] = np.array(flags, dtype="S")
    return path


def _gwosc_filters() -> h5py.h5p.PropDCID:
    """Set GWOSC's filters. Its checksum comes first, which h5py's own options cannot express."""
    settings = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    settings.set_fletcher32()
    settings.set_deflate(1)
    return settings
