"""The papers' scan: their image and tokens, and one candidate for each flagged window."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from dante.detect.embedder import Embedder
from dante.detect.encoder import TOKEN_SIZE
from dante.detect.score import Scorer
from dante.events.localise import Found
from dante.paper.images import paper_images
from dante.paper.labelled import LabelledCalibration
from dante.scanner import Scanner, Scored
from dante.signal.frames import Frames
from dante.signal.images import Rendered


class PaperEmbedder(Embedder):
    """Shows the encoder the papers' image, or scores its CLS token alone, or does both."""

    def images(self, rendered: Rendered) -> Tensor:
        if self.profile.scan.rendering != "paper":
            return super().images(rendered)
        pairs = zip(rendered.whitened.blocks, rendered.whitened.whiteners, strict=True)
        return torch.cat([paper_images(block, whitener) for block, whitener in pairs])

    def tokens(self, images: Tensor) -> Tensor:
        if self.profile.scan.tokens == "cls":
            return self.encoder.sequences(images, self.profile.scan.depth)[:, None, :1].clone()
        # The rows of the papers' image are time.
        return super().tokens(images).transpose(1, 2).contiguous()

    def summarise(self, parts: Iterable[Tensor], size: int) -> Tensor:
        if self.profile.scan.tokens != "cls":
            return super().summarise(parts, size)
        return torch.cat([part.flatten(0, -2) for part in parts] or [torch.empty(0)]).half()


class CandidateScanner(Scanner):
    """Makes one candidate of each flagged window, with its MIL vector, verdict and class."""

    @property
    def features(self) -> int:
        return TOKEN_SIZE

    def localise(self, scored: Scored, number: int) -> list[Found]:
        """Give the window's candidate, which lies at its loudest event."""
        if not (parts := super().localise(scored, number)):
            return []
        loudest = max(parts, key=lambda each: (not each.part.is_tail, each.part.snr))
        scale = self._native.background.scale(scored.rendered.live[number])
        rescored = float(scale.score(self._native.patch_scores(scored.embedded.only([number]))[0]))
        details = {"native_score": rescored, "verdict": verdict(rescored, scale.interval)}
        if isinstance(made := self.scorer.calibration, LabelledCalibration):
            label, cosine = made.labelled.nearest(self._vector(scored, number).numpy())
            known = cosine >= self.profile.events.known_cosine
            details |= {"nearest_class": label, "class_cosine": cosine, "known_class": known}
        (own,) = self.scorer.judge(scored.patches[[number]], scored.rendered.live[[number]])
        part = replace(loudest.part, score=own.score, p_value=own.p_value, details=details)
        return [loudest._replace(part=part)]

    def descriptors(self, scored: Scored, found: list[Found], centred: Frames) -> Tensor:
        return torch.stack([self._vector(scored, each.number) for each in found])

    @cached_property
    def _native(self) -> Scorer:
        """Give the scorer of the quiet windows' index, which judges what a labelled one flags."""
        made = self.scorer.calibration.of_quiet_noise
        return Scorer(made, self.profile.calibration, self.encoder.device)

    def _vector(self, scored: Scored, number: int) -> Tensor:
        window = (
            scored.embedded.tokens[number],
            scored.patches[number],
            scored.rendered.live[number],
        )
        return mil_vector(*window, max(self.profile.calibration.top_k))


def mil_vector(tokens: Tensor, patches: Tensor, live: Tensor, k: int) -> Tensor:
    """Give the unit mean [feature] of the `k` best live tokens [row, column, feature].

    `patches` and `live` are [row, column], on the CPU.
    """
    highest = patches[live].topk(min(k, int(live.sum()))).indices
    return torch.nn.functional.normalize(tokens.cpu()[live][highest].mean(0), dim=0)


def verdict(score: float, interval: tuple[float, float]) -> str:
    """Judge a native score by the 95% interval of its threshold."""
    low, high = interval
    return "robust" if score > high else "ambiguous" if score >= low else "background"
