"""The papers' recipe, as the yardstick: gwpy for each window, and the full encoder in fp32."""

import os
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dante.strain.formats import open_recording
from dante.strain.spans import Span


def image(path: Path, start: float) -> NDArray[np.float32]:
    """Render the 32 s window from GPS `start` as [colour, time, frequency], 256 pixels a side."""
    from gwpy.segments import Segment
    from gwpy.timeseries import TimeSeries
    from matplotlib import colormaps

    padded = Span(start, start + 32).padded(4)
    with open_recording(path) as recording:
        strain = TimeSeries(recording.read(padded), t0=padded.start, sample_rate=recording.rate)
    white = strain.whiten(2, 0).highpass(20).crop(start, start + 32)
    with warnings.catch_warnings(action="ignore"):  # gwpy lowers the top frequency, and says so
        energy = white.q_transform(
            frange=(20, 2048), logf=True, whiten=False, outseg=Segment(start, start + 32)
        ).value
    rows, columns = (np.linspace(0, size - 1, 256).astype(int) for size in energy.shape)
    sampled = energy[np.ix_(rows, columns)]
    colours = colormaps["cividis"]((sampled - sampled.min()) / np.ptp(sampled))
    return colours[..., :3].transpose(2, 0, 1).astype(np.float32)


def windows_per_second(path: Path, starts: list[float], device_name: str) -> float:
    """Time the way from a file to Top-68 scores, without the start of the workers and the model."""
    import torch

    from dante.detect.encoder import TOKEN_SIZE, Encoder, choose_device
    from dante.detect.index import patch_scores
    from dante.detect.score import top_k_means

    encoder = Encoder(choose_device(device_name), batch_size=32 if device_name != "cpu" else 4)
    encoder.dtype = torch.float32
    encoder.model.float()
    # The look-up costs the same whatever the centroids are.
    centroids = torch.randn(1216, TOKEN_SIZE, device=encoder.device)

    def encode(images: list[NDArray[np.float32]]) -> None:
        batch = torch.from_numpy(np.stack(images)).to(encoder.device)
        large = torch.nn.functional.interpolate(batch, 518, mode="bilinear")
        top_k_means(patch_scores(encoder.tokens(large, 12), centroids).flatten(1), (68,)).cpu()

    cores = len(os.sched_getaffinity(0))
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers, of which each core has one
    with ProcessPoolExecutor(cores, get_context("spawn")) as pool:
        encode(list(pool.map(image, [path] * 2 * cores, starts))[:1])
        began = time.perf_counter()
        images = list(pool.map(image, [path] * len(starts), starts))
        front_end = time.perf_counter() - began
    began = time.perf_counter()
    encode(images)
    encoding = time.perf_counter() - began
    # Beside a GPU the two stages would overlap; on a CPU they compete for the same cores.
    elapsed = front_end + encoding if encoder.device.type == "cpu" else max(front_end, encoding)
    return len(starts) / elapsed
