"""The window statistics, as Great Expectations judges them and as `dante scan` does."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import T0, blip, scan_stretch, strain

from dante.expectations.strain import audit_windows
from dante.simulate.glitches import draw_glitches
from dante.strain.quality import audit_limits, cut_bad_windows
from dante.strain.spans import Skip, Span
from dante.strain.stretches import Strain

MIDDLE = slice(32 * 4096, 64 * 4096)
audits = pytest.mark.parametrize("audit", [audit_windows, audit_limits])


@audits
@pytest.mark.parametrize(
    ("factor", "reason"),
    [
        (1e21, "expect_strain_scale"),
        (1e5, "expect_noise_floor_scale"),
        (1e-6, "expect_strain_not_flat"),
    ],
)
def test_bad_strain_becomes_a_gap(audit, factor, reason):
    data = strain(0, 96)
    data.samples[MIDDLE] *= factor
    cut = cut_bad_windows(Strain([data], []), 32, audit)
    assert cut.skips == [Skip(Span(T0 + 32, T0 + 64), reason)]
    assert [stretch.span.shifted(-T0) for stretch in cut.stretches] == [(0, 32), (64, 96)]


@audits
def test_a_statistic_that_is_not_a_number_fails(audit):
    reason = "expect_whitened_unit_variance"
    assert audit({"whitened_rms": np.array([1, np.nan, np.inf])}) == [None, reason, reason]


def test_a_badly_whitened_window_is_skipped_with_its_events(scanner):
    data = strain(0, 160)
    data.samples[MIDDLE] += 3e-21 * np.random.default_rng(0).standard_normal(32 * 4096)
    found = scan_stretch(scanner, data, Span(T0 + 32, T0 + 128), audit=audit_windows)
    assert [w.reason for w in found.windows] == ["expect_whitened_unit_variance", None, None]
    assert all(event.time >= T0 + 64 for event in found.events)


def test_a_loud_glitch_is_never_bad_data(scanner):
    data = strain(0, 36, [blip(32.5, snr=100_000, q=3)])
    assert cut_bad_windows(Strain([data], []), 32, audit_windows).skips == []
    found = scan_stretch(scanner, data, audit=audit_windows)
    assert {window.reason for window in found.windows} == {None, "edge"}


def test_loud_arches_all_through_a_window_are_not_bad_data(scanner):
    arches = draw_glitches(T0 + np.arange(30, 67, 3), ["ScatteredLight"], (1000, 1000), seed=0)
    found = scan_stretch(scanner, strain(0, 128, arches), Span(T0 + 32, T0 + 64))
    assert found.windows[0].flagged
    assert found.windows[0].whitened_rms < 1.5


def test_threads_get_their_own_verdicts():
    tables = [{"whitened_rms": np.where(np.arange(8) == bad, 9.0, 1.0)} for bad in range(8)]
    with ThreadPoolExecutor(4) as threads:
        verdicts = list(threads.map(audit_windows, tables))
    assert [[bool(reason) for reason in row] for row in verdicts] == np.eye(8, dtype=bool).tolist()
