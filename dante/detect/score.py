"""From patch scores to a window's score, threshold and p-value."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.detect.calibration import Calibration
from dante.detect.embedder import Embedded
from dante.profile import CalibrationSettings

RESAMPLES = 1000


def block_interval(scores: NDArray[np.float32], rank: int, seed: int) -> tuple[float, float]:
    """Give a 95% interval for the `rank`th highest of `scores`, which are in order of time.

    Each resample strings together runs of n^(1/3) consecutive scores.
    """
    count = len(scores)
    length = round(count ** (1 / 3))
    shape = (RESAMPLES, math.ceil(count / length), 1)
    firsts = np.random.default_rng(seed).integers(count - length + 1, size=shape)
    resamples = scores[(firsts + np.arange(length)).reshape(RESAMPLES, -1)[:, :count]]
    low, high = np.quantile(np.sort(resamples)[:, -rank], (0.025, 0.975))
    return float(low), float(high)


def top_k_means(patches: Tensor, top_k: tuple[int, ...]) -> Tensor:
    """Give the mean of the k highest patch scores, for each k: [..., patch] to [..., k]."""
    counts = torch.tensor(top_k, device=patches.device).clamp(max=patches.shape[-1])
    highest = patches.topk(min(max(top_k), patches.shape[-1])).values
    return highest.cumsum(-1)[..., counts - 1] / counts


@dataclass(frozen=True)
class Scale:
    """This holds what quiet windows score when only the patches `live` [row, column] count."""

    settings: CalibrationSettings
    live: Tensor
    mean: Tensor
    deviation: Tensor
    in_order: NDArray[np.float32]
    """The scores of the quiet windows, as they were read."""

    @cached_property
    def background(self) -> NDArray[np.float32]:
        """Give the quiet windows' scores, sorted."""
        return np.sort(self.in_order)

    def score(self, maps: Tensor) -> Tensor:
        """Give the largest standardised Top-k mean: [..., row, column] to [...]."""
        means = top_k_means(maps[..., self.live], self.settings.top_k)
        return ((means - self.mean) / self.deviation).amax(-1)

    def p_value(self, score: float) -> float:
        """Give the chance that a quiet window scores this high, at least 1 / (windows + 1)."""
        higher = len(self.background) - np.searchsorted(self.background, score)
        return float((higher + 1) / (len(self.background) + 1))

    @property
    def threshold(self) -> float:
        """Give the score above which a p-value is at most the false-alarm rate."""
        return float(self.background[-self._passing])

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Give a 95% interval for the threshold that an endless background would have."""
        from scipy.stats import binom

        if self.settings.interval == "bootstrap":
            return block_interval(self.in_order, self._passing, self.settings.seed)
        count = len(self.background)
        ranks = np.array(binom.interval(0.95, count, 1 - self.settings.false_alarm_rate), dtype=int)
        low, high = self.background[np.minimum(ranks - [1, 0], count - 1)].tolist()
        return low, high

    @property
    def _passing(self) -> int:
        return int(self.settings.false_alarm_rate * (len(self.background) + 1))


class Background:
    """Patch scores of quiet windows [window, row, column], which give a scale for any mask."""

    def __init__(self, maps: NDArray[np.float16], settings: CalibrationSettings) -> None:
        self.maps = torch.from_numpy(maps).float()
        self.typical = self.maps.mean(0)
        self.settings = settings
        self._cached_scale = lru_cache(maxsize=1024)(self._scale)

    def scale(self, live: Tensor) -> Scale:
        return self._cached_scale(live.numpy().tobytes())

    def _scale(self, mask: bytes) -> Scale:
        live = torch.tensor(list(mask), dtype=torch.bool).view_as(self.typical)
        means = top_k_means(self.maps[:, live], self.settings.top_k)
        unranked = Scale(self.settings, live, means.mean(0), means.std(0), np.empty(0, np.float32))
        return replace(unranked, in_order=unranked.score(self.maps).numpy())


class Verdict(NamedTuple):
    score: float
    threshold: float
    p_value: float


class Scorer:
    """A calibration, ready to score the tokens on `device`."""

    def __init__(
        self, calibration: Calibration, settings: CalibrationSettings, device: torch.device
    ) -> None:
        self.calibration = calibration
        self.centroids = torch.from_numpy(calibration.centroids).to(device, torch.float32)
        self.background = Background(calibration.background, settings)

    def patch_scores(self, embedded: Embedded) -> Tensor:
        """Score each patch against the index: [window, row, column], on the CPU."""
        return embedded.scores(self.centroids)

    def judge(self, patches: Tensor, live: Tensor) -> list[Verdict]:
        """Judge each window by quiet ones with the same `live` patches [window, row, column]."""
        verdicts = []
        masks, counts = live.unique_consecutive(dim=0, return_counts=True)
        for mask, windows in zip(masks, patches.split(counts.tolist()), strict=True):
            scale = self.background.scale(mask)
            scores = scale.score(windows).tolist()
            verdicts += [Verdict(score, scale.threshold, scale.p_value(score)) for score in scores]
        return verdicts
