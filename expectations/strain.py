"""The suite that audits a shard's window statistics."""

import numpy as np
from great_expectations.expectations import ExpectColumnValuesToBeBetween

from dante.expectations.validate import Suite, failures
from dante.strain.checks import LIMITS, Statistics


def audit_windows(statistics: Statistics) -> list[str | None]:
    """For each window, the name of the first expectation that it fails, if any."""
    suite: Suite = [
        (
            limit.name,
            ExpectColumnValuesToBeBetween(
                column=limit.statistic, min_value=limit.lowest or 0.0, max_value=limit.highest
            ),
        )
        for limit in LIMITS
        if limit.statistic in statistics
    ]
    # A NaN would pass for missing, and missing values pass. No statistic is negative.
    columns = {name: np.nan_to_num(values, nan=-1.0) for name, values in statistics.items()}
    reasons: list[str | None] = [None] * len(next(iter(columns.values())))
    for name, rows in failures(columns, suite):
        for row in rows or range(len(reasons)):  # an expectation that broke names no row
            reasons[row] = reasons[row] or name
    return reasons
