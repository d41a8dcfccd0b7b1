"""The first paper's candidate: a flagged window with its MIL vector, its verdict and its class."""

from dataclasses import replace

import torch
from torch import Tensor

from dante.detect.index import Embedded
from dante.detect.score import Scorer
from dante.events.event import Part
from dante.profile import Profile


def mil_vector(tokens: Tensor, patches: Tensor, live: Tensor, k: int) -> Tensor:
    """The unit mean of the `k` live tokens that score highest: [row, column, feature] to [feature].

    `patches` and `live` are [row, column], on the CPU.
    """
    highest = patches[live].topk(min(k, int(live.sum()))).indices
    return torch.nn.functional.normalize(tokens.cpu()[live][highest].mean(0), dim=0)


class Candidates:
    """`finder` flags the windows. If its index is labelled, the native one scores them again."""

    def __init__(self, finder: Scorer, profile: Profile) -> None:
        self.finder, self.profile = finder, profile
        native = finder.calibration.native
        device = finder.centroids.device
        self.native = Scorer(native, profile.calibration, device) if native else finder

    def make(
        self, part: Part, window: Embedded, patches: Tensor, live: Tensor
    ) -> tuple[Part, Tensor]:
        """A window's one candidate, at its loudest `part`, and its vector [feature].

        The finder's `patches` and `live` are [row, column].
        """
        (found,) = self.finder.judge(patches[None], live[None])
        scale = self.native.background.scale(live)
        rescored = float(scale.score(self.native.patch_scores(window)[0]))
        event = replace(
            part,
            score=found.score,
            p_value=found.p_value,
            native_score=rescored,
            verdict=verdict(rescored, scale.interval),
        )
        vector = mil_vector(window.tokens[0], patches, live, max(self.profile.calibration.top_k))
        if labelled := self.finder.calibration.labelled:
            label, cosine = labelled.nearest(vector.numpy())
            known = cosine >= self.profile.events.known_cosine
            event = replace(event, nearest_class=label, class_cosine=cosine, known_class=known)
        return event, vector


def verdict(score: float, interval: tuple[float, float]) -> str:
    low, high = interval
    return "robust" if score > high else "ambiguous" if score >= low else "background"
