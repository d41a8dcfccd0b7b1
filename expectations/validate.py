"""Running named expectations on a table."""

from collections.abc import Mapping
from threading import Lock
from typing import Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.expectation import Expectation

Suite = list[tuple[str, Expectation]]
"""Expectations, each with the name under which its failure is reported."""

# Great Expectations keeps a global context, and gives wrong verdicts when threads share one.
_one_at_a_time = Lock()


def failures(columns: Mapping[str, Any], suite: Suite) -> list[tuple[str, list[int]]]:
    """Each expectation that fails, in the suite's order, with the rows at fault if it has any."""
    with _one_at_a_time:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("dante").add_dataframe_asset("table")
        whole = asset.add_batch_definition_whole_dataframe("whole")
        batch = whole.get_batch({"dataframe": pd.DataFrame(columns)})
        results = [(name, batch.validate(rule, result_format="COMPLETE")) for name, rule in suite]
    return [
        (name, result.result.get("unexpected_index_list", []))
        for name, result in results
        if not result.success
    ]
