"""The suite that a catalogue must pass before it is published."""

import numpy as np
import polars as pl
from great_expectations import expectations as gxe

from dante.errors import DanteError
from dante.expectations.validate import Suite, failures
from dante.release.arrays import blocks
from dante.release.coverage import ANALYSED, SECONDS
from dante.release.read import Release
from dante.release.shards import EVENT_ARRAYS


def check_catalogue(catalogue: Release) -> list[str]:
    """The names of the expectations that hold. Raises DanteError unless all do."""
    held, failed = [], []
    for table in (_window_facts(catalogue), _event_facts(catalogue), _family_facts(catalogue)):
        suite: Suite = [
            (name, gxe.ExpectColumnValuesToBeInSet(column=name, value_set=[True]))
            for name in table.columns
        ]
        # A fact about a missing value is null, which would pass.
        facts = {column.name: column.fill_null(False).to_numpy() for column in table}
        failed += [f"{name} ({len(rows)} rows)" for name, rows in failures(facts, suite)]
        held += table.columns
    if failed:
        raise DanteError(f"the catalogue is not published, as it fails {', '.join(failed)}")
    return held


def _window_facts(catalogue: Release) -> pl.DataFrame:
    next_start = pl.col("start").shift(-1).over("ifo").fill_null(pl.col("end"))
    scored = pl.col("score").is_finite() & pl.col("threshold").is_finite()
    return catalogue.windows.select(
        expect_each_second_once=(SECONDS > 0) & (next_start == pl.col("end")),
        expect_score_or_reason=pl.when(ANALYSED).then(scored).otherwise(pl.col("reason") != ""),
    )


def _event_facts(catalogue: Release) -> pl.DataFrame:
    events = catalogue.events
    windows = catalogue.windows.select("ifo", "start", "status")
    placed = events.join_asof(
        windows, left_on="time", right_on="start", by="ifo", check_sortedness=False
    )
    rows = {catalogue.array(name).shape[0] for name in EVENT_ARRAYS}
    lengths = (np.linalg.norm(block, axis=1) for block in blocks(catalogue.array("descriptors")))
    described = rows == {len(events)} and all(np.allclose(each, 1, atol=0.01) for each in lengths)
    family = pl.col("family_id")
    return placed.select(
        expect_unique_event_ids=pl.col("event_id").is_unique(),
        expect_peak_in_analysed_time=ANALYSED,
        expect_peak_inside_event=pl.col("time").is_between("tstart", "tend")
        & pl.col("frequency").is_between("fstart", "fend"),
        expect_finite_snr=pl.col("snr").is_finite(),
        expect_p_value_is_a_chance=pl.col("p_value").is_between(0, 1, closed="right"),
        expect_listed_family=family.is_null() | family.is_in(list(catalogue.families["family_id"])),
        expect_a_descriptor_for_each_event=pl.lit(described),
    )


def _family_facts(catalogue: Release) -> pl.DataFrame:
    members = catalogue.events.group_by("family_id").len("members")
    return catalogue.families.join(members, on="family_id", how="left").select(
        expect_unique_family_ids=pl.col("family_id").is_unique(),
        expect_family_sizes_match=pl.col("size") == pl.col("members").fill_null(0),
    )
