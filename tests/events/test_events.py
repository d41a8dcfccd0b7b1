"""Finding, placing and describing events, and promise 2: how the work is cut changes nothing."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import (
    CPU_TOLERANCE,
    CUDA_TOLERANCE,
    T0,
    blip,
    scan_stretch,
    strain,
    whole_events,
    write_strain,
)

from dante.detect.calibration import Calibration, index_hash
from dante.detect.encoder import Encoder
from dante.method import make_scanner
from dante.simulate.glitches import Glitch, simulate
from dante.simulate.noise import restless_noise
from dante.simulate.waveforms import harmonic_comb, whistle
from dante.sources.folder import LocalSource
from dante.strain.files import Selection
from dante.strain.ingest import read_ahead
from dante.strain.plan import make_plan
from dante.strain.spans import ALL_TIME, Span
from dante.strain.stretches import read_strain


def loud(events):
    """Noise makes an event in one window of a hundred, but never a loud one."""
    return [event for event in events if event.snr > 7.5]


def test_sine_gaussians_come_back_with_their_parameters(scanner):
    random = np.random.default_rng(31)
    drawn = [
        (
            8 + 12 * n + random.random(),
            *np.exp(random.uniform(*np.log([[15, 60, 5], [60, 500, 30]]))),
        )
        for n in range(42)
    ]
    events = whole_events(scan_stretch(scanner, strain(0, 512, [blip(*row) for row in drawn], 31)))
    recovered = [
        any(
            abs(event.time - T0 - time) < 0.05
            and event.frequency == pytest.approx(frequency, rel=0.2)
            and event.snr == pytest.approx(snr, rel=0.15)
            for event in events
        )
        for time, snr, frequency, _ in drawn
    ]
    assert np.mean(recovered) >= 0.9


def test_one_window_holds_several_events_each_with_its_own_score(scanner):
    glitches = [blip(36, snr=300), blip(45, snr=11, frequency=300), blip(48, snr=40)]
    events = loud(whole_events(scan_stretch(scanner, strain(0, 96, glitches))))
    assert [event.time - T0 for event in events] == pytest.approx([36, 45, 48], abs=0.02)
    assert events[1].score < events[2].score < events[0].score


@pytest.mark.parametrize("boundary", [32, 256], ids=["window", "block"])
def test_a_transient_across_a_boundary_is_one_event(scanner, boundary):
    comb = Glitch("comb", T0 + boundary + 0.5, 70, harmonic_comb(np.random.default_rng(1)))
    (event,) = loud(
        whole_events(scan_stretch(scanner, strain(boundary - 40, boundary + 40, [comb])))
    )
    assert (event.tstart, event.tend) == pytest.approx(comb.span, abs=0.5, rel=0)


@pytest.mark.parametrize("time", [48, 63.7])
def test_a_very_loud_glitch_and_its_ringing_are_one_event(scanner, time):
    glitch = blip(time, snr=10_000, frequency=70, q=4)
    data = simulate(restless_noise(3), Span(T0, T0 + 128), [glitch])
    (event,) = whole_events(scan_stretch(scanner, data))
    assert event.time - T0 == pytest.approx(time, abs=0.02)
    assert event.tend - event.tstart < 10


def test_the_ends_of_stretches_make_no_events(scanner):
    data = restless_noise(5).strain(Span(T0, T0 + 400))
    pieces = [data.crop(Span(T0 + start, T0 + start + 19.3)) for start in range(0, 400, 20)]
    found = [scan_stretch(scanner, piece) for piece in pieces]
    # Forty ends, in some thirty windows of which noise flags one in a hundred.
    assert sum(len(findings.events) for findings in found) <= 2


def test_a_descriptor_follows_shape_and_not_loudness_or_neighbours(scanner):
    shape = whistle(np.random.default_rng(2))
    glitches = [Glitch("w", T0 + t, snr, shape) for t, snr in ((20, 40), (50, 2000), (80, 40))]
    data = strain(0, 100, [*glitches, blip(83, snr=500)])
    found = scan_stretch(scanner, data, described=True)
    rows = [number for number, event in enumerate(found.events) if event.snr > 7.5]
    descriptors = found.descriptions["descriptors"][rows].astype(float)
    same, louder, beside_a_blip, other = descriptors @ descriptors[0]
    assert same == pytest.approx(1, abs=0.01)
    assert 1 - min(louder, beside_a_blip) < (1 - other) / 3


@pytest.fixture(scope="module")
def busy():
    return strain(200, 330, [blip(230), blip(255.9, snr=12), blip(300, snr=200)])


def assert_same(found, expected, tolerance):
    def analysed(findings):
        return [window for part in findings for window in part.windows if not window.reason]

    for ours, theirs in zip(analysed(found), analysed(expected), strict=True):
        assert ours.span == theirs.span
        assert ours.score == pytest.approx(theirs.score, abs=tolerance, rel=tolerance / 10)
    events, expected_events = ([e for part in f for e in part.events] for f in (found, expected))
    assert len(expected_events) >= 3
    assert [event.time for event in events] == [event.time for event in expected_events]


def test_batch_size_order_and_shard_layout_change_nothing(scanner, busy):
    other = make_scanner(
        "H1", scanner.profile, copy.copy(scanner.encoder), scanner.scorer.calibration
    )
    other.encoder.batch_size = 1
    cuts = [Span(T0 + a, T0 + b) for a, b in ((288, 330), (224, 288), (200, 224))]
    parts = [scan_stretch(other, busy, span) for span in cuts]
    assert_same(parts[::-1], [scan_stretch(scanner, busy)], CPU_TOLERANCE)


def test_shards_read_enough_around_them(scanner, tmp_path):
    write_strain(tmp_path, -24, 300, [blip(-10), blip(127.9, snr=12), blip(280, snr=200)])
    source = LocalSource(tmp_path)

    def scan(shard_seconds):
        plan = make_plan(source, Selection(), scanner.profile.scan, shard_seconds)
        divided = read_ahead(source, plan, scanner.profile.scan)
        return [scanner.scan(strain, described=False) for _, strain in divided]

    (whole,) = read_strain(source, source.files(Selection()), ALL_TIME).stretches
    assert_same(scan(128), [scan_stretch(scanner, whole)], CPU_TOLERANCE)


def test_only_the_index_of_another_noise_flags_quiet_windows(scanner):
    own = scanner.scorer.calibration
    centroids = np.roll(own.centroids, 1, axis=1)  # an index that knows nothing of this noise
    stated = replace(own.threshold, index_hash=index_hash(centroids, own.background))
    both = make_scanner(
        "H1", scanner.profile, scanner.encoder, own, Calibration(stated, centroids, own.background)
    )
    found = scan_stretch(both, strain(0, 64))
    analysed = [window for window in found.windows if not window.reason]
    assert [(w.p_value > 0.01, w.reference_p_value < 0.01) for w in analysed] == [(True, True)] * 2
    assert not found.events


def test_half_precision_stays_within_the_tolerance_for_cuda(scanner, busy):
    """Runs on a GPU where there is one; elsewhere the CPU does the same fp16 arithmetic."""
    encoder = Encoder(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
    encoder.dtype = torch.float16
    encoder.model.half()
    half = make_scanner("H1", scanner.profile, encoder, scanner.scorer.calibration)
    found = scan_stretch(half, busy, described=torch.cuda.is_available())
    assert_same([found], [scan_stretch(scanner, busy)], CUDA_TOLERANCE)
