"""Families as dense clusters of descriptors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dante.profile import FamilySettings

NO_FAMILY = -1
RESAMPLES = 10

Labels = NDArray[np.int64]


def cluster(descriptors: NDArray[Any], settings: FamilySettings) -> Labels:
    """A family number or NO_FAMILY for each descriptor: [event, feature] to [event]."""
    from sklearn.cluster import HDBSCAN
    from sklearn.decomposition import PCA

    if len(descriptors) < 2 * settings.smallest:
        return np.full(len(descriptors), NO_FAMILY)
    reduce = PCA(min(settings.dimensions, len(descriptors) - 1), random_state=settings.seed)
    points = reduce.fit_transform(descriptors.astype(np.float32))
    return np.asarray(HDBSCAN(settings.smallest, copy=True).fit_predict(points))


def stability(descriptors: NDArray[Any], labels: Labels, settings: FamilySettings) -> list[float]:
    """For each family, the mean Jaccard overlap with its best match when a fifth is left out."""
    random = np.random.default_rng(settings.seed)
    overlaps = np.full((RESAMPLES, labels.max(initial=NO_FAMILY) + 1), np.nan)
    for trial in overlaps:
        kept = random.random(len(labels)) < 0.8
        again = cluster(descriptors[kept], settings)
        sizes = np.bincount(again[again != NO_FAMILY], minlength=1)
        for family in np.unique(labels[kept & (labels != NO_FAMILY)]):
            members = again[labels[kept] == family]
            shared = np.bincount(members[members != NO_FAMILY], minlength=len(sizes))
            trial[family] = np.max(shared / (len(members) + sizes - shared))
    return list(np.nanmean(overlaps, axis=0))
