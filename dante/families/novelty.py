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


@dataclass(frozen=True)
class Knowledge:
    families: pl.DataFrame
    """The reference's table; a landmark's label is a row of it."""
    landmarks: Landmarks
    strangeness: NDArray[np.float32]
    """Of the reference's own events, each placed among the others; sorted."""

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
        """From a table of families, and the family id and descriptor of each event."""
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
        """The share of the reference's events that are as strange; NaN if it has too few."""
        if not self.landmarks:
            return np.full(len(descriptors), np.nan)
        strangeness, known = self.landmarks.place(descriptors).strangeness, self.strangeness
        p_values = (len(known) - np.searchsorted(known, strangeness) + 1) / (len(known) + 1)
        # Past the reference's strangest, the tail goes on exponentially, to keep events ranked.
        tail = known[int(0.9 * len(known)) :]
        beyond = np.maximum(strangeness - known[-1], 0).astype(float)
        return np.asarray(p_values * np.exp(-beyond / max(float(tail.mean() - tail[0]), 0.02)))


def novelty_floor(reference: Release) -> float:
    """Give the least `novelty_p` that the reference's events can measure."""
    return 1 / (min(len(reference.events), MOST_CALIBRATING_EVENTS) + 1)
