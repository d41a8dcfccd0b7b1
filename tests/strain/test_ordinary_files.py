"""Ordinary input gives the same strain, and the same events, as a clean file."""

import os
import shutil
from dataclasses import replace

import h5py
import numpy as np
import pytest
from gwpy.timeseries import TimeSeries, TimeSeriesDict
from helpers import T0, blip, strain, write_strain
from scipy.signal.windows import tukey
from strain_files import ingested, read_all, timeline, write_series, write_text

from dante.simulate.files import write_gwosc_file
from dante.simulate.glitches import inject
from dante.simulate.noise import Noise, Tone
from dante.sources.folder import LocalSource
from dante.strain import formats as text
from dante.strain.files import Selection
from dante.strain.formats import open_recording
from dante.strain.spans import Span
from dante.strain.stretches import Stretch

CLEAN = strain(0, 10)
LINES = Noise(3, lines=(Tone(17.1, 1e-19), Tone(60, 3e-22), Tone(508.3, 3e-20)))


def assert_reads_as(path, expected=CLEAN):
    (whole,) = read_all(path)
    assert (whole.span, whole.rate) == (expected.span, expected.rate)
    np.testing.assert_array_equal(whole.samples, expected.samples)
    part = expected.span.padded(-2.3)
    with open_recording(path) as recording:
        read = recording.read(expected.crop(part).span)
    np.testing.assert_array_equal(read, expected.crop(part).samples)


def event_times(scanner, folder):
    shards = ingested(folder)[1]
    return [e.time - T0 for shard in shards for e in scanner.scan(shard, described=False).events]


@pytest.mark.parametrize(
    "storage",
    [
        {},
        {"compression": "gzip", "chunks": (1000,)},
        {"compression": "gzip", "chunks": (len(CLEAN.samples),)},
        {"compression": "gzip", "fletcher32": True},
        {"compression": "gzip", "shuffle": True, "dtype": ">f8"},
        {"compression": "gzip", "shuffle": True, "fletcher32": True, "dtype": "f4"},
        {"compression": "lzf"},
    ],
    ids=str,
)
def test_any_storage_in_hdf5_reads_as_h5py_reads_it(tmp_path, storage):
    stored = replace(CLEAN, samples=CLEAN.samples.astype(storage.get("dtype", "f8")))
    assert_reads_as(write_series(tmp_path / "mine.h5", CLEAN, **storage), stored)


def test_chunks_may_lie_in_any_order(tmp_path):
    with h5py.File(tmp_path / "H1.h5", "w") as file:
        dataset = file.create_dataset("h", CLEAN.samples.shape, "f8", chunks=(4096,), compression=1)
        dataset.attrs.update(x0=T0, dx=1 / 4096)
        for second in np.random.default_rng(0).permutation(10):
            part = np.s_[4096 * second : 4096 * (second + 1)]
            dataset[part] = CLEAN.samples[part]
            file.flush()
    assert_reads_as(tmp_path / "H1.h5")


def test_real_gwosc_files_read_as_h5py_reads_them(real_data):
    paths = sorted((real_data / "strain/gwosc").iterdir())
    for path in paths:
        with h5py.File(path) as file, open_recording(path) as recording:
            assert recording.ifo == path.name[2:4]
            np.testing.assert_array_equal(recording.read(recording.span), file["strain/Strain"])
    assert len(paths) == 11


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("strain.txt", str),
        ("STRAIN.TXT.GZ", str),
        ("windows.txt", lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n"),
        ("bulk.txt", lambda text: text.replace("GW170817_CLN_V1 for ", "").rstrip()),
    ],
)
def test_gwosc_text_reads_exactly(tmp_path, monkeypatch, name, edit):
    monkeypatch.setattr(text, "BLOCK_BYTES", 100_001)
    gappy = replace(CLEAN, samples=np.append(CLEAN.samples, np.full(4096, np.nan)))
    path = write_text(tmp_path / name, gappy, edit)
    assert_reads_as(path)
    assert timeline(tmp_path)[-1] == (10, 11, "nan")


