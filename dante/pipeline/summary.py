"""The terminal and Prefect's UI sum up each detector in the same table."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

from dante.release.coverage import seconds
from dante.report.findings import analysed_band, clear_and_faint
from dante.report.text import duration

DETECTOR_HEADINGS = ("Detector", "Analysed", "Band", "Events", "Clear", "Faint", "Calibration")


def detector_rows(
    windows: pl.DataFrame, events: pl.DataFrame, thresholds: Mapping[str, Mapping[str, Any]]
) -> Iterator[tuple[str, ...]]:
    """Give the cells under DETECTOR_HEADINGS, from each detector's record of its threshold."""
    for ifo, stated in thresholds.items():
        own, found = windows.filter(ifo=ifo), events.filter(ifo=ifo)
        counts = len(found), *clear_and_faint(found, {ifo: stated["background_windows"]})
        kind = "Gaussian" if stated["nominal"] else "native"
        yield ifo, duration(seconds(own)), analysed_band(own), *(f"{n:,}" for n in counts), kind
