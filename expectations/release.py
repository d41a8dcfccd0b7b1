"""The suite that a catalogue must pass before it is published."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from great_expectations import expectations as gxe

from dante.errors import DanteError
from dante.expectations.validate import Suite, failures
from dante.release.arrays import blocks
from dante.release.coverage import ANALYSED, SECONDS
from dante.release.read import Release
from dante.report.text import counted
from dante.store.shards import EVENT_ARRAYS
from dante.strain.files import StrainFile

ROWS_NAMED = 3


class Facts(NamedTuple):
    """What must hold of each row of one table."""

    places: pl.DataFrame
    """Each row's `ifo` and `time`, or its `family_id`."""
    truths: pl.DataFrame
    """A column for each expectation."""


Failures = list[tuple[str, list[int]]]


def check_catalogue(catalogue: Release, files: Sequence[StrainFile] = ()) -> list[str]:
    """Give the names of the expectations that hold, and raise DanteError unless all do.

    The error names the first rows that fail each expectation, and which of `files` holds them.
    """
    scanned = _scan_facts(catalogue.windows, catalogue.events, catalogue.lines)
    facts = [*scanned, _catalogued_event_facts(catalogue), _family_facts(catalogue)]
    return _require(facts, files, _failures_in_suite)


def check_scan(
    windows: pl.DataFrame, events: pl.DataFrame, lines: pl.DataFrame, files: Sequence[StrainFile]
) -> list[str]:
    """Check a scan's tables as `check_catalogue` would, but for their families and arrays.

    This takes milliseconds, because it does not start Great Expectations.
    """
    return _require(_scan_facts(windows, events, lines), files, _false_rows)


def _require(
    tables: Sequence[Facts], files: Sequence[StrainFile], judge: Callable[[pl.DataFrame], Failures]
) -> list[str]:
    failed = [
        _describe(name, places[rows], files)
        for places, truths in tables
        # A fact about a missing value is null, which would pass.
        for name, rows in judge(truths.fill_null(False))
    ]
    if failed:
        raise DanteError(f"the catalogue is not published, as it fails {'; '.join(failed)}")
    return [name for table in tables for name in table.truths.columns]


def _failures_in_suite(truths: pl.DataFrame) -> Failures:
    suite: Suite = [
        (name, gxe.ExpectColumnValuesToBeInSet(column=name, value_set=[True]))
        for name in truths.columns
    ]
    return failures({column.name: column.to_numpy() for column in truths}, suite)


def _false_rows(truths: pl.DataFrame) -> Failures:
    return [(column.name, (~column).arg_true().to_list()) for column in truths if not column.all()]


def _describe(name: str, places: pl.DataFrame, files: Sequence[StrainFile]) -> str:
    first = ", ".join(_place(row, files) for row in places.head(ROWS_NAMED).iter_rows(named=True))
    more = f" and {len(places) - ROWS_NAMED:,} more" if len(places) > ROWS_NAMED else ""
    return f"{name} in {counted(len(places), 'row')}: {first}{more}"


def _place(row: dict[str, Any], files: Sequence[StrainFile]) -> str:
    if "family_id" in row:
        return f"family {row['family_id']}"
    ifo, time = row["ifo"], row["time"]
    if time is None:
        return f"{ifo} at an unknown time"
    holders = [f for f in files if f.ifo == ifo and f.span.start <= time <= f.span.end]
    # Where two files meet, the time belongs to the later one.
    holder = min(holders, key=lambda file: file.span.end == time, default=None)
    return f"{ifo} at GPS {time:.3f}" + (f" ({holder.name})" if holder else "")


def _scan_facts(windows: pl.DataFrame, events: pl.DataFrame, lines: pl.DataFrame) -> list[Facts]:
    return [_window_facts(windows), _event_facts(events, windows), _line_facts(lines)]


def _window_facts(windows: pl.DataFrame) -> Facts:
    next_start = pl.col("start").shift(-1).over("ifo").fill_null(pl.col("end"))
    scored = pl.col("score").is_finite() & pl.col("threshold").is_finite()
    truths = windows.select(
        expect_each_second_once=(SECONDS > 0) & (next_start == pl.col("end")),
        expect_score_or_reason=pl.when(ANALYSED).then(scored).otherwise(pl.col("reason") != ""),
    )
    return Facts(windows.select("ifo", time="start"), truths)


def _event_facts(events: pl.DataFrame, windows: pl.DataFrame) -> Facts:
    homes = windows.select("ifo", "start", "end", "status", low="fstart", high="fend").sort("start")
    placed = (
        events.sort("time")
        .join_asof(homes, left_on="time", right_on="start", by="ifo", check_sortedness=False)
        .sort("ifo", "time")
    )
    frequency = pl.col("frequency")
    truths = placed.select(
        expect_unique_event_ids=pl.col("event_id").is_unique(),
        expect_peak_in_analysed_time=ANALYSED & (pl.col("time") < pl.col("end")),
        # Skipped windows, and all those of format 1, state no band.
        expect_peak_in_analysed_band=pl.col("low").is_null() | frequency.is_between("low", "high"),
        expect_peak_inside_event=pl.col("time").is_between("tstart", "tend")
        & frequency.is_between("fstart", "fend"),
        expect_finite_snr=pl.col("snr").is_finite(),
        expect_p_value_is_a_chance=pl.col("p_value").is_between(0, 1, closed="right"),
    )
    return Facts(placed.select("ifo", "time"), truths)


def _line_facts(lines: pl.DataFrame) -> Facts:
    # Polars sorts NaN above all numbers, so that it would pass as an upper end.
    truths = lines.fill_nan(None).select(
        expect_line_starts_before_it_ends=pl.col("tstart") < pl.col("tend"),
        expect_frequency_inside_line=pl.col("frequency").is_between("fstart", "fend"),
    )
    return Facts(lines.select("ifo", time="tstart"), truths)


def _catalogued_event_facts(catalogue: Release) -> Facts:
    events, family = catalogue.events, pl.col("family_id")
    described = np.zeros(len(events), bool)
    if len(events) and {catalogue.array(name).shape[0] for name in EVENT_ARRAYS} == {len(events)}:
        lengths = [np.linalg.norm(rows, axis=1) for rows in blocks(catalogue.array("descriptors"))]
        described = np.isclose(np.concatenate(lengths), 1, atol=0.01)
    truths = events.select(
        expect_listed_family=family.is_null() | family.is_in(list(catalogue.families["family_id"])),
        expect_a_descriptor_for_each_event=pl.Series(described),
    )
    return Facts(events.select("ifo", "time"), truths)


def _family_facts(catalogue: Release) -> Facts:
    members = catalogue.events.group_by("family_id").len("members")
    families = catalogue.families.join(members, on="family_id", how="left", maintain_order="left")
    truths = families.select(
        expect_unique_family_ids=pl.col("family_id").is_unique(),
        expect_family_sizes_match=pl.col("size") == pl.col("members").fill_null(0),
    )
    return Facts(families.select("family_id"), truths)
