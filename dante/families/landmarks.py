"""Landmarks: a bounded sample of events that stands for their families, however large those are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

NO_FAMILY = -1
MOST_LANDMARKS = 4000
"""This bounds the cost of placing an event. benchmarks/million.py checks it on a million."""
NEIGHBOURS = 5
"""Spacing is the mean distance to this many neighbours, fewer than the smallest family has."""
LEAST_SPACING = 0.1
"""Spacing counts as at least this, since copies of one injection make it nearly zero.

No tuning of this or of NEIGHBOURS is on record; benchmarks/families.py checks the families and the
novelty that they give.
"""
ROWS_AT_ONCE = 4096
"""Events are placed this many at a time, which bounds memory and changes no result."""

Descriptors = NDArray[Any]
"""Descriptors are unit vectors: [event, feature]."""
Labels = NDArray[np.int64]
"""A label is a family's number, or NO_FAMILY: [event]."""


class Placement(NamedTuple):
    """Says where events lie among landmarks. Each array is [event]."""

    labels: Labels
    """An event gets the family of most of its three nearest landmarks."""
    distances: NDArray[np.float32]
    """An event's distance is the mean distance to its three nearest landmarks."""
    ratios: NDArray[np.float32]
    """The distance is divided by the landmarks' spacing there, which gives about 1 in a family."""

    @property
    def strangeness(self) -> NDArray[np.float32]:
        """Multiply distance and ratio, which alone would single out noisy or tight families."""
        return self.distances * self.ratios


@dataclass(frozen=True)
class Landmarks:
    vectors: NDArray[np.float32]
    labels: Labels

    def __bool__(self) -> bool:
        """Say whether there are enough landmarks to place an event among."""
        return len(self.labels) > NEIGHBOURS

    def __add__(self, other: "Landmarks") -> "Landmarks":
        return Landmarks(
            np.concatenate([self.vectors, other.vectors]),
            np.concatenate([self.labels, other.labels]),
        )

    @cached_property
    def members(self) -> "Landmarks":
        """Keep only the landmarks that are in a family."""
        return Landmarks(
            self.vectors[self.labels != NO_FAMILY], self.labels[self.labels != NO_FAMILY]
        )

    @cached_property
    def spacings(self) -> NDArray[np.float32]:
        return np.asarray(self._nearest(self.vectors, np.arange(len(self.labels)))[1].mean(1))

    def place(self, descriptors: Descriptors, selves: NDArray[np.int64] | None = None) -> Placement:
        """Place events among the landmarks.

        For an event that is itself a landmark, `selves` gives the one to ignore; for others it is
        -1.
        """
        nearest, distances = self._nearest(descriptors, selves)
        first, second, third = self.labels[nearest[:, :3]].T
        mean = distances[:, :3].mean(1)
        spacing = np.maximum(self.spacings[nearest].mean(1), LEAST_SPACING)
        return Placement(np.where(second == third, second, first), mean, mean / spacing)

    def _nearest(
        self, descriptors: Descriptors, selves: NDArray[np.int64] | None
    ) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """Find the nearest landmarks and their distances, nearest first: [event, NEIGHBOURS]."""
        nearest = np.empty((len(descriptors), NEIGHBOURS), np.int64)
        cosines = np.empty(nearest.shape, np.float32)
        for first in range(0, len(descriptors), ROWS_AT_ONCE):
            part = slice(first, first + ROWS_AT_ONCE)
            products = descriptors[part].astype(np.float32) @ self.vectors.T
            rows = np.arange(len(products))
            if selves is not None:
                products[rows[selves[part] >= 0], selves[part][selves[part] >= 0]] = -1
            for rank in range(NEIGHBOURS):  # several times faster than a partition
                nearest[part, rank] = best = products.argmax(1)
                cosines[part, rank] = products[rows, best]
                products[rows, best] = -1
        return nearest, np.sqrt(np.maximum(2 - 2 * cosines, 0))


def balanced_rows(labels: Labels, most: int, seed: int) -> NDArray[np.int64]:
    """Draw at most `most` rows at random, thinning the large families first, and sort them."""
    order = np.random.default_rng(seed).permutation(len(labels))
    order = order[np.argsort(labels[order], kind="stable")]
    rank_in_family = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[np.argsort(rank_in_family, kind="stable")[:most]])


def landmarks_of(descriptors: Descriptors, labels: Labels, rows: NDArray[np.int64]) -> Landmarks:
    return Landmarks(np.asarray(descriptors[rows], dtype=np.float32), labels[rows])
