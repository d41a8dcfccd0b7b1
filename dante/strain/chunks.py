"""Reading gzipped HDF5 arrays with libdeflate: faster than h5py, and outside its global lock."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, repeat
from pathlib import Path

import deflate
import h5py
import numpy as np
from h5py.h5z import FILTER_DEFLATE, FILTER_FLETCHER32, FILTER_SHUFFLE
from numpy.typing import NDArray

PIPELINES = {
    (FILTER_DEFLATE,),
    (FILTER_FLETCHER32, FILTER_DEFLATE),
    (FILTER_DEFLATE, FILTER_FLETCHER32),
    (FILTER_SHUFFLE, FILTER_DEFLATE),
    (FILTER_SHUFFLE, FILTER_DEFLATE, FILTER_FLETCHER32),
}
"""These chains of filters are read; GWOSC uses the second. zlib's checksum replaces Fletcher's."""
FLETCHER_BYTES = 4
MOST_CHUNKS = 2**19
"""At most this many chunks are listed in memory. GWOSC's files have some thousands."""
BATCH_BYTES = 2**20
"""Batches of this size need few calls, and still fit in the processor's cache."""


def open_file(path: Path) -> h5py.File:
    """Open an HDF5 file for reading without a lock, which network disks may refuse.

    Under its usual driver, HDF5 would refuse that for a file that the caller has open too.
    """
    return h5py.File(path, "r", driver="stdio", locking=False)


def read_into(dataset: h5py.Dataset, first: int, out: NDArray[np.float64]) -> None:
    """Fill `out` from a one-dimensional `dataset`, starting at element `first`."""
    path = Path(dataset.file.filename)
    if chunks := _gzip_chunks(path, dataset.name, path.stat().st_ctime_ns):
        chunks.read_into(first, out)
    else:
        # Unwritten chunks read as the fill value. Zeros would pass for a gate.
        missing = dataset.chunks and dataset.id.get_num_chunks() * dataset.chunks[0] < len(dataset)
        if missing and not np.isnan(dataset.fillvalue):
            raise OSError("part of its strain was never written")
        dataset.read_direct(out, np.s_[first : first + len(out)])


@dataclass(frozen=True)
class _Chunks:
    path: Path
    dtype: np.dtype[np.floating]
    length: int
    """A chunk holds this many elements."""
    filters: tuple[int, ...]
    places: NDArray[np.int64]
    """Each chunk starts and ends at these bytes of the file: [chunk, 2]."""

    def read_into(self, first: int, out: NDArray[np.float64]) -> None:
        last = first + len(out)
        with self.path.open("rb", buffering=0) as stream:
            for low, high in self._batches(first // self.length, math.ceil(last / self.length)):
                start, end = self.places[low, 0], self.places[high - 1, 1]
                stream.seek(start)
                values = self._inflate(stream.read(end - start), self.places[low:high] - start)
                at = low * self.length - first
                if at >= 0 and at + values.size <= len(out):
                    out[at : at + values.size].reshape(values.shape)[:] = values
                else:
                    out[max(at, 0) : at + values.size] = values.ravel()[max(-at, 0) : len(out) - at]

    def _batches(self, low: int, high: int) -> list[tuple[int, int]]:
        """Divide chunks `low` to `high` into ranges that follow one another in the file."""
        starts, ends = self.places[low:high].T
        apart = (starts[1:] < ends[:-1]) | (starts[1:] > ends[:-1] + BATCH_BYTES)
        most = max(BATCH_BYTES // (self.length * self.dtype.itemsize), 1)
        cuts = {*range(low, high, most), *(low + 1 + np.flatnonzero(apart)).tolist(), high}
        return list(pairwise(sorted(cuts)))

    def _inflate(self, stored: bytes, places: NDArray[np.int64]) -> NDArray[np.floating]:
        """Decompress chunks to [chunk, element], giving none more room than its declared size."""
        size = self.length * self.dtype.itemsize
        room = size + FLETCHER_BYTES * (self.filters[0] == FILTER_FLETCHER32)
        view = memoryview(stored)
        pieces = [view[start:end] for start, end in places.tolist()]
        try:
            inflated = b"".join(map(deflate.zlib_decompress, pieces, repeat(room)))
        except deflate.DeflateError as error:
            raise OSError("a chunk of its strain does not decompress") from error
        rows = np.frombuffer(inflated, np.uint8).reshape(len(places), room)[:, :size]
        if FILTER_SHUFFLE in self.filters:
            rows = np.stack(np.split(rows, self.dtype.itemsize, axis=1), axis=-1).reshape(-1, size)
        return rows.view(self.dtype)


@lru_cache(32)  # three shards read each file; `changed` tells its versions apart
def _gzip_chunks(path: Path, name: str, changed: int) -> _Chunks | None:
    """Locate a dataset's chunks, or give None if one is missing or has other filters."""
    with open_file(path) as file:
        dataset = file[name]
        settings = dataset.id.get_create_plist()
        filters = tuple(settings.get_filter(n)[0] for n in range(settings.get_nfilters()))
        if filters not in PIPELINES or file.userblock_size:
            return None
        (length,) = dataset.chunks
        if len(dataset) > length * MOST_CHUNKS:
            return None
        found: list[h5py.h5d.StoreInfo] = []
        dataset.id.chunk_iter(found.append)
        starts = [chunk.chunk_offset[0] for chunk in found if not chunk.filter_mask]
        if starts != list(range(0, len(dataset), length)):
            return None
        places = np.array([(chunk.byte_offset, chunk.size) for chunk in found]).cumsum(axis=1)
        if not 0 <= places.min() <= places.max() <= path.stat().st_size:
            raise OSError("a chunk of its strain lies outside the file")
        if np.diff(places).max() > 2 * length * dataset.dtype.itemsize + BATCH_BYTES:
            raise OSError("a chunk of its strain is far larger than its samples")
        return _Chunks(path, dataset.dtype, length, filters, places)
