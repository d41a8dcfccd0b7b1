"""Time the building of an index, and set its error beside that of MiniBatchKMeans."""

import argparse
import resource
import time
from collections.abc import Iterator
from itertools import count, islice
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
import torch
from sklearn.cluster import MiniBatchKMeans
from torch import Tensor

from dante.detect.embedder import Embedder
from dante.detect.encoder import TOKEN_SIZE, Encoder, choose_device
from dante.detect.gaussian import simulated_blocks
from dante.detect.index import build_index, patch_scores
from dante.profile import DEFAULT
from dante.signal.images import render_blocks

CENTROIDS = 1216
HELD_OUT_BLOCKS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--windows", type=int, default=5000)
    options = parser.parse_args()
    encoder = Encoder(choose_device(options.device))
    embedder = Embedder(DEFAULT, encoder)
    blocks = (
        embedder.embed(
            render_blocks(simulated_blocks(number, DEFAULT), DEFAULT.scan, encoder.device)
        ).tokens
        for number in count()
    )
    held_out = torch.cat(list(islice(blocks, HELD_OUT_BLOCKS)))
    with TemporaryFile() as spool:
        began = time.process_time()
        sample = _spooled(islice(blocks, options.windows // 8), spool, options.windows // 32)
        ours = build_index(sample, CENTROIDS, DEFAULT.calibration.seed).float()
        seconds = time.process_time() - began
        print(f"peak memory at its end: {peak_memory():.2f} GB")
        spool.seek(0)
        tokens = np.fromfile(spool, np.float32).reshape(-1, TOKEN_SIZE)
    rival = MiniBatchKMeans(CENTROIDS, batch_size=2048, random_state=42).fit(tokens)
    theirs = torch.nn.functional.normalize(torch.from_numpy(rival.cluster_centers_)).to(ours)
    print(f"{options.windows} windows simulated, encoded and summarised in {seconds:.0f} core-s")
    for name, centroids in (("DANTE", ours), ("MiniBatchKMeans", theirs)):
        error = patch_scores(held_out, centroids).mean()
        print(f"{name:16} mean distance of fresh tokens {error:.6f}")


def _spooled(parts: Iterator[Tensor], spool: BinaryIO, quarter: int) -> Iterator[Tensor]:
    """Pass tokens on, and spool them to disk for MiniBatchKMeans, which needs all at once."""
    for number, tokens in enumerate(parts, start=1):
        tokens.cpu().numpy().tofile(spool)
        if number == quarter:
            print(f"peak memory at a quarter of the sample: {peak_memory():.2f} GB")
        yield tokens


def peak_memory() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


if __name__ == "__main__":
    main()
