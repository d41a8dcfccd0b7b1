"""Which changes of the noise level end a stretch."""

import itertools

import numpy as np
import pytest
from helpers import T0, strain
from strain_files import timeline, write_series

from dante.simulate.glitches import draw_glitches
from dante.simulate.waveforms import SHAPES
from dante.strain.quality import audit_limits, cut_bad_windows, find_steps, noise_floors
from dante.strain.spans import Span, merge
from dante.strain.stretches import Strain, Stretch

RATE = 1024


def white(seconds, gain=lambda times: 1):
    times = np.arange(seconds * RATE) / RATE
    samples = 1e-22 * np.random.default_rng(5).standard_normal(len(times))
    return Stretch(T0, RATE, samples * gain(times))


def steps(stretch):
    cut = cut_bad_windows(Strain([stretch], []), 32, audit_limits)
    return sorted(skip.span.shifted(-T0) for skip in cut.skips if skip.reason == "noise_step")


def test_the_floor_is_the_amplitude_spectral_density():
    assert np.median(noise_floors(white(200))) * 1e22 == pytest.approx((2 / RATE) ** 0.5, rel=0.02)


@pytest.mark.parametrize("factor", [1.3, 2, 3, 10, 1 / 1.3, 1 / 2, 1 / 3, 1 / 10])
def test_a_step_costs_a_few_seconds_around_it(factor):
    for time in 32, 50.05, 60.5, 70.95, 78:
        (found,) = steps(white(110, lambda times, time=time: np.where(times < time, 1, factor)))
        assert found.start - 0.5 <= time <= found.end + 0.5
        assert found.duration <= 4


def test_a_spell_of_louder_or_of_quieter_noise_is_cut_at_both_ends():
    edges = [40, 90, 140, 150]
    found = steps(white(200, lambda times: np.array([1, 3, 1, 0.3, 1])[np.digitize(times, edges)]))
    assert [(span.start + span.end) / 2 for span in found] == pytest.approx(edges, abs=1)


@pytest.mark.parametrize("factor", [1.5, 3, 1000])
def test_a_broadband_glitch_of_30_seconds_is_no_step(factor):
    floors = noise_floors(white(2000)).reshape(20, 100)
    for steady, start in itertools.product(floors, [0, 1, 5, 9, 35, 68, 69]):
        raised = steady.copy()
        raised[start : start + 31] *= factor
        assert find_steps(raised, 0) == []


def test_a_short_gate_is_cut_even_if_its_zeros_are_not_exact():
    (found,) = merge(steps(white(100, lambda times: np.where(abs(times - 50) < 1.2, 1e-9, 1))))
    assert found == (48, 52)


def test_steady_noise_drift_and_loud_glitches_are_no_steps():
    assert steps(white(3000, lambda times: 2 ** (times / 1000))) == []
    glitches = draw_glitches(T0 + np.arange(10, 240, 10), list(SHAPES), (1e4, 1e4), seed=0)
    assert steps(strain(0, 250, glitches)) == []


def test_steps_do_not_depend_on_how_files_and_shards_cut_the_strain(tmp_path):
    levels = np.array([1, 2, 0.5, 5, 1])
    data = white(1300, lambda times: levels[np.digitize(times, [180.5, 255.7, 590, 850])])
    write_series(tmp_path / "whole/a.h5", data)
    for span in data.span.split(85):
        write_series(tmp_path / f"cut/{span.start}.h5", data.crop(span))
    whole = timeline(tmp_path / "whole")
    assert [reason for *_, reason in whole].count("noise_step") == 4
    assert sum(Span(*row[:2]).duration for row in whole if row[2]) <= 4 + 4 * 7
    assert timeline(tmp_path / "cut", shard_seconds=256) == whole
