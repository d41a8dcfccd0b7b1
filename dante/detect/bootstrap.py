"""How well a threshold is known when neighbouring windows are alike."""

import math

import numpy as np
from numpy.typing import NDArray

RESAMPLES = 1000


def block_interval(scores: NDArray[np.float32], rank: int, seed: int) -> tuple[float, float]:
    """A 95% interval for the `rank`th highest of `scores`, which are in order of time.

    Each resample strings together runs of n^(1/3) consecutive scores.
    """
    count = len(scores)
    length = round(count ** (1 / 3))
    shape = (RESAMPLES, math.ceil(count / length), 1)
    firsts = np.random.default_rng(seed).integers(count - length + 1, size=shape)
    resamples = scores[(firsts + np.arange(length)).reshape(RESAMPLES, -1)[:, :count]]
    low, high = np.quantile(np.sort(resamples)[:, -rank], (0.025, 0.975))
    return float(low), float(high)
