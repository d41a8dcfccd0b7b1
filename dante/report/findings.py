"""Word a scan's findings once for the terminal, Prefect's UI and the report."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import polars as pl

from dante.release.coverage import ANALYSED, seconds
from dante.release.provenance import Thresholds, at_floor
from dante.release.read import Release
from dante.report.text import band, bound, counted, duration, figure, utc

CLEAR_AND_FAINT = (
    "A clear event scores above every quiet window of the calibration. A faint one may be noise."
)
GAUSSIAN = (
    "Gaussian: the threshold comes from simulated noise. Real noise passes it more often, so the "
    "number of false alarms is not known. A run on enough quiet time makes its own threshold."
)
DETECTOR_HEADINGS = ("Detector", "Analysed", "Band", "Events", "Clear", "Faint", "Calibration")
LINE_HEADINGS = ("Line in", "From GPS", "Until GPS", "Hz", "Range (Hz)")


class PValues(NamedTuple):
    noise: str
    novelty: str | None


def p_values(event: Mapping[str, Any], release: Release) -> PValues:
    """Write out an event's two p-values. One that is at its floor is only a bound."""
    noise, novelty = event["p_value"], event["novelty_p"]
    row = pl.DataFrame({"ifo": event["ifo"], "p_value": noise})
    stated = bound(noise) if at_floor(row, release.thresholds).item() else figure(noise)
    if novelty is None:
        return PValues(stated, None)
    floor = release.provenance.get("novelty_p_floor")  # format 1 does not record it
    return PValues(stated, bound(floor) if floor and novelty <= floor else figure(novelty))


def clear_and_faint(events: pl.DataFrame, thresholds: Thresholds) -> tuple[int, int]:
    """Count the events that are clear of the noise, and the others."""
    clear = int(at_floor(events, thresholds).sum())
    return clear, len(events) - clear


def analysed_band(windows: pl.DataFrame) -> str:
    """State the widest band in which one detector was analysed, and whether it varied."""
    bands = windows.filter(ANALYSED).select("fstart", "fend").drop_nulls().unique()
    if bands.is_empty():
        return figure(None)
    widest = band(min(bands["fstart"]), max(bands["fend"]))
    return widest if len(bands) == 1 else f"within {widest}"


def detector_rows(
    windows: pl.DataFrame, events: pl.DataFrame, thresholds: Thresholds
) -> Iterator[tuple[str, ...]]:
    """Give the cells under DETECTOR_HEADINGS, from each detector's record of its threshold."""
    for ifo, stated in thresholds.items():
        own, found = windows.filter(ifo=ifo), events.filter(ifo=ifo)
        counts = len(found), *clear_and_faint(found, thresholds)
        kind = "Gaussian" if stated["nominal"] else "native"
        yield ifo, duration(seconds(own)), analysed_band(own), *(f"{n:,}" for n in counts), kind


def line_rows(lines: pl.DataFrame, most: int) -> list[tuple[str, ...]]:
    """Give the cells under LINE_HEADINGS for the `most` longest lines, in order of time."""
    longest = lines.sort(pl.col("tstart") - pl.col("tend"), "ifo", "tstart", "frequency").head(most)
    shown = longest.sort("ifo", "tstart", "frequency")
    columns = shown.select("ifo", "tstart", "tend", "frequency", "fstart", "fend")
    return [
        (ifo, f"{start:.0f}", f"{end:.0f}", f"{frequency:.1f}", f"{low:.1f} to {high:.1f}")
        for ifo, start, end, frequency, low, high in columns.iter_rows()
    ]


def count_lines(lines: pl.DataFrame, most: int) -> str:
    listed = f", of which the {most} longest are listed" if len(lines) > most else ""
    return f"The scan found {counted(len(lines), 'line')}{listed}."


def beyond_mergers(windows: pl.DataFrame, listed_until: float) -> str | None:
    """Word the warning for analysed time after the GPS time `listed_until`, if there is any."""
    later = windows.filter(pl.col("end") > listed_until)
    if not (beyond := seconds(later.with_columns(pl.col("start").clip(listed_until)))):
        return None
    return (
        f"{duration(beyond)} of analysed time lie after {utc(listed_until)} UTC, where the table "
        "of mergers ends. A merger in that time is not marked, and flags may cover it. Give a "
        "newer table with --mergers."
    )


def merger_warning(release: Release) -> str | None:
    until = release.provenance.get("mergers_listed_until")
    return beyond_mergers(release.windows, until) if until else None
