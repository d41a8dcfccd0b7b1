"""Rates of families, with intervals that allow for bursts, and their changes between releases."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from dante.profile import DEFAULT_HALF_FOUND_SNR
from dante.release.coverage import ANALYSED
from dante.release.schema import conform, polars_schema

COMMON_SNR = 8.0
"""The default scan finds a louder tile in any run, so such rates ignore the run's threshold."""
BLOCKS = 20
"""The scatter of counts is measured between this many equal parts of a detector's live time."""
SIGNIFICANCE = 0.05


class Count(NamedTuple):
    events: int
    hours: float
    burstiness: float
    """Burstiness is the count's variance over that of a Poisson count, and is at least 1."""

    @property
    def rate(self) -> float:
        return self.events / self.hours

    @property
    def independent(self) -> float:
        """Give the Poisson count that would be as certain as this one."""
        return self.events / self.burstiness


def common_snr(half_found: float) -> float:
    """Give the SNR above which rates are compared, for a scan with this `half_found_snr`."""
    return COMMON_SNR * half_found / DEFAULT_HALF_FOUND_SNR


def family_rates(events: pl.DataFrame, windows: pl.DataFrame, ids: list[str]) -> pl.DataFrame:
    from scipy.special import gammaincinv

    rows = []
    for (family_id, ifo), count in family_counts(events, windows, ids):
        scale = count.burstiness / count.hours
        low = gammaincinv(count.independent, SIGNIFICANCE / 2) if count.events else 0.0
        high = gammaincinv(count.independent + 1, 1 - SIGNIFICANCE / 2)
        rows.append((family_id, ifo, count.events, count.rate, low * scale, high * scale))
    return pl.DataFrame(rows, polars_schema("rates"), orient="row")


def rate_changes(
    before: tuple[pl.DataFrame, pl.DataFrame],
    after: tuple[pl.DataFrame, pl.DataFrame],
    ids: list[str],
    half_found: float = DEFAULT_HALF_FOUND_SNR,
) -> pl.DataFrame:
    """Give the rows of `changes` between two releases, each given as its events and windows.

    The intervals hold 95% for all families and detectors together. `half_found` is the
    `half_found_snr` of the profile that both releases were scanned with.
    """
    least = common_snr(half_found)
    old, new = (
        dict(family_counts(events.filter(pl.col("snr") >= least), windows, ids))
        for events, windows in (before, after)
    )
    compared = sorted(old.keys() & new.keys())
    rows = []
    for family_id, ifo in compared:
        then, now = old[family_id, ifo], new[family_id, ifo]
        low, high = ratio_interval(now, then, SIGNIFICANCE / len(compared))
        if (low or 0) > 1 or (high is not None and high < 1):
            rows.append(
                {
                    "family_id": family_id,
                    "change": "rose" if now.rate > then.rate else "fell",
                    "ifo": ifo,
                    "min_snr": least,
                    "rate_before": then.rate,
                    "rate_after": now.rate,
                    "ratio_low": low,
                    "ratio_high": high,
                }
            )
    return conform(pl.DataFrame(rows), "changes")


def ratio_interval(own: Count, other: Count, significance: float) -> tuple[float | None, ...]:
    """Give the two ends of an interval for the ratio of two rates, with None for an open end."""
    from scipy.special import betaincinv

    burstiness = max(own.burstiness, other.burstiness)
    here, there = own.events / burstiness, other.events / burstiness
    # Given their sum, a count is binomial, with odds in proportion to the rates' ratio.
    least = float(betaincinv(here, there + 1, significance / 2)) if here else 0.0
    most = float(betaincinv(here + 1, there, 1 - significance / 2)) if there else 1.0
    return tuple(s / (1 - s) * other.hours / own.hours if s < 1 else None for s in (least, most))


def family_counts(
    events: pl.DataFrame, windows: pl.DataFrame, ids: list[str]
) -> Iterator[tuple[tuple[str, str], Count]]:
    """Count the events of each of the families `ids` in each detector that has analysed time."""
    times = events.select("family_id", "ifo", "time").partition_by("family_id", "ifo", as_dict=True)
    for (ifo,), own in (
        windows.filter(ANALYSED).sort("ifo", "start").group_by("ifo", maintain_order=True)
    ):
        starts = own["start"].to_numpy()
        live = np.cumsum(own["end"].to_numpy() - starts)
        edges = starts[np.searchsorted(live, live[-1] * np.arange(1, BLOCKS) / BLOCKS)]
        for family_id in ids:
            members = times.get((family_id, ifo), events.clear())["time"].to_numpy()
            counts = np.bincount(np.searchsorted(edges, members), minlength=BLOCKS)
            burstiness = counts.var(ddof=1) / counts.mean() if len(members) else 1.0
            yield (family_id, ifo), Count(len(members), live[-1] / 3600, max(burstiness, 1.0))
