"""The release's arrays: a zarr group with a row for each event, or for each shard."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

ARRAYS = "arrays.zarr"
CHUNK_BYTES = 2**22


def write_array(folder: Path, name: str, parts: Iterable[NDArray[Any]]) -> None:
    """Write the rows of `parts`, at least one part, without holding them all in memory."""
    parts = iter(parts)
    pending = next(parts)
    row_shape = pending.shape[1:]
    rows = max(CHUNK_BYTES // (int(np.prod(row_shape)) * pending.itemsize), 1)
    array = zarr.open_group(folder / ARRAYS, mode="a").create_array(
        name,
        shape=(0, *row_shape),
        chunks=(rows, *row_shape),
        dtype=pending.dtype,
        # A missing chunk reads as zeros, so none may be missing by design.
        config={"write_empty_chunks": True},
    )
    for part in parts:
        pending = np.concatenate([pending, part])
        if whole := len(pending) // rows * rows:
            array.append(pending[:whole])
            pending = pending[whole:]
    if len(pending):
        array.append(pending)


def open_array(folder: Path, name: str) -> "zarr.Array[Any]":
    return zarr.open_array(folder / ARRAYS / name, mode="r")
