"""Reading files, cutting gaps, and promise 1: every requested second appears exactly once."""

import itertools
import shutil
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from gwpy.timeseries import TimeSeries
from helpers import T0, strain, write_strain
from hypothesis import given, settings
from hypothesis import strategies as st
from strain_files import read_all, timeline, write_series

from dante.errors import DanteError
from dante.profile import DEFAULT
from dante.simulate.files import write_gwosc_file
from dante.simulate.noise import Noise, Tone
from dante.sources.folder import LocalSource
from dante.store.store import Store
from dante.strain.files import Selection
from dante.strain.formats import open_recording
from dante.strain.ingest import divide, ingest, read_ahead
from dante.strain.plan import make_plan
from dante.strain.spans import Span, merge, runs
from dante.strain.stretches import Strain, Stretch
from dante.strain.times import parse_time

SCAN = DEFAULT.scan


def test_file_window_and_shard_boundaries_lose_nothing(tmp_path):
    for start, end in itertools.pairwise([-45, -7, 0, 13, 50]):
        write_strain(tmp_path, start, end)
    assert timeline(tmp_path) == [(-45, -43, "edge"), (-43, 48, None), (48, 50, "edge")]


def test_flags_and_gaps_are_skipped_with_their_reasons(tmp_path):
    data = strain(0, 150)
    data.samples[100 * 4096] = np.nan
    data.samples[120 * 4096 : 121 * 4096] = 0
    data.samples[134 * 4096 : 136 * 4096] = 1e-21
    flags = {
        "CBC_CAT1": [Span(T0 + 20, T0 + 30)],
        "NO_BURST_HW_INJ": [Span(T0 + 35, T0 + 40)],
        "CBC_CAT3": [Span(T0 + 60, T0 + 70)],
    }
    write_gwosc_file(tmp_path, "H1", data, flags_off=flags)
    write_strain(tmp_path, 9000, 9016)
    after_nan = 100 + 1 / 4096
    assert [row for row in timeline(tmp_path) if row[2] != "edge"] == [
        (2, 18, None),
        (20, 30, "cbc_cat1"),
        (30, 35, "short_stretch"),
        (35, 40, "hardware_injection"),
        (42, 98, None),
        (100, after_nan, "nan"),
        (after_nan + 2, 118, None),
        (120, 121, "dropout"),
        (123, 132, None),
        (134, 136, "expect_strain_not_flat"),
        (138, 148, None),
        (150, 9000, "no_data"),
        (9002, 9014, None),
    ]


def test_a_restricted_run_uses_the_strain_around_it(tmp_path):
    write_strain(tmp_path, 0, 100)
    selection = Selection(span=Span(T0 + 10.5, T0 + 200))
    assert timeline(tmp_path, selection) == [
        (10.5, 98, None),
        (98, 100, "edge"),
        (100, 200, "no_data"),
    ]
    assert make_plan(LocalSource(tmp_path), selection, SCAN).restricted


def test_an_unreadable_file_can_be_excluded(tmp_path):
    write_strain(tmp_path, 0, 32)
    broken = write_strain(tmp_path, 32, 64)
    broken.write_bytes(broken.read_bytes()[:5000])
    with pytest.raises(DanteError, match=broken.name):
        timeline(tmp_path)
    assert timeline(tmp_path, Selection(excluded=[broken.name]))[-1] == (32, 64, "excluded")


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.integers(0, 1200 * 4), unique=True, max_size=12), st.integers(1, 1199))
def test_each_instant_is_in_one_window_for_any_gaps_and_shard_cut(quarters, cut):
    edges = sorted(quarter / 4 for quarter in quarters)
    spans = list(map(Span, edges[::2], edges[1::2]))
    stretches = [Stretch(span.start, 4, np.empty(round(4 * span.duration))) for span in spans]
    shards = [divide(Strain(stretches, []), s, SCAN) for s in (Span(0, cut), Span(cut, 1200))]

    analysed = [span for shard in shards for block in shard.blocks for span in block.windows]
    everything = sorted(analysed + [w.span for shard in shards for w in shard.skipped])
    assert [span.start for span in everything] == [0, *(span.end for span in everything[:-1])]
    assert everything[-1].end == 1200
    assert merge(analysed) == [span.padded(-2) for span in spans if span.duration >= 8]


QUARTERS = st.integers(0, 600 * 4).map(lambda quarter: quarter / 4)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    cuts=st.lists(QUARTERS, unique=True, min_size=2, max_size=8).map(sorted),
    overlaps=st.lists(st.sampled_from([0, 0, 0.25, 40, -0.25, -9]), min_size=7, max_size=7),
    nans=st.lists(QUARTERS, max_size=3),
    shard_seconds=st.sampled_from([256, 512, 4096]),
)
def test_each_instant_is_in_one_window_for_any_files_overlaps_gaps_and_shards(
    tmp_path_factory, cuts, overlaps, nans, shard_seconds
):
    """Each file runs to the next cut, or past it, or stops short."""
    data = Stretch(T0, 1024, 1e-22 * np.random.default_rng(0).standard_normal(640 * 1024))
    good = np.zeros(len(data.samples), bool)
    data.samples[[round(time * 1024) for time in nans]] = np.nan
    folder = tmp_path_factory.mktemp("cuts")
    for (start, end), more in zip(itertools.pairwise(cuts), overlaps, strict=False):
        end = max(end + more, start + 0.25)
        write_series(folder / f"{start}.h5", data.crop(Span(start, end).shifted(T0)))
        good[round(start * 1024) : round(end * 1024)] = True
    present = runs(good, 0, 1 / 1024)
    stretches = runs(good & np.isfinite(data.samples), 0, 1 / 1024)

    rows = timeline(folder, shard_seconds=shard_seconds)
    assert (rows[0][0], rows[-1][1]) == (present[0].start, present[-1].end)
    analysed = [(start, end) for start, end, reason in rows if not reason]
    assert analysed == [span.padded(-2) for span in stretches if span.duration >= 8]
    shutil.rmtree(folder)


