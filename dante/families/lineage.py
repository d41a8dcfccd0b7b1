"""What a dataset's previous version hands down. Times carry it, as descriptors may have changed."""

from dataclasses import dataclass

import polars as pl


@dataclass(frozen=True)
class Inheritance:
    ids: dict[int, str]
    """This maps a family's number here to the id of the earlier family that it continues."""
    merged: dict[str, int]
    """This maps an earlier family that none continues to the number that took its events."""


def keep_event_ids(own: pl.Series, earlier: pl.Series) -> pl.Series:
    """Keep the earlier ids, except one that now belongs to another event by that event's time."""
    kept = earlier.fill_null(own)
    # An event that falls back on its own id may take that from a third one.
    while (displaced := kept.is_duplicated() & (kept != own)).any():
        kept = own.zip_with(displaced, kept)
    return kept


def numbered_id(number: int) -> str:
    return f"F{number:03d}"


def resolve_clashes(
    earlier: pl.DataFrame, reference: pl.DataFrame, ids_given: int
) -> dict[str, str]:
    """Give unused ids to earlier families whose ids mean something else in a changed reference."""
    both = earlier.join(reference, on="family_id", suffix="_there")
    clashes = both.filter(pl.col("first_release") != pl.col("first_release_there"))["family_id"]
    return {old: numbered_id(n) for n, old in enumerate(sorted(clashes), start=ids_given + 1)}


def inherit(numbers: pl.Series, earlier_ids: pl.Series, fixed: dict[int, str]) -> Inheritance:
    """Match families by the events that they share. Those in `fixed` have their ids already.

    `numbers` and `earlier_ids` give each event's family now and before, or null.
    """
    pairs = pl.DataFrame({"number": numbers, "id": earlier_ids}).drop_nulls()
    shared = (
        pairs.group_by("number", "id")
        .len()
        .sort("len", "id", "number", descending=[True, False, False])
    )
    shared = shared.with_columns(
        most_of_old=pl.col("len") > pl.col("len").sum().over("id") / 2,
        most_of_new=pl.col("len") > pl.col("len").sum().over("number") / 2,
    )
    ids, merged = dict(fixed), {}
    for number, earlier, _, most_of_old, most_of_new in shared.iter_rows():
        if earlier in ids.values():
            continue
        if number not in ids and (most_of_old or most_of_new):
            ids[number] = earlier
        elif most_of_old:
            merged[earlier] = number
    continued = set(ids.values())
    return Inheritance(ids, {old: number for old, number in merged.items() if old not in continued})
