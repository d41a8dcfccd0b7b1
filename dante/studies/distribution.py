"""The law of the windows' scores, and the rates that thresholds taken from it really give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch
from numpy.typing import NDArray
from scipy import optimize, stats

from dante.errors import DanteError
from dante.shares import share
from dante.studies.output import Results, panels
from dante.studies.sample import Sample
from dante.studies.thresholds import empirical_threshold

Values = NDArray[np.float64]
DEVIATIONS = 2.5
DYNAMIC_RATE = float(stats.norm.sf(DEVIATIONS))
RATES = (0.1, 0.05, 0.01, DYNAMIC_RATE, 1e-3, 5e-4, 1e-4, 5e-5)
FEWEST_ABOVE = 3
"""An empirical threshold needs this many windows above it, or its rate is not resolved."""
TAIL_SHARE = 0.05
FEWEST_IN_TAIL = 20
STRETCHES = 8
FEWEST_IN_STRETCH = 10
"""Among fewer windows, hardly one could lie 2.5 deviations above their mean."""


@dataclass(frozen=True)
class TailFit:
    """A fit is a frozen scipy `law`, cut to the range from `start` to 1 and normalised there."""

    law: Any
    start: float

    def survival(self, values: Values) -> Values:
        return np.asarray((self.law.sf(values) - self.law.sf(1)) / self._mass)

    def log_likelihood(self, tail: Values) -> float:
        with np.errstate(all="ignore"):
            total = float(np.sum(self.law.logpdf(tail) - np.log(self._mass)))
        return total if np.isfinite(total) else -np.inf

    def aic(self, tail: Values) -> float:
        """Give Akaike's criterion, which charges for each parameter. Lower is better."""
        return 2 * (len(self.law.args) - self.log_likelihood(tail))

    @property
    def _mass(self) -> Any:
        return self.law.sf(self.start) - self.law.sf(1)


def fit_tails(values: Values, start: float) -> dict[str, TailFit]:
    """Fit a GEV and a Beta law to the `values` above `start`, by maximum likelihood."""
    mean, deviation, tail = values.mean(), values.std(), values[values > start]
    size = max(mean * (1 - mean) / deviation**2 - 1, 1)
    # At zero, each law has about the mean and the deviation of all values.
    laws = {
        "gev": (
            3,
            lambda x: stats.genextreme(x[0], mean + x[1] * deviation, deviation * np.exp(x[2])),
        ),
        "beta": (2, lambda x: stats.beta(*(size * np.array([mean, 1 - mean]) * np.exp(x)))),
    }

    def fit(count: int, law: Any) -> TailFit:
        simplex = np.vstack([np.zeros(count), -0.3 * np.eye(count)])
        best = optimize.minimize(
            lambda x: -TailFit(law(x), start).log_likelihood(tail),
            simplex[0],
            method="Nelder-Mead",
            bounds=[(-20, 20)] * count,
            options={"initial_simplex": simplex, "xatol": 0.01, "fatol": 1e-3},
        )
        return TailFit(law(best.x), start)

    return {name: fit(*law) for name, law in laws.items()}


