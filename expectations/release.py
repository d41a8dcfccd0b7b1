"""A catalogue must pass this suite before it is published."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl
from great_expectations import expectations as gxe
from great_expectations.expectations.expectation import Expectation
from great_expectations.expectations.row_conditions import Column

from dante.errors import DanteError
from dante.expectations.validate import Suite, failures
from dante.release.arrays import blocks
from dante.release.read import Release
from dante.report.text import counted
from dante.store.shards import EVENT_ARRAYS
from dante.strain.files import StrainFile

Rules = list[Expectation]
Checks = tuple[pl.DataFrame, Suite]
"""A table and its suite go together. Rows are named by `ifo` and `time`, or else by `family_id`."""

ROWS_NAMED = 3
EXTENT = ("tstart", "time", "tend", "fstart", "frequency", "fend")
LARGEST = float(np.finfo(np.float64).max)
IN_ANALYSED_TIME = Column("status") == "analysed"
IN_SKIPPED_TIME = Column("status") != "analysed"
WITH_A_BAND = Column("window_band") == "stated"


def _between(column: str, low: float = -LARGEST, high: float = LARGEST, **options: Any) -> Rules:
    """Expect a number from `low` to `high`, which by default is any finite number."""
    return [
        gxe.ExpectColumnValuesToNotBeNull(column=column, **options),
        gxe.ExpectColumnValuesToBeBetween(column=column, min_value=low, max_value=high, **options),
    ]


def _ascending(*columns: str, **options: Any) -> Rules:
    """Expect each of `columns` to exceed the one before it. A missing value fails."""
    return [
        gxe.ExpectColumnPairValuesAToBeGreaterThanB(
            column_A=higher, column_B=lower, ignore_row_if="neither", **options
        )
        for lower, higher in pairwise(columns)
    ]


def _unique(column: str) -> Rules:
    return [
        gxe.ExpectColumnValuesToNotBeNull(column=column),
        gxe.ExpectColumnValuesToBeUnique(column=column),
    ]


def _equal(first: str, second: str) -> Expectation:
    return gxe.ExpectColumnPairValuesToBeEqual(
        column_A=first, column_B=second, ignore_row_if="neither"
    )


def _window_checks(windows: pl.DataFrame) -> Checks:
    next_start = pl.col("start").shift(-1).over("ifo").fill_null(pl.col("end"))
    return windows.with_columns(next_start=next_start, time="start"), {
        "expect_each_second_once": [*_ascending("start", "end"), _equal("end", "next_start")],
        "expect_score_or_reason": [
            *_between("score", row_condition=IN_ANALYSED_TIME),
            *_between("threshold", row_condition=IN_ANALYSED_TIME),
            gxe.ExpectColumnValuesToNotBeNull(column="reason", row_condition=IN_SKIPPED_TIME),
            gxe.ExpectColumnValuesToNotBeInSet(column="reason", value_set=[""]),
        ],
    }


def _event_checks(events: pl.DataFrame, windows: pl.DataFrame) -> Checks:
    edges = pl.col("start", "end", "fstart", "fend").name.prefix("window_")
    # Skipped windows, and all those of format 1, state no band. Pandas would take NaN for none.
    band = pl.when(pl.col("fstart").is_not_null()).then(pl.lit("stated"))
    homes = windows.select("ifo", "status", edges, window_band=band).sort("window_start")
    placed = (
        events.select("event_id", "ifo", "snr", "p_value", *EXTENT)
        .sort("time")
        .join_asof(homes, left_on="time", right_on="window_start", by="ifo", check_sortedness=False)
        .sort("ifo", "time")
    )
    return placed, {
        "expect_unique_event_ids": _unique("event_id"),
        "expect_peak_in_analysed_time": [
            gxe.ExpectColumnValuesToNotBeNull(column="status"),
            gxe.ExpectColumnValuesToBeInSet(column="status", value_set=["analysed"]),
            *_ascending("time", "window_end"),
        ],
        "expect_peak_in_analysed_band": _ascending(
            "window_fstart", "frequency", "window_fend", or_equal=True, row_condition=WITH_A_BAND
        ),
        "expect_peak_inside_event": [
            *_ascending("tstart", "time", "tend", or_equal=True),
            *_ascending("fstart", "frequency", "fend", or_equal=True),
        ],
        "expect_finite_snr": _between("snr"),
        "expect_p_value_is_a_chance": _between("p_value", math.ulp(0), 1),
    }


def _line_checks(lines: pl.DataFrame) -> Checks:
    return lines.with_columns(time="tstart"), {
        "expect_line_starts_before_it_ends": _ascending("tstart", "tend"),
        "expect_frequency_inside_line": _ascending("fstart", "frequency", "fend", or_equal=True),
    }


def _member_checks(catalogue: Release) -> Checks:
    events = catalogue.events.select("ifo", "time", "family_id")
    lengths = np.zeros(len(events))  # unless the arrays have a row for each event, none has its own
    if len(events) and {catalogue.array(name).shape[0] for name in EVENT_ARRAYS} == {len(events)}:
        descriptors = blocks(catalogue.array("descriptors"))
        lengths = np.concatenate([np.linalg.norm(rows, axis=1) for rows in descriptors])
    # Great Expectations refuses an empty set, and passes an event without a family in any case.
    listed = catalogue.families["family_id"].to_list() or [None]
    return events.with_columns(descriptor_length=lengths), {
        "expect_listed_family": [
            gxe.ExpectColumnValuesToBeInSet(column="family_id", value_set=listed)
        ],
        "expect_a_descriptor_for_each_event": _between("descriptor_length", 0.99, 1.01),
    }


def _family_checks(catalogue: Release) -> Checks:
    members = catalogue.events.group_by("family_id").len("members")
    families = catalogue.families.join(members, on="family_id", how="left", maintain_order="left")
    return families.select("family_id", "size", pl.col("members").fill_null(0)), {
        "expect_unique_family_ids": _unique("family_id"),
        "expect_family_sizes_match": [_equal("size", "members")],
    }


def check_catalogue(catalogue: Release, files: Sequence[StrainFile] = ()) -> list[str]:
    """Give the names of the expectations that hold, and raise DanteError unless all do.

    The error names the first rows that fail each expectation, and which of `files` holds them.
    """
    tables = catalogue.windows, catalogue.events, catalogue.lines
    return check_scan(*tables, files, _member_checks(catalogue), _family_checks(catalogue))


def check_scan(
    windows: pl.DataFrame,
    events: pl.DataFrame,
    lines: pl.DataFrame,
    files: Sequence[StrainFile],
    *further: Checks,
) -> list[str]:
    """Check a scan's tables, which have no families or arrays yet, and any `further` ones."""
    checks = [_window_checks(windows), _event_checks(events, windows), _line_checks(lines)]
    checks += further
    failed = [
        _describe(name, table[rows], files)
        for table, suite in checks
        for name, rows in failures({c.name: c.to_numpy() for c in table}, suite).items()
    ]
    if failed:
        raise DanteError(f"the catalogue is not published, as it fails {'; '.join(failed)}")
    return [name for _, suite in checks for name in suite]


def _describe(name: str, places: pl.DataFrame, files: Sequence[StrainFile]) -> str:
    first = ", ".join(_place(row, files) for row in places.head(ROWS_NAMED).iter_rows(named=True))
    more = f" and {len(places) - ROWS_NAMED:,} more" if len(places) > ROWS_NAMED else ""
    return f"{name} in {counted(len(places), 'row')}: {first}{more}"


def _place(row: dict[str, Any], files: Sequence[StrainFile]) -> str:
    if "time" not in row:
        return f"family {row['family_id']}"
    ifo, time = row["ifo"], row["time"]
    if time is None:
        return f"{ifo} at an unknown time"
    holders = [f for f in files if f.ifo == ifo and f.span.start <= time <= f.span.end]
    # Where two files meet, the time belongs to the later one.
    holder = min(holders, key=lambda file: file.span.end == time, default=None)
    return f"{ifo} at GPS {time:.3f}" + (f" ({holder.name})" if holder else "")
