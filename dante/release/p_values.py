"""The floor of a p-value: with n quiet windows behind it, none is less than 1 / (n + 1)."""

from collections.abc import Mapping

import polars as pl

from dante.release.read import Release


def background_sizes(release: Release) -> dict[str, int]:
    """Count the quiet windows behind each detector's p-values."""
    return {ifo: stated["background_windows"] for ifo, stated in release.thresholds.items()}


def at_floor(events: pl.DataFrame, sizes: Mapping[str, int]) -> pl.Series:
    """Mark the events that score above every quiet window, of which `sizes` gives the numbers."""
    size = pl.col("ifo").replace_strict(sizes, return_dtype=pl.Int64)
    return events.select(pl.col("p_value") * (size + 1) < 1.5).to_series()
