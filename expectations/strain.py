"""This suite audits a shard's strain against the limits that `dante.strain.quality` states."""

import numpy as np
from great_expectations.expectations import ExpectColumnValuesToBeBetween

from dante.expectations.validate import failures
from dante.strain.quality import LIMITS, Statistics, first_reasons


def audit_windows(statistics: Statistics) -> list[str | None]:
    """Give each row the name of the first expectation that it fails, if any."""
    suite = {
        name: [ExpectColumnValuesToBeBetween(column=column, min_value=lowest, max_value=highest)]
        for name, column, lowest, highest in LIMITS
        if column in statistics
    }
    # A NaN would pass for missing, and missing values pass. No statistic is negative.
    columns = {name: np.nan_to_num(values, nan=-1.0) for name, values in statistics.items()}
    return first_reasons(statistics, failures(columns, suite))
