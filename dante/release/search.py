"""Find the events most like one, without reading every descriptor."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dante.release.arrays import Array, blocks, open_array, take, write_array

SEARCH = "search"
DIMENSIONS = 64
FITTED_EVENTS = 5000
SHORTLIST = 200
"""The whole descriptors of this many events, beyond those asked for, are compared."""


def write_search_array(folder: Path) -> None:
    """Add the descriptors' leading principal components, [event, DIMENSIONS], to the arrays."""
    descriptors = open_array(folder, "descriptors")
    events, length = descriptors.shape
    axes = np.zeros((length, DIMENSIONS), np.float32)
    if events:
        sample = np.asarray(descriptors[:: -(-events // FITTED_EVENTS)], np.float32)
        leading = np.linalg.svd(sample - sample.mean(0), full_matrices=False).Vh[:DIMENSIONS]
        axes[:, : len(leading)] = leading.T
    write_array(
        folder, SEARCH, ((block @ axes).astype(np.float16) for block in blocks(descriptors))
    )


def nearest(
    search: Array, descriptors: Array, row: int, count: int
) -> tuple[NDArray[np.intp], NDArray[np.float32]]:
    """Find the `count` other rows most like `row`, best first, and their cosines to it."""
    target = take(search, [row])[0].astype(np.float32)
    offsets = (block - target for block in blocks(search))
    distances = np.concatenate([np.einsum("ij,ij->i", offset, offset) for offset in offsets])
    last = min(count + SHORTLIST, len(distances) - 1)
    candidates = np.setdiff1d(np.argpartition(distances, last)[: last + 1], [row])

    vectors = take(descriptors, [row, *candidates]).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors[1:] @ vectors[0]
    best = np.argsort(-cosines, kind="stable")[:count]
    return candidates[best], cosines[best]
