"""The first paper's taxonomy: single linkage, a mixture for each stretch, and transitivity."""

import warnings

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dante.families.cluster import EventFeatures
from dante.families.find import Sorter
from dante.families.landmarks import NO_FAMILY, Descriptors, Labels, Landmarks
from dante.profile import FamilySettings
from dante.release.schema import conform

TILE = 2048
"""No more than this number squared of cosines are held at once."""
FEWEST_EVENTS = 20
"""With fewer, each event is a cluster of its own."""
MOST_FITTED = 3000
"""Events to which a mixture is fitted. It then sorts all of them."""
VARIANCE_KEPT = 0.9
FEWEST_DIMENSIONS = 20
MOST_COMPONENTS = 15
CONCENTRATION = 0.01
BOOTSTRAPS = 20

Points = NDArray[np.float64]
"""These are events as [event, principal component]."""
NOT_OBSERVING = ("no_data", "cbc_cat1")
"""Time that is skipped for these reasons ends a stretch. A gate or an injection does not."""


class LinkageSorter(Sorter):
    """Sorts events by single linkage, and adds the table of the paper's taxonomy."""

    def sort(self, events: EventFeatures, known: Landmarks) -> tuple[Labels, dict[int, float]]:
        return link(events.descriptors, known, self.settings.linkage_distance), {}

    def place(self, descriptors: Descriptors, known: Landmarks) -> Labels:
        return reach(descriptors, known, self.settings.linkage_distance)

    def further_tables(
        self, events: pl.DataFrame, descriptors: Descriptors, windows: pl.DataFrame
    ) -> dict[str, pl.DataFrame]:
        return {"taxonomy": taxonomy(events, descriptors, windows, self.settings)}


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
    """Number each event's cluster from zero, by single linkage that is cut at `distance`."""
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
    """Give the family of each event's nearest landmark in one, if that is within `distance`."""
    rows = nearest_within(descriptors, known.members.vectors, distance)
    return np.append(known.members.labels, NO_FAMILY)[rows]


def nearest_within(
    descriptors: Descriptors, among: Descriptors, distance: float
) -> NDArray[np.int64]:
    """Give each descriptor's nearest row of `among`, or -1 if none is within `distance`."""
    rows = np.full(len(descriptors), -1)
    if len(among):
        among, step = among.astype(np.float32), max(TILE**2 // len(among), 1)
        for first in range(0, len(descriptors), step):
            cosines = descriptors[first : first + step].astype(np.float32) @ among.T
            near = cosines.max(1) >= 1 - distance
            rows[first : first + step] = np.where(near, cosines.argmax(1), -1)
    return rows


def mixture_clusters(descriptors: Descriptors, seed: int) -> tuple[Labels, float | None]:
    """Give each event's cluster, and the mean adjusted Rand index of their bootstraps."""
    from sklearn.metrics import adjusted_rand_score

    if len(descriptors) < FEWEST_EVENTS:
        return np.arange(len(descriptors)), None
    random = np.random.default_rng(seed)
    points = principal_components(descriptors)
    fitted = points[np.sort(random.permutation(len(points))[:MOST_FITTED])]
    labels = _sort(points, fitted, seed)
    again = (_sort(points, random.choice(fitted, len(fitted)), seed) for _ in range(BOOTSTRAPS))
    stability = np.mean([adjusted_rand_score(labels, other) for other in again])
    return np.unique(labels, return_inverse=True)[1], float(stability)


def principal_components(descriptors: Descriptors) -> Points:
    """Keep 90% of the variance, but at least 20 components or one fewer than the events."""
    centred = descriptors - descriptors.mean(0, dtype=np.float64)
    _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    variance = np.cumsum(lengths**2)
    enough = int(np.searchsorted(variance, VARIANCE_KEPT * variance[-1])) + 1
    return np.asarray(centred @ axes[: max(enough, min(FEWEST_DIMENSIONS, len(centred) - 1))].T)


def covariance_type(events: int) -> str:
    """Choose the richest covariance that so many events can determine."""
    return "full" if events >= 200 else "tied" if events >= 50 else "diag"


def _sort(points: Points, fitted: Points, seed: int) -> Labels:
    """Label `points` by a mixture of `fitted`."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.mixture import BayesianGaussianMixture

    kind = covariance_type(len(fitted))
    # scikit-learn's own prior is the covariance of `fitted`, which repeats can make singular.
    variances = points.var(0, ddof=1) + 1e-6
    mixture = BayesianGaussianMixture(
        n_components=MOST_COMPONENTS,
        covariance_type=kind,
        weight_concentration_prior=CONCENTRATION,
        covariance_prior=variances if kind == "diag" else np.diag(variances),
        random_state=seed,
    )
    # A fit that has not settled shows as a low stability.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return np.asarray(mixture.fit(fitted).predict(points), np.int64)


def taxonomy(
    events: pl.DataFrame, descriptors: Descriptors, windows: pl.DataFrame, settings: FamilySettings
) -> pl.DataFrame:
    """Make the table `taxonomy`, with a row for each of `events`, whose `coincidence` is set."""
    starts = stretch_starts(windows).sort("stretch")
    peaks = events.select("ifo", "time").with_row_index("row").sort("time")
    placed = peaks.join_asof(
        starts, left_on="time", right_on="stretch", by="ifo", check_sortedness=False
    ).sort("row")
    clusters, stabilities = np.zeros(len(events), np.int64), np.full(len(events), np.nan)
    for members in placed.partition_by("ifo", "stretch"):
        rows = members["row"].to_numpy()
        clusters[rows], stabilities[rows] = mixture_clusters(descriptors[rows], settings.seed)
    columns = {
        "event_id": events["event_id"],
        "stretch": placed["stretch"],
        "cluster": clusters,
        "stability": pl.Series(stabilities, nan_to_null=True),
        "resolved_by": _resolved_by(events, descriptors, settings.linkage_distance),
    }
    return conform(pl.DataFrame(columns), "taxonomy")


def stretch_starts(windows: pl.DataFrame) -> pl.DataFrame:
    """List each unbroken run of observing time by its `ifo`, and its GPS start as `stretch`."""
    observing = windows.filter(~pl.col("reason").fill_null("").is_in(NOT_OBSERVING))
    after_gap = pl.col("start").ne_missing(pl.col("end").shift().over("ifo"))
    return observing.sort("ifo", "start").filter(after_gap).select("ifo", stretch="start")


def _resolved_by(events: pl.DataFrame, descriptors: Descriptors, distance: float) -> pl.Series:
    """Give each unverifiable event the id of the nearest local one within `distance`."""
    doubtful, local = (
        np.flatnonzero(events["coincidence"] == verdict) for verdict in ("unverifiable", "local")
    )
    nearest = nearest_within(descriptors[doubtful], descriptors[local], distance)
    found = nearest >= 0
    ids = events["event_id"]
    return ids.clear(len(ids)).scatter(doubtful[found], ids.gather(local[nearest[found]]))
