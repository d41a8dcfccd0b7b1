"""Time the building of an index, and set its error beside that of MiniBatchKMeans."""

import argparse
import resource
import time
from collections.abc import Iterator
from itertools import count, islice

import torch
from sklearn.cluster import MiniBatchKMeans
from torch import Tensor

from dante.detect.embed import embed
from dante.detect.encoder import Encoder, choose_device
from dante.detect.gaussian import simulated_blocks
from dante.detect.index import build_index, patch_scores
from dante.profile import DEFAULT
from dante.signal.images import render

CENTROIDS = 1216
HELD_OUT_BLOCKS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--windows", type=int, default=5000)
    options = parser.parse_args()
    encoder = Encoder(choose_device(options.device))
    blocks = (
        embed(
            render(simulated_blocks(number, DEFAULT), DEFAULT.scan, encoder.device), encoder
        ).tokens
        for number in count()
    )
    held_out = torch.cat(list(islice(blocks, HELD_OUT_BLOCKS)))
    rival = MiniBatchKMeans(CENTROIDS, batch_size=2048, random_state=42)
    aside = 0.0

    def stream() -> Iterator[Tensor]:
        """The rival learns from the same tokens, 2,048 at a time, and off the clock."""
        nonlocal aside
        for number, tokens in enumerate(islice(blocks, options.windows // 8), start=1):
            began = time.perf_counter()
            rival.partial_fit(tokens.flatten(0, 2).cpu().numpy())
            aside += time.perf_counter() - began
            if number == options.windows // 32:
                print(f"peak memory at a quarter of the sample: {peak_memory():.2f} GB")
            yield tokens

    began = time.perf_counter()
    ours = build_index(stream(), CENTROIDS, DEFAULT.calibration.seed).float()
    seconds = time.perf_counter() - began - aside
    theirs = torch.nn.functional.normalize(torch.from_numpy(rival.cluster_centers_)).to(ours)
    print(f"peak memory at its end: {peak_memory():.2f} GB")
    print(f"{options.windows} windows, simulated, encoded and summarised in {seconds:.0f} s")
    for name, centroids in (("DANTE", ours), ("MiniBatchKMeans", theirs)):
        error = patch_scores(held_out, centroids).mean()
        print(f"{name:16} mean distance of fresh tokens {error:.6f}")


def peak_memory() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    main()
