"""Families as dense clusters of descriptors.

Events join the known families first. HDBSCAN then looks at a bounded sample of the rest, beside
the landmarks of the families so far, and only a cluster that stands apart from those founds a
family. That repeats, so a rare family is found among a million events without clustering them all.

The distances and ratios below come from developing the method on the twelve simulated benchmark
shapes; no search over their values is on record. benchmarks/families.py checks them on new seeds.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dante.families.landmarks import (
    MOST_LANDMARKS,
    NO_FAMILY,
    Descriptors,
    Labels,
    Landmarks,
    Placement,
    balanced_rows,
    landmarks_of,
)
from dante.profile import FamilySettings

SAMPLE_SIZE = 3000
"""HDBSCAN sees at most this many events in a round, which bounds its time and memory."""
MOST_ROUNDS = 6
"""At most this many samples are clustered. benchmarks/million.py checks that this is enough."""
RESAMPLES = 10
"""Stability is averaged over this many bootstraps, each of which clusters a sample again."""
CORE_RATIO, EDGE_RATIO = 1.15, 1.5
"""A family takes events up to these multiples of its spacing, before and after new ones form."""
APART = 0.4
"""A cluster founds a family if its median distance from the families so far is at least this."""
ROW_SPACING = 1.2
"""Neighbouring rows of the widest tiles differ in frequency by this ratio."""
FARTHEST = 0.65
"""No member of a family lies farther than this from its neighbours."""


@dataclass(frozen=True)
class EventFeatures:
    """Holds what the clustering knows of events. Each array has a row for each event."""

    descriptors: Descriptors
    clear: NDArray[np.bool_]
    """An event is clear if it scores above every quiet window, as few false alarms do."""
    frequencies: NDArray[np.float64]
    """Each event peaks at this frequency, in hertz."""

    def __getitem__(self, rows: NDArray[np.int64]) -> "EventFeatures":
        return EventFeatures(self.descriptors[rows], self.clear[rows], self.frequencies[rows])


def group(events: EventFeatures, known: Landmarks, settings: FamilySettings) -> Labels:
    """Label each event with one of the `known` families, a higher number, or NO_FAMILY.

    The first families are founded by clear events: faint ones of any shape look alike, and
    would link them all.
    """
    descriptors, clear = events.descriptors, events.clear
    random = np.random.default_rng(settings.seed)
    labels = np.full(len(descriptors), NO_FAMILY)
    first_new = known.labels.max(initial=NO_FAMILY) + 1
    landmarks = known
    strangeness = join(labels, descriptors, landmarks, CORE_RATIO)
    for round_number in range(MOST_ROUNDS):
        left = np.flatnonzero((labels == NO_FAMILY) & (clear | (round_number > 0)))
        rows = _sample(left, strangeness[left], random)
        labels[rows] = _found(descriptors[rows].astype(np.float32), landmarks, settings)
        founded = labels.max(initial=NO_FAMILY) > landmarks.labels.max(initial=NO_FAMILY)
        if founded:
            members = np.flatnonzero(labels >= first_new)
            chosen = members[balanced_rows(labels[members], MOST_LANDMARKS, settings.seed)]
            landmarks = known + landmarks_of(descriptors, labels, chosen)
            strangeness = join(labels, descriptors, landmarks, CORE_RATIO)
        if round_number > 0 and (not founded or len(rows) == len(left)):
            break
    join(labels, descriptors, landmarks, EDGE_RATIO)
    _release_misfits(labels, events, settings)
    return labels


def _release_misfits(labels: Labels, events: EventFeatures, settings: FamilySettings) -> None:
    """Take faint events out of a family unless they peak where its clear members do.

    A faint event shows too little shape to be placed by its descriptor alone.
    """
    for family in np.unique(labels[labels != NO_FAMILY]):
        members = np.flatnonzero(labels == family)
        peaks, clear = events.frequencies[members], events.clear[members]
        if clear.sum() >= max(settings.smallest, len(members) / 2):
            low, high = peaks[clear].min() / ROW_SPACING, peaks[clear].max() * ROW_SPACING
            labels[members[(peaks < low) | (peaks > high)]] = NO_FAMILY


def join(
    labels: Labels, descriptors: Descriptors, landmarks: Landmarks, ratio: float
) -> NDArray[np.float32]:
    """Put events of no family into the nearest within `ratio`, and give their strangeness."""
    strangeness = np.zeros(len(labels), np.float32)
    if families := landmarks.members:
        left = np.flatnonzero(labels == NO_FAMILY)
        placed = families.place(descriptors if len(left) == len(labels) else descriptors[left])
        labels[left] = _within(placed, ratio)
        strangeness[left] = placed.strangeness
    return strangeness


def _within(placed: Placement, ratio: float) -> Labels:
    return np.where(
        (placed.ratios <= ratio) & (placed.distances <= FARTHEST), placed.labels, NO_FAMILY
    )


def _sample(
    rows: NDArray[np.int64], strangeness: NDArray[np.float32], random: np.random.Generator
) -> NDArray[np.int64]:
    """Draw the strangest `rows`, among which a rare family would be, and as many others."""
    shuffled = random.permutation(len(rows))
    ranked = shuffled[np.argsort(-strangeness[shuffled], kind="stable")]
    half = SAMPLE_SIZE // 2
    return np.sort(rows[np.concatenate([ranked[:half], random.permutation(ranked[half:])[:half]])])


def _found(vectors: NDArray[np.float32], landmarks: Landmarks, settings: FamilySettings) -> Labels:
    """Label `vectors` with the families of `landmarks`, or with the next unused numbers."""
    labels = np.full(len(vectors), NO_FAMILY)
    if len(vectors) < settings.smallest:
        return labels
    beside = balanced_rows(landmarks.labels, SAMPLE_SIZE, settings.seed)
    clusters = _dense_clusters(np.concatenate([vectors, landmarks.vectors[beside]]), settings)
    own, theirs = clusters[: len(vectors)], clusters[len(vectors) :]
    sizes = np.bincount(own[own != NO_FAMILY])
    for cluster in np.argsort(-sizes, kind="stable"):
        members = own == cluster
        if landmarks.members and sizes[cluster]:
            placed = landmarks.members.place(vectors[members])
            shared = ((theirs == cluster) & (landmarks.labels[beside] != NO_FAMILY)).sum()
            if shared > sizes[cluster] / 3 or np.median(placed.distances) < APART:
                labels[members] = _within(placed, EDGE_RATIO)
                continue
        if sizes[cluster] >= settings.smallest:
            labels[members] = landmarks.labels.max(initial=NO_FAMILY) + 1
            landmarks += Landmarks(vectors[members], labels[members])
    return labels


def _dense_clusters(vectors: NDArray[np.float32], settings: FamilySettings) -> Labels:
    from sklearn.cluster import HDBSCAN
    from sklearn.decomposition import PCA

    reduce = PCA(min(settings.dimensions, len(vectors) - 1), random_state=settings.seed)
    points = reduce.fit_transform(vectors)
    clusters = HDBSCAN(settings.smallest, min_samples=3, copy=True).fit_predict(points)
    spacings = Landmarks(vectors, clusters).spacings
    if (clusters == NO_FAMILY).all():
        # HDBSCAN finds only what splits from something else, and so never a shape that is alone.
        clusters[spacings < APART] = 0
    # It also keeps whatever is nearer to a cluster than the next cluster is, however far that is.
    return np.where(spacings <= FARTHEST, clusters, NO_FAMILY)


def stability(
    events: EventFeatures, known: Landmarks, settings: FamilySettings, labels: Labels
) -> dict[int, float]:
    """Give each family's mean Jaccard overlap with its best match, over bootstraps of `group`."""
    random = np.random.default_rng(settings.seed)
    sample = balanced_rows(labels, SAMPLE_SIZE, settings.seed)
    overlaps: dict[int, list[float]] = {}
    for _ in range(RESAMPLES):
        # An event drawn twice would be a dense spot of its own, so it counts once.
        rows = np.unique(random.choice(sample, len(sample)))
        again = group(events[rows], known, settings)
        sizes = np.bincount(again[again != NO_FAMILY], minlength=1)
        for family in set(labels[rows].tolist()) - {NO_FAMILY}:
            members = again[labels[rows] == family]
            shared = np.bincount(members[members != NO_FAMILY], minlength=len(sizes))
            overlaps.setdefault(family, []).append(np.max(shared / (len(members) + sizes - shared)))
    return {family: float(np.mean(values)) for family, values in overlaps.items()}