def test_flags_in_gwf_veto_as_those_in_hdf5(tmp_path):
    quality, injections = np.full((2, 40), [[127], [23]], np.int32)
    quality[10:12], injections[25:26] = 1, 21
    channels = {"STRAIN": strain(0, 40).samples, "DQMASK": quality, "INJMASK": injections}
    frame = TimeSeriesDict()
    for ending, values in channels.items():
        name = f"H1:GWOSC-4KHZ_R1_{ending}"
        frame[name] = TimeSeries(values, t0=T0, dt=40 / len(values), name=name, channel=name)
    frame.write(tmp_path / "FRAME.GWF", format="gwf")
    assert [row for row in timeline(tmp_path) if row[2] not in (None, "edge")] == [
        (10, 12, "cbc_cat1"),
        (25, 26, "hardware_injection"),
    ]


def test_the_injection_bits_of_s5_and_s6_are_on_during_an_injection(tmp_path):
    with h5py.File(write_strain(tmp_path, 0, 20), "r+") as file:
        del file["quality/injections/InjShortnames"]
        file["quality/injections/InjShortnames"] = [b"HW", b"HW_CBC", b"HW_BURST", b"HW_CW"]
        file["quality/injections/Injmask"][:] = [0b1001] * 9 + [0b1011] * 2 + [0b1001] * 9
    assert [row for row in timeline(tmp_path) if row[2] != "edge"] == [
        (2, 7, None),
        (9, 11, "hardware_injection"),
        (13, 18, None),
    ]


def test_samples_where_the_data_flag_is_off_are_not_analysed(tmp_path):
    write_strain(tmp_path, 0, 20, flags_off={"DATA": [Span(T0 + 9, T0 + 11)]})
    assert timeline(tmp_path)[2:5] == [(7, 9, "edge"), (9, 11, "no_data"), (11, 13, "edge")]


def test_a_folder_as_people_keep_it(tmp_path, caplog):
    root = tmp_path / "données de l'été [2]"
    early, late = (CLEAN.crop(Span(T0 + start, T0 + start + 6)) for start in (0, 4))
    original = write_series(root / "a b/c/EARLY.HDF", early)
    shutil.copy(original, root / "early (copy).H5")
    write_text(root / "late.txt.gz", late)
    write_strain(root / "a b", 0, 10, ifo="L1", seed=1)
    strays = ["README.txt", "notes.txt.gz", "H1-segments-1300000000-32.txt", "._EARLY.HDF", "a.png"]
    for name in strays:
        (root / name).write_bytes(b"# seg start stop\n0 1 2\n\xff")
    (root / "empty.txt").touch()
    (root / "gone.md").symlink_to("nowhere")
    os.mkfifo(root / "pipe.h5")
    with h5py.File(root / "H1-triggers.h5", "w") as file:
        file["triggers"] = [1.0, 2.0]
    TimeSeries(CLEAN.samples, dt=1 / 4096, name="H1:STRAIN").asd(2).write(root / "asd.h5")

    plan, (h1, l1) = ingested(root)
    assert [file.ifo for file in plan.files] == ["H1", "H1", "H1", "L1"]
    np.testing.assert_array_equal(h1.blocks[0].stretch.samples, CLEAN.samples)
    assert h1.blocks[0].windows == l1.blocks[0].windows == (Span(T0 + 2, T0 + 8),)
    assert "H1-triggers.h5: holds no time series; passed over" in caplog.text


@pytest.mark.parametrize(
    ("name", "channel", "ifo"),
    [
        ("l1-strain.h5", "Strain", "L1"),
        ("H-H1_LOSC_4_V1-1126259446-32.h5", "Strain", "H1"),
        ("compare-with-H1.h5", "L1:DCH-CLEAN_STRAIN_V1", "L1"),
        ("a.h5", "Strain_V1", "V1"),
    ],
)
def test_the_detector_comes_from_the_channel_or_else_the_name(tmp_path, name, channel, ifo):
    (file,) = LocalSource(write_series(tmp_path / name, CLEAN, channel)).files(Selection())
    assert file.ifo == ifo


