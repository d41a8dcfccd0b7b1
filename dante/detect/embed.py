"""Rendered windows as all that an index needs to score them."""

from typing import NamedTuple

from torch import Tensor

from dante.detect.encoder import Encoder
from dante.detect.index import patch_scores
from dante.signal.images import Rendered


class Embedded(NamedTuple):
    tokens: Tensor
    """[window, row, column, feature]."""
    glare: Tensor
    """What the brightest place in each patch adds to its score: [window, row, column]."""

    def scores(self, centroids: Tensor) -> Tensor:
        """Of each patch against an index: [window, row, column], on the CPU."""
        return (patch_scores(self.tokens, centroids) + self.glare).cpu()

    def only(self, windows: list[int]) -> "Embedded":
        return Embedded(self.tokens[windows], self.glare[windows])


def embed(rendered: Rendered, encoder: Encoder, windows: list[int] | None = None) -> Embedded:
    """Of all the windows, or of those with these numbers."""
    chosen = slice(None) if windows is None else windows
    tokens = encoder.scan_tokens(rendered.images[chosen], rendered.frames.scan)
    return Embedded(tokens, rendered.glare[chosen])
