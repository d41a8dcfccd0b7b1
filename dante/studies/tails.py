"""Whether the tail of the patch scores differs between two sets of strain, on the first's index."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dante.errors import DanteError
from dante.shares import plot_interval, share
from dante.simulate.noise import Noise, restless_noise
from dante.studies.output import Results, panels
from dante.studies.sample import Sample
from dante.studies.testbed import Testbed

QUANTILES = np.array([0.5, 0.75, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998])
FEWEST_ABOVE = 5
"""A quantile is reported only if this many patches lie above it."""
FEWEST_WINDOWS = 10
RESAMPLES = 400

Patches = NDArray[np.float32]
"""Patch scores are laid out as [window, patch]."""


@dataclass(frozen=True)
class RestlessTestbed(Testbed):
    """This testbed simulates other noise, with lines and a drifting spectrum."""

    def noise(self, ifo: str) -> Noise:
        return restless_noise(super().noise(ifo).seed + 1)


def tails(first: Sample, second: Sample, windows: int) -> Results:
    batches = [sample.scores(windows, scorer=first.scorer) for sample in (first, second)]
    if (fewest := min(len(batch.spans) for batch in batches)) < FEWEST_WINDOWS:
        raise DanteError(f"{fewest} whole windows are too few; {FEWEST_WINDOWS} will do")
    live = batches[0].live
    table = compare(*(batch.values[:, live].numpy() for batch in batches), seed=first.testbed.seed)
    scale = first.scorer.background.scale(live)
    alarms = pl.DataFrame(
        {"ground": name, "windows": len(maps)}
        | share("rate", (scale.score(maps) > scale.threshold).numpy())
        for name, (_, maps, _) in zip(("first", "second"), batches, strict=True)
    )

    figure, (quantiles, shifts) = panels(2)
    around = table.with_columns(pl.col("low", "high") + pl.col("first"))
    plot_interval(quantiles, table["first"], around, "second")
    quantiles.plot(table["first"], table["first"], color="grey", lw=0.8)
    quantiles.set(xlabel="patch score, first", ylabel="patch score, second")
    plot_interval(shifts, 1 - table["quantile"], table, "shift")
    shifts.axhline(0, color="grey", lw=0.8)
    shifts.set(xscale="log", xlabel="share of patches above", ylabel="second minus first")
    shifts.invert_xaxis()
    return {"tails": table, "alarms": alarms}, figure


def compare(first: Patches, second: Patches, *, seed: int) -> pl.DataFrame:
    """Give quantiles and their shift, with a 95% interval from resampling whole windows."""
    random = np.random.default_rng(seed)
    levels = QUANTILES[(1 - QUANTILES) * min(first.size, second.size) >= FEWEST_ABOVE]

    def resampled(patches: Patches) -> NDArray[np.float64]:
        return np.asarray(np.quantile(random.choice(patches, len(patches)), levels))

    shifts = [resampled(second) - resampled(first) for _ in range(RESAMPLES)]
    low, high = np.quantile(shifts, [0.025, 0.975], axis=0)
    before, after = np.quantile(first, levels), np.quantile(second, levels)
    columns = {"first": before, "second": after, "shift": after - before, "low": low, "high": high}
    return pl.DataFrame({"quantile": levels, **columns})
