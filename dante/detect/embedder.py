"""The embedder turns rendered windows into all that an index needs to score them."""

from collections.abc import Iterable
from typing import NamedTuple

from torch import Tensor

from dante.detect.encoder import Encoder
from dante.detect.index import build_index, patch_scores
from dante.profile import Profile
from dante.signal.images import Rendered


class Embedded(NamedTuple):
    tokens: Tensor
    """The tokens: [window, row, column, feature]."""
    brightness_scores: Tensor
    """The brightest place in each patch adds this to its score: [window, row, column]."""

    def scores(self, centroids: Tensor) -> Tensor:
        """Score each patch against an index: [window, row, column], on the CPU."""
        return (patch_scores(self.tokens, centroids) + self.brightness_scores).cpu()

    def only(self, windows: list[int]) -> "Embedded":
        return Embedded(self.tokens[windows], self.brightness_scores[windows])


class Embedder:
    """Turns rendered windows into the tokens that are scored, and tokens into an index."""

    def __init__(self, profile: Profile, encoder: Encoder) -> None:
        self.profile, self.encoder = profile, encoder

    def embed(self, rendered: Rendered, windows: list[int] | None = None) -> Embedded:
        """Encode all of the rendered windows, or only those with these numbers."""
        chosen = slice(None) if windows is None else windows
        tokens = self.tokens(self.images(rendered)[chosen])
        return Embedded(tokens, rendered.brightness_scores[chosen])

    def images(self, rendered: Rendered) -> Tensor:
        """Give what the encoder sees, from 0 to 1: [window, channel, height, width]."""
        return rendered.images

    def tokens(self, images: Tensor) -> Tensor:
        """Give the tokens that are scored: [window, frequency, time, feature]."""
        return self.encoder.tokens(images, self.profile.scan.depth)

    def summarise(self, parts: Iterable[Tensor], size: int) -> Tensor:
        """Make an index of `size` centroids from a stream of tokens [..., feature]."""
        return build_index(parts, size, self.profile.calibration.seed)
