"""Whether a release's detectors have events at different rates."""

from itertools import combinations
from typing import Any

import polars as pl
from scipy.special import betainc

from dante.errors import DanteError
from dante.families import rates
from dante.profile import DEFAULT_HALF_FOUND_SNR
from dante.report.colours import detector_colour
from dante.studies.output import Results, panels


def asymmetry(
    events: pl.DataFrame, windows: pl.DataFrame, half_found: float = DEFAULT_HALF_FOUND_SNR
) -> Results:
    """Compare the rates of all events, and of those loud enough for any detector's threshold.

    `half_found` is the `half_found_snr` of the release's profile.
    """
    events = events.with_columns(family_id=pl.lit("all"))
    figure, axes = panels(2)
    rows = []
    for least, panel in zip((0.0, rates.common_snr(half_found)), axes, strict=True):
        counted = events.filter(pl.col("snr") >= least)
        counts = {ifo: n for (_, ifo), n in rates.family_counts(counted, windows, ["all"])}
        if len(counts) < 2:
            raise DanteError(f"the release has analysed time of {', '.join(counts)} alone")
        rows += [
            {"min_snr": least, "ifo": ifo, "other": other} | compare(counts[ifo], counts[other])
            for other, ifo in combinations(counts, 2)
        ]
        for _, ifo, _, rate, low, high in rates.family_rates(counted, windows, ["all"]).iter_rows():
            errors = [[rate - low], [high - rate]]
            panel.bar(ifo, rate, yerr=errors, color=detector_colour(ifo), capsize=4)
        panel.set(ylabel="events an hour", title=f"SNR {least:g} or more" if least else "All")
    return {"asymmetry": pl.DataFrame(rows)}, figure


def compare(own: rates.Count, other: rates.Count) -> dict[str, Any]:
    """Test the ratio of two rates. Given their sum, a count is binomial, with the hours as odds."""
    burstiness = max(own.burstiness, other.burstiness)
    here, there = own.events / burstiness, other.events / burstiness
    low, high = rates.ratio_interval(own, other, rates.SIGNIFICANCE)
    expected = own.hours / (own.hours + other.hours)
    return {
        "events": own.events,
        "other_events": other.events,
        "hours": own.hours,
        "other_hours": other.hours,
        "ratio": own.rate / other.rate if other.events else None,
        "low": low,
        "high": high,
        "burstiness": burstiness,
        "p_binomial": _two_sided(own.events, other.events, expected),
        "p_bursts": _two_sided(here, there, expected),
    }


def _two_sided(here: float, there: float, expected: float) -> float:
    """Give twice the smaller tail of a binomial, whose counts need not be whole."""
    as_many = betainc(here, there + 1, expected) if here else 1.0
    as_few = betainc(there, here + 1, 1 - expected) if there else 1.0
    return float(min(2 * as_many, 2 * as_few, 1))
