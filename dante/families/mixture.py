"""The first paper's clusters of one observing stretch: adaptive PCA, then a Dirichlet process."""

import warnings

import numpy as np
from numpy.typing import NDArray

from dante.families.landmarks import Descriptors, Labels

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
"""[event, principal component]."""


def mixture_clusters(descriptors: Descriptors, seed: int) -> tuple[Labels, float | None]:
    """Each event's cluster, and their stability: the mean adjusted Rand index of bootstraps."""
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
    """As many as hold 90% of the variance, but at least 20, or one fewer than the events."""
    centred = descriptors - descriptors.mean(0, dtype=np.float64)
    _, lengths, axes = np.linalg.svd(centred, full_matrices=False)
    variance = np.cumsum(lengths**2)
    enough = int(np.searchsorted(variance, VARIANCE_KEPT * variance[-1])) + 1
    return np.asarray(centred @ axes[: max(enough, min(FEWEST_DIMENSIONS, len(centred) - 1))].T)


def covariance_type(events: int) -> str:
    """The richest that so many events can determine."""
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
