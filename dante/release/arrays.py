"""A release's arrays are a zarr group, with a row for each event or for each shard."""

import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import zarr
from numpy.typing import ArrayLike, NDArray

from dante.errors import DanteError, reading
from dante.release import limits

ARRAYS = "arrays.zarr"
CHUNK_BYTES = 2**22
SMALL_CHUNKS = {"descriptors": 2**19}
"""A search reads some hundred scattered rows, and unpacks a whole chunk for each."""
BLOCK_BYTES = 2**24
CODECS = {"bytes", "zstd"}
"""DANTE writes only these codecs. Others can run code as they unpack."""
READ_BY_ROW = ("views", "clips", "saliency")

Array: TypeAlias = "zarr.Array[Any]"


def write_array(folder: Path, name: str, parts: Iterable[NDArray[Any]]) -> None:
    """Write the rows of `parts`, at least one part, without holding them all in memory."""
    parts = iter(parts)
    pending = next(parts)
    row_shape = pending.shape[1:]
    row_bytes = math.prod(row_shape) * pending.itemsize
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
    """Open an array, and refuse it unless it has `write_array`'s layout and is within limits."""
    path = folder / ARRAYS / name
    with reading(path, ValueError, LookupError, TypeError, FileNotFoundError, RecursionError):
        declared = json.loads(limits.read_record(path / "zarr.json"))
        if others := {codec["name"] for codec in declared["codecs"]} - CODECS:
            raise DanteError(f"{path}: is packed with {min(others)}, which DANTE does not run")
        array = zarr.open_array(path, mode="r", zarr_format=3)
    if array.dtype.kind not in "uif" or not array.ndim or array.chunks[1:] != array.shape[1:]:
        raise DanteError(f"{path}: is not an array of numbers in chunks of whole rows")
    largest = limits.LARGEST_RELEASE if name in READ_BY_ROW else limits.LARGEST_IN_MEMORY
    limits.require_at_most(largest, _bytes(array, array.shape), "bytes", path)
    limits.require_at_most(limits.LARGEST_CHUNK, _bytes(array, array.chunks), "bytes a chunk", path)
    if (found := len(list(path.glob("c" + "/*" * array.ndim)))) != array.nchunks:
        raise DanteError(f"{path}: has {found:,} of its {array.nchunks:,} chunks")
    return array


def take(array: Array, rows: ArrayLike) -> NDArray[Any]:
    """Read some rows, in the order given, and unpack only their chunks."""
    with reading(array.store_path, RuntimeError, ValueError):
        return np.asarray(array.oindex[np.asarray(rows, np.intp)])


def blocks(array: Array) -> Iterator[NDArray[np.float32]]:
    """Read a [row, feature] array some chunks at a time. Without rows it gives one empty block."""
    chunk_bytes = _bytes(array, array.chunks)
    rows = array.chunks[0] * max(BLOCK_BYTES // chunk_bytes, 1)
    for first in range(0, max(array.shape[0], 1), rows):
        with reading(array.store_path, RuntimeError, ValueError):
            block = array[first : first + rows]
        yield np.asarray(block, np.float32)


def _bytes(array: Array, shape: tuple[int, ...]) -> int:
    return math.prod(shape) * int(array.dtype.itemsize)
