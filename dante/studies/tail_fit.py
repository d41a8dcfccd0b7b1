"""Laws for the upper tail of values from 0 to 1, fitted so that their likelihoods compare."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, stats

Values = NDArray[np.float64]


@dataclass(frozen=True)
class TailFit:
    """A frozen scipy `law`, cut to the range from `start` to 1 and scaled to a total of one."""

    law: Any
    start: float

    def survival(self, values: Values) -> Values:
        return np.asarray((self.law.sf(values) - self.law.sf(1)) / self._mass)

    def log_likelihood(self, tail: Values) -> float:
        with np.errstate(all="ignore"):
            total = float(np.sum(self.law.logpdf(tail) - np.log(self._mass)))
        return total if np.isfinite(total) else -np.inf

    def aic(self, tail: Values) -> float:
        """Akaike's criterion, which charges for each parameter; the lower is the better."""
        return 2 * (len(self.law.args) - self.log_likelihood(tail))

    @property
    def _mass(self) -> Any:
        return self.law.sf(self.start) - self.law.sf(1)


def fit_tails(values: Values, start: float) -> dict[str, TailFit]:
    """The likeliest GEV and Beta for the `values` above `start`."""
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
