"""The CUDA path, on a GPU where there is one, and elsewhere on a stand-in that keeps its rules."""

import copy
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from fake_gpu import CUDA, FakeGpu
from helpers import CUDA_TOLERANCE, T0, blip, scan_stretch, strain

from dante.detect.encoder import BATCH_SIZES, Encoder
from dante.method import make_scanner, simulate_reference
from dante.profile import DEFAULT, PAPER
from dante.signal.blocks import batches
from dante.simulate.glitches import Glitch
from dante.simulate.waveforms import noise_blob
from dante.strain.spans import Span
from dante.strain.windows import plan_blocks


@pytest.fixture
def gpu(encoder, monkeypatch):
    """A context in which to compute, and an encoder on the GPU."""
    if torch.cuda.is_available():
        return nullcontext(), Encoder(CUDA)
    context, there = FakeGpu(monkeypatch), copy.copy(encoder)
    there.device, there.batch_size = CUDA, BATCH_SIZES["cuda"]
    with context:
        there._mean, there._deviation = encoder._mean.to(CUDA), encoder._deviation.to(CUDA)
    return context, there


def test_the_stand_in_refuses_what_cuda_refuses(monkeypatch):
    with FakeGpu(monkeypatch):
        there = torch.ones(2, device=CUDA)
        with pytest.raises(RuntimeError, match="mixes"):
            there + torch.ones(2)
        with pytest.raises(TypeError, match="array"):
            (there * 2).numpy()
        assert there.cpu().numpy().tolist() == [1, 1]


@pytest.mark.parametrize(("gigabytes", "sizes"), [(80, [1, 4, 1]), (2, [1, 2, 2, 1])])
def test_a_gpu_takes_as_many_whole_blocks_as_fit(monkeypatch, gigabytes, sizes):
    blocks = plan_blocks([strain(200, 1300)], Span(T0, T0 + 4096), DEFAULT.scan)
    FakeGpu(monkeypatch, gigabytes)
    made = list(batches(blocks, DEFAULT.scan, CUDA))
    assert list(map(len, made)) == sizes
    assert [block.windows for batch in made for block in batch] == [b.windows for b in blocks]


def test_many_blocks_and_events_at_once_give_the_cpus_results(scanner, gpu):
    blob = Glitch("blob", T0 + 400, 24, noise_blob(np.random.default_rng(3)))
    glitches = [blip(50), blip(255.9, snr=12), blip(300, snr=500, frequency=600, q=40), blob]
    data = strain(-8, 540, [*glitches, blip(530)])
    data.samples[data.index(T0 + 256) :] *= 1.1  # so each block needs its own spectrum
    expected = scan_stretch(scanner, data, Span(T0, T0 + 540), described=True)
    context, encoder = gpu
    with context:
        there = make_scanner("H1", DEFAULT, encoder, scanner.scorer.calibration)
        found = scan_stretch(there, data, Span(T0, T0 + 540), described=True)

    scores = [[w.score for w in f.windows if not w.reason] for f in (found, expected)]
    assert scores[0] == pytest.approx(scores[1], abs=CUDA_TOLERANCE)
    assert len(expected.events) >= 5
    assert [event.time for event in found.events] == [event.time for event in expected.events]
    ours, theirs = (f.descriptions["descriptors"].astype(float) for f in (found, expected))
    assert (ours * theirs).sum(1).min() > 0.995
    np.testing.assert_allclose(*(f.descriptions["views"] for f in (found, expected)), atol=1)


def test_the_paper_profile_calibrates_and_scans(gpu):
    sizes = {"index_windows": (2, 2), "background_windows": (4, 4), "centroids": 8}
    profile = replace(
        PAPER,
        scan=replace(PAPER.scan, context=64, depth=1, paper_size=112),
        calibration=replace(PAPER.calibration, false_alarm_rate=0.25, top_k=(4,), **sizes),
    )
    context, encoder = gpu
    with context:
        scanner = make_scanner("H1", profile, encoder, simulate_reference(profile, encoder))
        found = scan_stretch(scanner, strain(0, 50, [blip(20, snr=400, q=30)]), described=True)
    loudest = max(found.events, key=lambda event: event.snr)
    assert loudest.time == pytest.approx(T0 + 20, abs=0.02)
