"""A share of trials, with its uncertainty."""

from typing import NamedTuple


class Share(NamedTuple):
    value: float
    low: float
    high: float


def wilson(count: int, total: int) -> Share:
    """`count` of `total`, with Wilson's 95% interval."""
    from scipy.stats import binomtest

    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return Share(count / total, float(low), float(high))
