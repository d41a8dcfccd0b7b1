"""The index: unit centroids that summarise the tokens of quiet noise."""

import torch
from torch import Tensor

ITERATIONS = 12
TOKENS_AT_ONCE = 8192


def build_index(tokens: Tensor, size: int, seed: int) -> Tensor:
    """Spherical k-means: [token, feature] to [centroid, feature], in half precision."""
    order = torch.randperm(len(tokens), generator=torch.Generator().manual_seed(seed))
    centroids = tokens[order[:size].to(tokens.device)]
    for _ in range(ITERATIONS):
        # index_put_ adds in a fixed order on a GPU, where index_add_ does not.
        sums = torch.zeros_like(centroids)
        for batch in tokens.split(TOKENS_AT_ONCE):
            nearest = (batch @ centroids.T).argmax(1)
            sums.index_put_((nearest,), batch, accumulate=True)
        used = sums.any(1, keepdim=True)
        centroids = torch.where(used, torch.nn.functional.normalize(sums, dim=1), centroids)
    return centroids.half()


def patch_scores(tokens: Tensor, centroids: Tensor) -> Tensor:
    """One minus the largest cosine to a centroid: [..., feature] to [...]."""
    return 1 - (tokens @ centroids.T).amax(-1)
