"""The first paper's families: chains of events, each within a cosine distance of the next."""

import numpy as np
from numpy.typing import NDArray

from dante.families.landmarks import NO_FAMILY, Descriptors, Labels, Landmarks

TILE = 2048
"""No more than this number squared of cosines are held at once."""


def link(descriptors: Descriptors, known: Landmarks, distance: float) -> Labels:
    """Label each event with one of the `known` families, a higher number, or NO_FAMILY.

    A chain continues the known family that most of its events reach. Otherwise an event that is
    linked to no other is in no family.
    """
    numbers = chains(descriptors, distance)
    first_new = known.labels.max(initial=NO_FAMILY) + 1
    families = np.where(np.bincount(numbers) > 1, first_new + np.unique(numbers), NO_FAMILY)
    reached = reach(descriptors, known, distance)
    votes = np.column_stack([numbers, reached])[reached != NO_FAMILY]
    pairs, counts = np.unique(votes, axis=0, return_counts=True)
    for chain, family in pairs[np.argsort(counts, kind="stable")]:
        families[chain] = family
    return families[numbers]


def chains(descriptors: Descriptors, distance: float) -> Labels:
    """Single linkage cut at `distance`: each event's cluster, numbered from zero."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    count = len(descriptors)
    numbers = np.arange(count)
    for first in range(0, count, TILE):
        rows = descriptors[first : first + TILE].astype(np.float32)
        for other in range(0, first + 1, TILE):
            own, theirs = numbers[first : first + TILE], numbers[other : other + TILE]
            links = own[:, None] != theirs
            if links.any():
                links &= (
                    rows @ descriptors[other : other + TILE].astype(np.float32).T >= 1 - distance
                )
                here, there = np.divmod(np.flatnonzero(links), len(theirs))
                graph = coo_array((np.ones(len(here)), (own[here], theirs[there])), (count, count))
                numbers = connected_components(graph, directed=False)[1][numbers]
    return np.unique(numbers, return_inverse=True)[1]


def reach(descriptors: Descriptors, known: Landmarks, distance: float) -> Labels:
    """The family of each event's nearest landmark in one, if that is within `distance`."""
    rows = nearest_within(descriptors, known.members.vectors, distance)
    return np.append(known.members.labels, NO_FAMILY)[rows]


def nearest_within(
    descriptors: Descriptors, among: Descriptors, distance: float
) -> NDArray[np.int64]:
    """For each descriptor, the nearest row of `among`, or -1 if none is within `distance`."""
    rows = np.full(len(descriptors), -1)
    if len(among):
        among, step = among.astype(np.float32), max(TILE**2 // len(among), 1)
        for first in range(0, len(descriptors), step):
            cosines = descriptors[first : first + step].astype(np.float32) @ among.T
            near = cosines.max(1) >= 1 - distance
            rows[first : first + step] = np.where(near, cosines.argmax(1), -1)
    return rows