def distribution(sample: Sample, windows: int) -> Results:
    spans, maps, live = sample.scores(windows)
    if len(spans) < 2 * FEWEST_IN_STRETCH:
        raise DanteError(f"{len(spans)} whole windows are too few; {2 * FEWEST_IN_STRETCH} will do")
    scale = sample.scorer.background.scale(live)
    # A Beta needs bounds. With a single k, this gives back the mean of the Top-k cosine distances.
    bounds = 0.0, 1 + sample.profile.scan.brightness_weight
    least, most = (scale.score(torch.full(live.shape, bound)) for bound in bounds)
    starts = np.array([span.start for span in spans], float)
    scores = ((scale.score(maps) - least) / (most - least)).double().numpy()[np.argsort(starts)]
    figure, (tail, rates, variation) = panels(3)
    facts = moments(scores)

    ordered = np.sort(scores)
    above = np.arange(len(scores), 0, -1) / len(scores)
    tail.semilogy(ordered, above, ".", color="black", markersize=3, label="windows")
    grid = np.linspace(ordered[0], ordered[-1])
    tail.plot(grid, stats.norm.sf(grid, scores.mean(), scores.std()), label="Gaussian")
    if (count := int(TAIL_SHARE * len(scores))) >= FEWEST_IN_TAIL:
        highest = ordered[-count:]
        for name, fit in fit_tails(scores, ordered[-count - 1]).items():
            facts[f"{name}_log_likelihood"] = fit.log_likelihood(highest)
            facts[f"{name}_aic"] = fit.aic(highest)
            tail.plot(highest, fit.survival(highest) * above[-count], label=name.upper())
    tail.set(xlabel="score", ylabel="share of windows above", ylim=(above[-1] / 3, 1.5))
    tail.legend()

    points = operating_points(scores)
    for (rule,), own in points.group_by("rule", maintain_order=True):
        errors = abs(own.select("low", "high").to_numpy().T - own["rate"].to_numpy())
        rates.errorbar(own["nominal"], own["rate"], errors, fmt="o", capsize=3, label=rule)
    rates.axline((0.01, 0.01), (0.1, 0.1), color="grey", lw=0.8)
    rates.set(xscale="log", yscale="log", xlabel="nominal rate", ylabel="measured rate")
    rates.legend()

    parts = stretches(np.sort(starts), scores)
    facts["stretches_differ_p"] = stats.kruskal(*_cut(scores)).pvalue
    numbers = np.arange(len(parts)) + 1
    variation.errorbar(numbers, parts["mean"], parts["deviation"], fmt="o", label="mean, deviation")
    variation.plot(numbers, parts["dynamic_threshold"], "_", ms=14, label="dynamic threshold")
    variation.set(xlabel="stretch", ylabel="score")
    variation.legend()
    table = pl.DataFrame({"statistic": list(facts), "value": list(map(float, facts.values()))})
    return {"distribution": table, "thresholds": points, "stretches": parts}, figure


def moments(scores: Values) -> dict[str, float]:
    # Shapiro and Wilk's p-value is known for samples of up to 5,000.
    test = stats.shapiro(scores[:: -(-len(scores) // 5000)])
    return {
        "windows": len(scores),
        "mean": scores.mean(),
        "deviation": scores.std(ddof=1),
        "highest": scores.max(),
        "skewness": stats.skew(scores),
        "excess_kurtosis": stats.kurtosis(scores),
        "shapiro_w": test.statistic,
        "shapiro_p": test.pvalue,
    }


def operating_points(scores: Values) -> pl.DataFrame:
    """Measure false alarms in each half of `scores` by the other's threshold.

    The table gives the mean of the two thresholds.
    """
    halves = np.array_split(scores, 2)
    rules = {("dynamic", DYNAMIC_RATE): [dynamic_threshold(half) for half in halves]}
    for rate in RATES:
        if rate * len(halves[1]) >= FEWEST_ABOVE:
            rules["empirical", rate] = [empirical_threshold(half, rate) for half in halves]
    return pl.DataFrame(
        {"rule": rule, "nominal": rate, "threshold": (first + second) / 2}
        | share("rate", np.concatenate([halves[0] > second, halves[1] > first]))
        for (rule, rate), (first, second) in rules.items()
    )


def stretches(starts: Values, scores: Values) -> pl.DataFrame:
    """Cut windows, in order of time, into equal parts, and give each its dynamic threshold."""
    return pl.DataFrame(
        {
            "start": int(times[0]),
            "windows": len(part),
            "mean": part.mean(),
            "deviation": part.std(ddof=1),
            "dynamic_threshold": dynamic_threshold(part),
            "rate": (part > dynamic_threshold(part)).mean(),
        }
        for times, part in zip(_cut(starts), _cut(scores), strict=True)
    )


def dynamic_threshold(scores: Values) -> float:
    return float(scores.mean() + DEVIATIONS * scores.std(ddof=1))


def _cut(values: Values) -> list[Values]:
    return np.array_split(values, min(STRETCHES, len(values) // FEWEST_IN_STRETCH))
