"""The suite that audits a shard's window statistics."""

import numpy as np
from great_expectations.expectations import ExpectColumnValuesToBeBetween
from numpy.typing import NDArray

from dante.expectations.validate import Suite, failures
from dante.strain.quality import LIMITS, Statistics

NONE_YET = (np.inf, -np.inf)

_passed: dict[str, tuple[float, float]] = {}
"""For each statistic, the lowest and highest value that the suite has passed in this process."""


def audit_windows(statistics: Statistics) -> list[str | None]:
    """For each window, the name of the first expectation that it fails, if any.

    Each expectation is an interval, so what lies between two values that passed must pass too, and
    is not put to the suite again. That would take as long as a GPU needs for the whole shard.
    """
    # A NaN would pass for missing, and missing values pass. No statistic is negative.
    columns = {name: np.nan_to_num(values, nan=-1.0) for name, values in statistics.items()}
    reasons: list[str | None] = [None] * len(next(iter(columns.values())))
    if doubtful := {name: values for name, values in columns.items() if _is_new(name, values)}:
        for name, rows in failures(doubtful, _suite(doubtful)):
            for row in rows or range(len(reasons)):  # an expectation that broke names no row
                reasons[row] = reasons[row] or name
        good = np.array([reason is None for reason in reasons])
        _remember({name: values[good] for name, values in doubtful.items()})
    return reasons


def _suite(statistics: Statistics) -> Suite:
    return [
        (
            limit.name,
            ExpectColumnValuesToBeBetween(
                column=limit.statistic, min_value=limit.lowest or 0.0, max_value=limit.highest
            ),
        )
        for limit in LIMITS
        if limit.statistic in statistics
    ]


def _is_new(name: str, values: NDArray[np.float64]) -> bool:
    lowest, highest = _passed.get(name, NONE_YET)
    return bool(((values < lowest) | (values > highest)).any())


def _remember(passed: Statistics) -> None:
    for name, values in passed.items():
        # Of two threads' updates one may be lost, which only narrows the interval.
        lowest, highest = _passed.get(name, NONE_YET)
        _passed[name] = values.min(initial=lowest), values.max(initial=highest)
