"""Run named expectations on a table."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from threading import Lock
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation import Expectation

Suite = Mapping[str, Sequence[Expectation]]
"""A suite groups expectations under the names by which their failures are reported."""

# Great Expectations keeps a global context, and gives wrong verdicts when threads share one.
_one_at_a_time = Lock()


def failures(columns: Mapping[str, Any], suite: Suite) -> dict[str, list[int]]:
    """Give the rows that fail under each name, in the suite's order.

    An expectation that cannot be evaluated fails every row.
    """
    table = pd.DataFrame(columns)
    failed: dict[str, set[int]] = {}
    with _one_at_a_time:
        batch = _whole_table().get_batch({"dataframe": table})
        everything = gx.ExpectationSuite("dante", list(chain(*suite.values())))
        # A bare verdict takes half as long, and nearly every table passes.
        if batch.validate(everything, result_format="BOOLEAN_ONLY").success:
            return {}
        for name, rules in suite.items():
            for result in (batch.validate(rule, result_format="COMPLETE") for rule in rules):
                if not result.success:
                    rows = result.result.get("unexpected_index_list") or range(len(table))
                    failed.setdefault(name, set()).update(rows)
    return {name: sorted(rows) for name, rows in failed.items()}


@cache
def _whole_table() -> BatchDefinition[Any]:
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    asset = context.data_sources.add_pandas("dante").add_dataframe_asset("table")
    return asset.add_batch_definition_whole_dataframe("whole")
