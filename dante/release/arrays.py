"""The release's arrays: a zarr group with a row for each event, or for each shard."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import zarr
from numpy.typing import ArrayLike, NDArray

ARRAYS = "arrays.zarr"
CHUNK_BYTES = 2**22
SMALL_CHUNKS = {"descriptors": 2**19}
"""A search reads some hundred scattered rows, and unpacks a whole chunk for each."""
BLOCK_BYTES = 2**24

Array: TypeAlias = "zarr.Array[Any]"


def write_array(folder: Path, name: str, parts: Iterable[NDArray[Any]]) -> None:
    """Write the rows of `parts`, at least one part, without holding them all in memory."""
    parts = iter(parts)
    pending = next(parts)
    row_shape = pending.shape[1:]
    row_bytes = int(np.prod(row_shape)) * pending.itemsize
    rows = max(SMALL_CHUNKS.get(name, CHUNK_BYTES) // row_bytes, 1)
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


def open_array(folder: Path, name: str) -> Array:
    return zarr.open_array(folder / ARRAYS / name, mode="r")


def take(array: Array, rows: ArrayLike) -> NDArray[Any]:
    """Some rows, in the order given. Only their chunks are read."""
    return np.asarray(array.oindex[np.asarray(rows, np.intp)])


def blocks(array: Array) -> Iterator[NDArray[np.float32]]:
    """All of a [row, feature] array, some chunks at a time; one empty block if it has no row."""
    chunk_bytes = int(np.prod(array.chunks)) * array.dtype.itemsize
    rows = array.chunks[0] * max(BLOCK_BYTES // chunk_bytes, 1)
    for first in range(0, max(array.shape[0], 1), rows):
        yield np.asarray(array[first : first + rows], np.float32)
