"""What the boxes add to the loudest tile, and what they must not."""

import math

import numpy as np
import pytest
import torch
from helpers import T0, blip, scan_stretch, strain, whole_events

from dante.detect.calibrate import quiet_windows
from dante.method import make_scanner, simulate_reference
from dante.profile import DEFAULT, CalibrationSettings, Profile, ScanSettings
from dante.signal.boxes import box_bank
from dante.signal.images import render_blocks
from dante.simulate.glitches import Glitch
from dante.simulate.noise import Noise, Tone
from dante.simulate.waveforms import ALL_SHAPES
from dante.strain.spans import Span
from dante.strain.windows import plan_blocks

CPU = torch.device("cpu")


def glitch(shape, seconds, snr):
    return Glitch(shape, T0 + seconds, snr, ALL_SHAPES[shape](np.random.default_rng(8)))


def test_a_boxs_significance_is_minus_the_log_of_its_chance():
    blocks = plan_blocks([strain(-8, 520, seed=12)], Span(T0, T0 + 512), DEFAULT.scan)
    rendered = render_blocks(blocks, DEFAULT.scan, CPU)
    bank = box_bank(rendered.frames.tiling, DEFAULT.scan, CPU)
    for size in (rendered.boxes - bank.bonuses[:, None]).split(bank.counts, dim=1):
        # The widest boxes see a swell as the correction for it does, which trims their tail.
        assert 0.25 < (size > 4).float().mean() / math.exp(-4) < 1.6


def test_what_no_tile_sees_is_found_where_it_is(scanner):
    glitches = [
        glitch("NoiseBlob", 52, 23),
        glitch("HarmonicComb", 112, 16),
        glitch("Butterfly", 176, 25),
    ]
    events = whole_events(scan_stretch(scanner, strain(-8, 264, glitches), Span(T0, T0 + 256)))
    assert len(events) == len(glitches)
    for event, planted in zip(events, glitches, strict=True):
        assert event.snr < 6
        assert planted.span.padded(0.5).overlaps(Span(event.time, event.time + 0.01))
        assert 0.2 < (event.tend - event.tstart) / planted.span.duration < 2.5
    assert events[1].frequency == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize(("shape", "snr"), [("WindowComb", 30), ("WallOfLines", 100)])
def test_lines_that_last_a_whole_window_are_found(scanner, shape, snr):
    found = scan_stretch(scanner, strain(-8, 264, [glitch(shape, 112, snr)]), Span(T0, T0 + 256))
    assert [w.span.start - T0 for w in found.windows if w.flagged] == [96]
    assert sum(event.tend - event.tstart for event in found.events) > 16


def test_a_line_is_quiet_only_where_most_windows_have_one():
    def quiet(data):
        blocks = plan_blocks([data], Span(T0, T0 + 256), DEFAULT.scan)
        return quiet_windows(render_blocks(blocks, DEFAULT.scan, CPU))

    alone = quiet(strain(-8, 264, [glitch("WindowComb", 112, 50)]))
    assert np.flatnonzero(~np.array(alone)).tolist() == [3]
    wandering = Noise(3, lines=(Tone(300.0, 3e-23, wander=20, period=600.0),))
    assert sum(quiet(wandering.strain(Span(T0 - 8, T0 + 264)))) >= 6


@pytest.mark.parametrize("settings", [{"window": 8, "context": 32}, {"image_size": 448}], ids=str)
def test_other_grids_describe_a_glitch_and_invent_none(encoder, settings):
    sizes = {"index_windows": (2, 2), "background_windows": (8, 8), "centroids": 8}
    profile = Profile(
        ScanSettings(**{"context": 64, **settings}),
        CalibrationSettings(**sizes, false_alarm_rate=0.2),
    )
    scanner = make_scanner("H1", profile, encoder, simulate_reference(profile, encoder))
    window = Span(0, profile.scan.window).shifted(T0 + 32)
    found = scan_stretch(scanner, strain(0, 96, [blip(36)]), window, described=True)
    assert [event.time - T0 for event in found.events] == pytest.approx([36], abs=0.02)


def test_a_drifting_noise_level_lights_no_box(scanner):
    data = strain(-8, 264, seed=13)
    data.samples[:] *= np.linspace(0.96, 1.04, len(data.samples))
    assert not scan_stretch(scanner, data, Span(T0, T0 + 256)).events
