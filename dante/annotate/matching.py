"""Which event a labelled time, or an earlier event's peak, belongs to. Events may overlap."""

import numpy as np
import polars as pl

SLACK = 0.1
"""A peak may lie this many seconds outside an event, as two searches disagree by so much."""
BAND_SLACK = 1.5
"""An earlier peak may lie outside an event's band by this factor in frequency."""


def peaks_inside(events: pl.DataFrame, peaks: pl.DataFrame) -> pl.DataFrame:
    """Pair each event with all the `peaks` of its detector that lie within SLACK of its extent.

    `event` and `peak` are rows of the two tables, and `apart` is the seconds between their times.
    """
    events = events.select("ifo", "time", "tstart", "tend").with_row_index("event")
    peaks = peaks.select("ifo", "time").with_row_index("peak").sort("time")
    pairs = [pl.DataFrame(schema={"event": pl.UInt32, "peak": pl.UInt32, "apart": pl.Float64})]
    for (ifo,), own in events.partition_by("ifo", as_dict=True).items():
        others = peaks.filter(ifo=ifo)
        times = others["time"].to_numpy()
        first = np.searchsorted(times, own["tstart"].to_numpy() - SLACK)
        counts = np.searchsorted(times, own["tend"].to_numpy() + SLACK, side="right") - first
        hosts = own[np.repeat(np.arange(len(own)), counts)]
        guests = others[np.arange(len(hosts)) + np.repeat(first - counts.cumsum() + counts, counts)]
        apart = (hosts["time"] - guests["time"]).abs()
        pairs.append(hosts.select("event", guests["peak"], apart=apart))
    return pl.concat(pairs)


def best_peaks(pairs: pl.DataFrame, misfit: pl.Expr, event_count: int) -> pl.Series:
    """Give the row of each event's peak, or null, so that no peak serves two events.

    Each peak goes to the event with the least `misfit`, and each event keeps the best that it gets.
    """
    best = (
        pairs.sort(misfit, "event", "peak")
        .unique("peak", keep="first", maintain_order=True)
        .unique("event", keep="first")
    )
    unmatched = pl.repeat(None, event_count, dtype=pl.UInt32, eager=True)
    return unmatched.scatter(best["event"], best["peak"])


def match_events(events: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """Give each event the `event_id`, `family_id` and `label` of the earlier one that it continues.

    That one peaked inside it, in time and frequency. No earlier event is continued twice.
    """
    pairs = peaks_inside(events, earlier)
    pairs = pairs.with_columns(
        *events.select("tstart", "tend", "frequency", "fstart", "fend")[pairs["event"]],
        then=earlier["frequency"].gather(pairs["peak"]),
    )
    in_band = pl.col("then").is_between(pl.col("fstart") / BAND_SLACK, pl.col("fend") * BAND_SLACK)
    # The peak of a long event wanders farther from one scan to the next than that of a short one.
    lateness = pl.col("apart") / (pl.col("tend") - pl.col("tstart") + SLACK)
    octaves = (pl.col("then") / pl.col("frequency")).log(2).abs()
    misfit = lateness + octaves.fill_null(0)
    rows = best_peaks(pairs.filter(in_band.fill_null(True)), misfit, len(events))
    return earlier.select(pl.col("event_id", "family_id", "label").gather(rows))
