"""Rates of families, with intervals that allow for bursts, and their changes between releases."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from dante.release.coverage import ANALYSED
from dante.release.schema import conform, polars_schema

COMMON_SNR = 8.0
"""Above this a tile is found in any run, so rates do not move with the threshold."""
BLOCKS = 20
"""Equal parts of a detector's live time, between which the scatter of counts is measured."""
SIGNIFICANCE = 0.05


class Count(NamedTuple):
    events: int
    hours: float
    burstiness: float
    """The variance of the count over a Poisson count's; at least 1."""

    @property
    def rate(self) -> float:
        return self.events / self.hours

    @property
    def independent(self) -> float:
        """The Poisson count that would be as certain."""
        return self.events / self.burstiness


def family_rates(events: pl.DataFrame, windows: pl.DataFrame, ids: list[str]) -> pl.DataFrame:
    from scipy.special import gammaincinv

    rows = []
    for (family_id, ifo), count in _counts(events, windows, ids):
        scale = count.burstiness / count.hours
        low = gammaincinv(count.independent, SIGNIFICANCE / 2) if count.events else 0.0
        high = gammaincinv(count.independent + 1, 1 - SIGNIFICANCE / 2)
        rows.append((family_id, ifo, count.events, count.rate, low * scale, high * scale))
    return pl.DataFrame(rows, polars_schema("rates"), orient="row")


def rate_changes(
    before: tuple[pl.DataFrame, pl.DataFrame],
    after: tuple[pl.DataFrame, pl.DataFrame],
    ids: list[str],
) -> pl.DataFrame:
    """Rows of `changes` between two releases, each given as its events and windows.

    The intervals hold 95% for all families and detectors together.
    """
    from scipy.special import betaincinv

    old, new = (
        dict(_counts(events.filter(pl.col("snr") >= COMMON_SNR), windows, ids))
        for events, windows in (before, after)
    )
    compared = sorted(old.keys() & new.keys())
    rows = []
    for family_id, ifo in compared:
        then, now = old[family_id, ifo], new[family_id, ifo]
        burstiness = max(then.burstiness, now.burstiness)
        earlier, later = then.events / burstiness, now.events / burstiness
        # Given their sum, the later count is binomial, with odds in proportion to the rates' ratio.
        tail = SIGNIFICANCE / 2 / len(compared)
        least = betaincinv(later, earlier + 1, tail) if later else 0.0
        most = betaincinv(later + 1, earlier, 1 - tail) if earlier else 1.0
        low, high = (
            share / (1 - share) * then.hours / now.hours if share < 1 else None
            for share in (float(least), float(most))
        )
        if (low or 0) > 1 or (high is not None and high < 1):
            rows.append(
                {
                    "family_id": family_id,
                    "change": "rose" if now.rate > then.rate else "fell",
                    "ifo": ifo,
                    "min_snr": COMMON_SNR,
                    "rate_before": then.rate,
                    "rate_after": now.rate,
                    "ratio_low": low,
                    "ratio_high": high,
                }
            )
    return conform(pl.DataFrame(rows), "changes")


def _counts(
    events: pl.DataFrame, windows: pl.DataFrame, ids: list[str]
) -> Iterator[tuple[tuple[str, str], Count]]:
    """For each of the families `ids` and each detector that has analysed time."""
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
