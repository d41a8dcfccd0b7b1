"""Catalogues that are written by hand, without a scan."""

import numpy as np
import polars as pl

from dante.release.arrays import write_array
from dante.release.read import Release
from dante.release.schema import conform


def write_catalogue(folder, **parts):
    """Tables and arrays by name. Without `windows`, all time in `shards` is analysed."""
    folder.mkdir(exist_ok=True)
    if "shards" in parts:
        parts.setdefault("windows", parts["shards"].with_columns(status=pl.lit("analysed")))
    for name, part in parts.items():
        if isinstance(part, np.ndarray):
            write_array(folder, name, [part])
        else:
            conform(part, name).write_parquet(folder / f"{name}.parquet")
    return Release(folder)
