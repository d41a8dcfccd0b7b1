"""The encoder, the Gaussian reference, and promises 5 and 6 about thresholds."""

import copy
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from helpers import T0, blip, scan_stretch, strain

from dante.detect import calibrate as calibrating
from dante.detect import weights
from dante.detect.calibrate import quiet_windows
from dante.detect.calibration import Calibration
from dante.detect.encoder import IMAGENET_DEVIATION, IMAGENET_MEAN, choose_device
from dante.detect.gaussian import SHIPPED, simulated_blocks
from dante.errors import DanteError
from dante.method import calibrate, make_scanner
from dante.profile import DEFAULT, NAMED, CalibrationSettings, Profile, ScanSettings
from dante.signal.images import render_blocks
from dante.simulate.glitches import Glitch
from dante.simulate.noise import Noise
from dante.simulate.waveforms import harmonic_comb
from dante.strain.spans import Span
from dante.strain.windows import plan_blocks


def test_tokens_are_those_of_the_published_model(encoder):
    from transformers import AutoModel

    model = AutoModel.from_pretrained(weights.REPOSITORY, revision=weights.REVISION)
    image = torch.rand(1, 3, 56, 84, generator=torch.Generator().manual_seed(0))
    mean, deviation = torch.tensor([IMAGENET_MEAN, IMAGENET_DEVIATION])[..., None, None]
    expected = model((image - mean) / deviation).last_hidden_state[:, 5:].detach()
    cosines = torch.cosine_similarity(encoder.tokens(image, 12).flatten(1, 2), expected, dim=-1)
    assert cosines.min() > 0.99999


def test_running_out_of_memory_shrinks_the_batch(encoder):
    small = copy.copy(encoder)
    small.batch_size = 64

    def encode_within_memory(images, depth):
        if len(images) > 2:
            raise torch.OutOfMemoryError
        return encoder._encode(images, depth)

    small._encode = encode_within_memory
    images = torch.rand(9, 3, 28, 28)
    torch.testing.assert_close(small.tokens(images, 1), encoder.tokens(images, 1))
    assert small.batch_size == 2


def test_other_weights_are_refused(tmp_path):
    with pytest.raises(DanteError, match=r"holds no model\.safetensors"):
        weights.find_weights(tmp_path)
    (tmp_path / weights.FILE_NAME).write_bytes(b"other weights")
    with pytest.raises(DanteError, match="not the weights of"):
        weights.find_weights(tmp_path)


def test_a_missing_gpu_is_an_error():
    with pytest.raises(DanteError, match="no such GPU"):
        choose_device("cuda:99")


def test_the_gaussian_reference_has_not_drifted(scanner):
    """If this fails, raise SCAN_VERSION and run `python -m dante.detect.gaussian default`."""
    shipped = Calibration.load(SHIPPED / "default")
    assert shipped.threshold.profile_hash == DEFAULT.calibration_hash
    # The first block built the index, and the second starts the background.
    patches = scanner.score(*simulated_blocks(1, DEFAULT)).patches
    np.testing.assert_allclose(patches, shipped.background[:8], atol=5e-4)


def test_each_shipped_reference_was_made_for_its_profile():
    made = {f.name: Calibration.load(f).threshold.profile_hash for f in SHIPPED.glob("*/")}
    assert made == {name: NAMED[name].calibration_hash for name in NAMED}


@pytest.mark.parametrize(("seconds", "rate"), [(12, 4096), (24, 1024)])
def test_short_and_slow_strain_is_no_more_often_flagged(scanner, seconds, rate):
    data = Noise(77).strain(Span(T0, T0 + 32 * 40), rate)
    pieces = (data.crop(Span(T0 + 32 * n, T0 + 32 * n + seconds)) for n in range(40))
    windows = [w for piece in pieces for w in scan_stretch(scanner, piece).windows if not w.reason]
    p_values = np.array([window.p_value for window in windows])
    assert (p_values < 0.1).sum() <= 9
    assert (p_values < 0.7).sum() >= 8


def test_faint_glitches_are_not_quiet():
    comb = Glitch("comb", T0 + 112, 21, harmonic_comb(np.random.default_rng(0)))
    data = strain(-8, 264, [blip(48, snr=9), comb])
    (block,) = plan_blocks([data], Span(T0, T0 + 256), DEFAULT.scan)
    quiet = quiet_windows(render_blocks([block], DEFAULT.scan, torch.device("cpu")))
    assert np.flatnonzero(~np.array(quiet)).tolist() == [1, 3]


def test_a_threshold_is_refused_with_another_index(scanner):
    made = scanner.scorer.calibration
    with pytest.raises(DanteError, match="another index"):
        replace(made, centroids=made.centroids[::-1])


@pytest.mark.parametrize(
    ("profile", "made_for", "message"),
    [
        (Profile(scan=ScanSettings(depth=3)), {}, "another profile"),
        (DEFAULT, {"ifo": "L1"}, "made for L1, not for H1"),
        (DEFAULT, {"sample_rate": 1024}, "made for strain at 1024 Hz"),
    ],
)
def test_a_threshold_is_refused_where_it_does_not_fit(scanner, profile, made_for, message):
    made = scanner.scorer.calibration
    other = replace(made, threshold=replace(made.threshold, **made_for))
    with pytest.raises(DanteError, match=message):
        scan_stretch(make_scanner("H1", profile, scanner.encoder, other), strain(0, 16))


def test_index_threshold_and_held_out_windows_are_disjoint_and_quiet(encoder, monkeypatch):
    settings = CalibrationSettings(
        false_alarm_rate=0.2, centroids=32, index_windows=(3, 3), background_windows=(6, 6)
    )
    profile = Profile(ScanSettings(context=64, depth=1), settings)
    glitches = [blip(80 + 128 * n) for n in range(8)]
    data = strain(-8, 1032, glitches)
    samples = [partial(plan_blocks, [data], Span(T0, T0 + 1024), profile.scan)]
    rendered = []

    def record(blocks, *arguments):
        rendered.extend(span for block in blocks for span in block.windows)
        return render_blocks(blocks, *arguments)

    monkeypatch.setattr(calibrating, "render_blocks", record)
    made = calibrate(samples, "H1", 4096, profile, encoder, allowance=1).threshold

    assert len(set(rendered)) == len(rendered)
    glitchy = sum(any(span.overlaps(glitch.span) for glitch in glitches) for span in rendered)
    used = made.index_windows + made.background_windows + made.held_out_windows
    assert glitchy >= 3
    assert used <= len(rendered) - glitchy
    assert min(made.background_windows, made.held_out_windows) >= 6
    assert not made.nominal
    assert calibrate(samples, "H1", 1024, profile, encoder, allowance=1) is None


@pytest.mark.parametrize("name", ["paper", "2s"])
def test_other_gaussian_references_have_not_drifted(encoder, name):
    profile = NAMED[name]
    shipped = Calibration.load(SHIPPED / name)
    (block,) = simulated_blocks(1, profile)
    scored = make_scanner("H1", profile, encoder, shipped).score(
        replace(block, windows=block.windows[:1])
    )
    np.testing.assert_allclose(scored.patches, shipped.background[:1], atol=2e-3)