@pytest.mark.parametrize("rate", [1024, 3000, 4096, 5000, 16384])
@pytest.mark.parametrize("offset", [0.3701, 0.5])
def test_files_that_start_between_samples_join(tmp_path, rate, offset):
    samples = 1e-21 * np.random.default_rng(0).standard_normal(12 * rate)
    start = T0 + 0.25 + offset / rate
    for first, last in (0, 3001), (3001, 7002), (7002, None):
        piece = Stretch(start + first / rate, rate, samples[first:last])
        write_series(tmp_path / f"{first}.h5", piece)
    assert timeline(tmp_path) == [
        pytest.approx(row, abs=1.5 / min(rate, 4096))
        for row in [(0.25, 2.25, "edge"), (2.25, 10.25, None), (10.25, 12.25, "edge")]
    ]


@pytest.mark.parametrize("other_rate", [2048, 16384])
@pytest.mark.parametrize("cut", [(0, 30), (0, 18), (10, 20), (12, 15)])
def test_the_same_time_at_two_rates_loses_nothing(tmp_path, other_rate, cut):
    write_strain(tmp_path, *cut)
    other = Noise(7).strain(Span(T0 + (10 if cut == (0, 18) else 0), T0 + 30), other_rate)
    write_series(tmp_path / "other.h5", other)
    assert timeline(tmp_path) == [(0, 2, "edge"), (2, 28, None), (28, 30, "edge")]


def test_the_wider_band_is_analysed_where_there_is_a_choice(tmp_path):
    write_strain(tmp_path, 10, 20)
    write_series(tmp_path / "slow.h5", Noise(7).strain(Span(T0, T0 + 30), 1024))
    (shard,) = ingested(tmp_path)[1]
    used = [(*block.windows[0].shifted(-T0), block.stretch.rate) for block in shard.blocks]
    assert used == [(2, 12, 1024), (12, 18, 4096), (18, 28, 1024)]


def test_an_all_nan_file_and_scattered_faults_cost_only_their_time(tmp_path):
    data = strain(0, 50)
    data.samples[10 * 4096 : 20 * 4096] = np.nan
    data.samples[30 * 4096 : 40 * 4096 + 1 : 2] = np.inf
    data.samples[45 * 4096] = 0
    for piece in data.span.shifted(-T0).split(10):
        write_gwosc_file(tmp_path, "H1", data.crop(piece.shifted(T0)))
    sample = 1 / 4096
    assert [row for row in timeline(tmp_path) if row[2] not in ("edge", "short_stretch")] == [
        (2, 8, None),
        (10, 20, "nan"),
        (22, 28, None),
        (30, 40 + sample, "nan"),
        (45, 45 + sample, "dropout"),
    ]


@pytest.mark.parametrize(("rate", "seconds"), [(1025, 8), (3000, 20), (5000, 20)])
def test_a_glitch_is_found_at_its_time_at_any_rate(tmp_path, scanner, rate, seconds):
    noise = LINES.strain(Span(T0 + 0.25, T0 + 0.25 + seconds), rate)
    write_series(tmp_path / "mine.h5", inject(noise, [blip(4.4)], LINES), dtype="f4")
    assert event_times(scanner, tmp_path) == [pytest.approx(4.4, abs=0.02)]


@pytest.mark.parametrize("taper", [0.125, 1])
def test_gates_and_gaps_in_strong_lines_make_no_event(tmp_path, scanner, taper):
    data = inject(LINES.strain(Span(T0, T0 + 64)), [blip(23.5), blip(47.6)], LINES)
    gate = data.crop(Span(T0 + 20.3, T0 + 20.8).padded(taper)).samples
    gate *= 1 - tukey(len(gate), 2 * taper / (0.5 + 2 * taper))
    data.samples[45 * 4096] = np.nan
    write_series(tmp_path / "gated.h5", data)
    assert event_times(scanner, tmp_path) == pytest.approx([23.5, 47.6], abs=0.02)


@pytest.mark.parametrize("factor", [2, 0.1])
def test_a_step_in_the_noise_makes_no_event(tmp_path, scanner, factor):
    data = inject(LINES.strain(Span(T0, T0 + 96)), [blip(52.5), blip(62.5)], LINES)
    data.crop(Span(T0 + 57.4, T0 + 96)).samples[:] *= factor
    write_series(tmp_path / "step.h5", data)
    assert event_times(scanner, tmp_path) == pytest.approx([52.5, 62.5], abs=0.02)
