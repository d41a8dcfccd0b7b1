"""The index: unit centroids that summarise the tokens of quiet noise."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor
from torch.nn.functional import normalize

TOKENS_HELD = 150_000
"""These take about 230 MB. A larger sample passes through in loads of this size."""
TOKENS_AT_ONCE = 4096
FIRST_ITERATIONS, LATER_ITERATIONS = 12, 2
SEEDING_ROUNDS = 64


def build_index(parts: Iterable[Tensor], size: int, seed: int) -> Tensor:
    """Cluster a stream of [..., feature] by spherical k-means, into float16 [centroid, feature]."""
    centroids = settled = torch.empty(0)
    for number, tokens in enumerate(_loads(parts)):
        if not number:
            centroids = _spread_seeds(tokens, size, seed)
            settled = torch.zeros_like(centroids)
        for _ in range(LATER_ITERATIONS if number else FIRST_ITERATIONS):
            # index_put_ adds in a fixed order on a GPU, where index_add_ does not.
            sums = settled.clone()
            for batch in tokens.split(TOKENS_AT_ONCE):
                sums.index_put_(((batch @ centroids.T).argmax(1),), batch, accumulate=True)
            centroids = torch.where(sums.any(1, keepdim=True), normalize(sums, dim=1), centroids)
        settled = sums
    return centroids.half()


def patch_scores(tokens: Tensor, centroids: Tensor) -> Tensor:
    """Give one minus the largest cosine to a centroid: [..., feature] to [...]."""
    return 1 - (tokens @ centroids.T).amax(-1)


def _loads(parts: Iterable[Tensor]) -> Iterator[Tensor]:
    held: list[Tensor] = []
    for part in parts:
        held.append(part.flatten(0, -2))
        if sum(map(len, held)) >= TOKENS_HELD:
            load, held = torch.cat(held), []
            yield load
    if sum(map(len, held)):
        yield torch.cat(held)


def _spread_seeds(tokens: Tensor, size: int, seed: int) -> Tensor:
    """Draw seeds as k-means++ does, but several at a time: far tokens are the likelier."""
    random = torch.Generator().manual_seed(seed)
    distances = tokens.new_full([len(tokens)], 2.0)
    seeds = []
    for share in torch.arange(min(size, len(tokens))).chunk(SEEDING_ROUNDS):
        rows = torch.multinomial(distances.clamp(min=1e-9).cpu(), len(share), generator=random)
        seeds.append(tokens[rows.to(tokens.device)])
        distances = torch.minimum(distances, patch_scores(tokens, seeds[-1]))
    return torch.cat(seeds)
