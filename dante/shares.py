"""Shares of trials, with their Wilson intervals."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from numpy.typing import ArrayLike


class Share(NamedTuple):
    value: float
    low: float
    high: float


def wilson(count: int, total: int) -> Share:
    """Give the share that `count` is of `total`, with Wilson's 95% interval."""
    from scipy.stats import binomtest

    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return Share(count / total, float(low), float(high))


def share(name: str, hits: ArrayLike) -> dict[str, float]:
    """Give the share of true `hits` as `name`, and Wilson's 95% interval as `low` and `high`."""
    value, low, high = wilson(int(np.count_nonzero(hits)), np.size(hits))
    return {name: value, "low": low, "high": high}


def plot_interval(axes: Axes, x: ArrayLike, table: pl.DataFrame, name: str, **style: Any) -> None:
    """Plot the column `name` as a line, in a band from the column `low` to the column `high`."""
    (line,) = axes.plot(x, table[name], marker="o", markersize=3, **style)
    axes.fill_between(x, table["low"], table["high"], color=line.get_color(), alpha=0.15, lw=0)