def test_readers_work_at_once_and_stay_only_so_far_ahead(tmp_path):
    for number in range(9):
        write_strain(tmp_path, 4096 * number + 500, 4096 * number + 501)
    together, opened = threading.Barrier(3, timeout=20), []

    class Watched(LocalSource):
        @contextmanager
        def open(self, file):
            opened.append(file)
            together.wait()
            with super().open(file) as path:
                yield path

    source = Watched(tmp_path)
    plan = make_plan(source, Selection(), SCAN)
    for number, (shard, divided) in enumerate(read_ahead(source, plan, SCAN, readers=3)):
        assert (shard, divided.skipped[0].span) == (plan.shards[number], shard.span)
        assert len(opened) <= number + 1 + 3
    assert number == 8


def test_links_are_followed_and_a_store_inside_the_source_is_passed_over(tmp_path):
    source = tmp_path / "source"
    own = write_strain(source, 0, 8)
    linked = write_strain(tmp_path / "elsewhere", 0, 8, ifo="L1")
    (source / "L1").symlink_to(linked.parent)
    (source / "loop").symlink_to(source)
    store = Store(source / "store")
    store.require_writable()
    write_strain(store.work / "demo", 100, 108)
    names = [file.name for file in LocalSource(source).files(Selection())]
    assert names == [own.name, f"L1/{linked.name}"]


def test_overlapping_and_float32_copies_give_one_stretch(tmp_path):
    data = strain(0, 40)
    write_strain(tmp_path, 0, 24)
    later = data.crop(Span(T0 + 16, T0 + 40)).samples.astype(np.float32)
    TimeSeries(later, t0=T0 + 16, sample_rate=4096, name="H1:STRAIN").write(tmp_path / "mine.h5")
    (stretch,) = read_all(tmp_path)
    assert stretch.span == data.span
    np.testing.assert_allclose(stretch.samples, data.samples, rtol=1e-6)


def test_files_that_disagree_about_the_same_time_are_refused(tmp_path):
    first, second = write_strain(tmp_path, 0, 24), write_strain(tmp_path, 16, 40, seed=8)
    with pytest.raises(DanteError, match=f"{first.name} and {second.name} hold different strain"):
        read_all(tmp_path)


@pytest.mark.parametrize(("rate", "late"), [(16384, 0), (16384, 3), (8000, 77)])
def test_downsampling_keeps_the_band_and_its_phase_and_stops_aliases(tmp_path, rate, late):
    offsets = np.arange(late, 8 * rate) / rate
    tones = Tone(1650, 1e-20).at(0.1, offsets) + Tone(4096 - 1000, 1e-18).at(0.1, offsets)
    write_series(tmp_path / "fast.h5", Stretch(T0 + offsets[0], rate, tones))
    (stretch,) = read_all(tmp_path)
    expected = Tone(1650, 1e-20).at(
        0.1, stretch.start - T0 + np.arange(len(stretch.samples)) / 4096
    )
    assert np.abs(stretch.samples - expected)[4096:-4096].max() < 1e-23


def test_gwf_reads_as_the_hdf5_of_the_same_time(real_data):
    name = "L-L1_LOSC_4_V2-1126259446-32"
    with (
        open_recording(real_data / f"strain/variants/{name}.gwf") as frame,
        open_recording(real_data / f"strain/gwosc/{name}.hdf5") as hdf5,
    ):
        assert (frame.ifo, frame.span, frame.rate) == ("L1", hdf5.span, 4096)
        np.testing.assert_array_equal(frame.read(frame.span), hdf5.read(hdf5.span))


def test_the_older_layout_reads_and_cat3_vetoes_nothing(real_data):
    with open_recording(real_data / "strain/variants/L-L1_LOSC_4_V1-1128678884-32.hdf5") as old:
        assert (old.ifo, old.span, old.series.vetoes) == ("L1", (1128678884, 1128678916), ())


@pytest.mark.parametrize(
    ("name", "rate", "message"),
    [("strain.h5", 1024, "cannot tell its detector"), ("H1.h5", 256, "sampled at 256 Hz")],
)
def test_an_unusable_series_names_its_file_and_the_cause(tmp_path, name, rate, message):
    samples = Noise(1).strain(Span(T0, T0 + 8), rate).samples
    TimeSeries(samples, t0=T0, sample_rate=rate, name="Strain").write(tmp_path / name)
    with pytest.raises(DanteError, match=f"{name}: {message}"):
        read_all(tmp_path)


def test_a_file_that_changes_after_planning_is_refused(tmp_path):
    write_strain(tmp_path, 0, 16)
    source = LocalSource(tmp_path)
    (shard,) = make_plan(source, Selection(), SCAN).shards
    write_strain(tmp_path, 0, 16, seed=8)
    with pytest.raises(DanteError, match="changed or removed"):
        ingest(source, shard, SCAN)


@pytest.mark.parametrize(
    "text",
    [
        "1126259462",
        "2015-09-14 09:50:45",
        "2015-09-14T09:50:45Z",
        "2015-09-14t09:50:45 utc",
        "2015-09-14T11:50:45+02:00",
    ],
)
def test_times_are_gps_or_utc(text):
    assert parse_time(text) == 1126259462
