"""Is it new? What a reference release knows, and how strange an event is to it."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dante.families.landmarks import (
    MOST_LANDMARKS,
    NO_FAMILY,
    Descriptors,
    Landmarks,
    balanced_rows,
    landmarks_of,
)
from dante.release.read import Release
from dante.release.schema import polars_schema

MOST_CALIBRATING_EVENTS = 20_000
"""At most this many of the reference's events set the scale of `novelty_p`, to bound the cost."""
TAIL_FROM = 0.9
"""The strangest tenth of the reference sets the slope of the exponential tail."""
LEAST_TAIL_SCALE = 0.02
"""This floor keeps the slope finite where those events are all alike.

The two shape only the values under `novelty_floor`, and no tuning of them is on record.
benchmarks/families.py measures how well `novelty_p` ranks events of a new shape.
"""


@dataclass(frozen=True)
class Knowledge:
    families: pl.DataFrame
    """This is the reference's table of families. A landmark's label is a row of it."""
    landmarks: Landmarks
    strangeness: NDArray[np.float32]
    """The reference's own events are this strange, each placed among the others, in order."""

    @classmethod
    def nothing(cls, features: int) -> "Knowledge":
        landmarks = Landmarks(np.empty((0, features), np.float32), np.empty(0, np.int64))
        return cls(polars_schema("families").to_frame(), landmarks, np.empty(0, np.float32))

    @classmethod
    def of(cls, release: Release) -> "Knowledge":
        descriptors = np.asarray(release.array("descriptors")[:])
        return cls.learn(release.families, release.events["family_id"], descriptors)

    @classmethod
    def learn(cls, families: pl.DataFrame, ids: pl.Series, descriptors: Descriptors) -> "Knowledge":
        """Learn from a table of families, and from each event's family id and descriptor."""
        numbers = {family_id: row for row, family_id in enumerate(families["family_id"])}
        labels = np.array([numbers.get(family_id, NO_FAMILY) for family_id in ids], np.int64)
        chosen = balanced_rows(labels, MOST_LANDMARKS, seed=0)
        landmarks = landmarks_of(descriptors, labels, chosen)
        if not landmarks:
            return cls(families, landmarks, np.empty(0, np.float32))
        selves = np.full(len(labels), -1)
        selves[chosen] = np.arange(len(chosen))
        rows = np.random.default_rng(0).permutation(len(labels))[:MOST_CALIBRATING_EVENTS]
        placed = landmarks.place(descriptors[rows], selves[rows])
        return cls(families, landmarks, np.sort(placed.strangeness))

    def novelty_p(self, descriptors: Descriptors) -> NDArray[np.float64]:
        """Give the share of the reference's events that are as strange; NaN if it has too few."""
        if not self.landmarks:
            return np.full(len(descriptors), np.nan)
        strangeness, known = self.landmarks.place(descriptors).strangeness, self.strangeness
        p_values = (len(known) - np.searchsorted(known, strangeness) + 1) / (len(known) + 1)
        # Past the reference's strangest, the tail goes on exponentially, to keep events ranked.
        tail = known[int(TAIL_FROM * len(known)) :]
        beyond = np.maximum(strangeness - known[-1], 0).astype(float)
        scale = max(float(tail.mean() - tail[0]), LEAST_TAIL_SCALE)
        return np.asarray(p_values * np.exp(-beyond / scale))


def novelty_floor(reference: Release) -> float:
    """Give the least `novelty_p` that the reference's events can measure."""
    return 1 / (min(len(reference.events), MOST_CALIBRATING_EVENTS) + 1)
