"""Promise 8, and its events: lock losses, storms, lines, restless noise and filtered strain."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from helpers import T0, blip, scan_stretch, strain, whole_events, write_strain
from hostile import scan_and_check
from scipy import signal
from strain_files import write_series

import dante
from dante.events.event import join_parts
from dante.simulate.glitches import Glitch, simulate
from dante.simulate.noise import Noise, restless_noise
from dante.simulate.storms import breathing, scattering
from dante.simulate.waveforms import ALL_SHAPES, fitted_glitch, sine_gaussian
from dante.strain.lines import join_lines
from dante.strain.quality import audit_limits, cut_bad_windows
from dante.strain.spans import Span
from dante.strain.stretches import Strain, Stretch


def seconds(stretch):
    return stretch.start - T0 + np.arange(len(stretch.samples)) / stretch.rate


def clear(events):
    return [event for event in events if event.snr > 7.5]


def times(events):
    return [event.time - T0 for event in events]


@pytest.mark.parametrize("first", range(0, 60, 20))
def test_hostile_stretches_can_be_published(scanner, tmp_path, first):
    seeds = range(first, first + 20)
    found = [scan_and_check(scanner, seed, tmp_path, described=seed % 5 == 0) for seed in seeds]
    assert sum(map(len, found)) >= 10


@pytest.mark.parametrize("rise", [1.7, 1.9, 2.1])
def test_a_lock_loss_in_skipped_time_makes_no_event_and_hides_none(scanner, rise):
    data = strain(0, 29, [blip(25)])
    data.samples[:] *= 1e5 ** np.clip((seconds(data) - 29) / rise + 1, 0, 1)
    assert times(whole_events(scan_stretch(scanner, data))) == pytest.approx([25], abs=0.01)


@pytest.mark.parametrize("snr", [100, 10_000])
@pytest.mark.parametrize("time", [1.4, 1.9, 27.05, 27.25, 27.7])
def test_a_glitch_in_skipped_time_lends_no_event_its_snr(scanner, time, snr):
    data = simulate(restless_noise(2), Span(T0, T0 + 29), [blip(time, snr, frequency=70, q=4)])
    assert not clear(whole_events(scan_stretch(scanner, data)))


def test_what_runs_on_into_skipped_time_is_still_an_event(scanner):
    comb = Glitch("comb", T0 + 26, 100, ALL_SHAPES["HarmonicComb"](np.random.default_rng(0)))
    (event,) = whole_events(scan_stretch(scanner, strain(0, 29, [comb])))
    assert (event.tstart, event.tend) == pytest.approx((comb.span.start, T0 + 27), abs=0.3, rel=0)


def test_an_overflow_costs_only_its_own_seconds():
    data = strain(0, 29)
    data.samples[data.index(T0 + 27.5) :] = 1e-9 * np.random.default_rng(0).normal(size=6144)
    cut = cut_bad_windows(Strain([data], []), 32, audit_limits)
    assert cut.skips == [(Span(T0 + 27, T0 + 29), "expect_strain_scale")]


@pytest.fixture(scope="module")
def stormy(scanner):
    """Arches every 3 s that reach 45 Hz, with narrow and broadband glitches on their tops."""
    storm = Glitch("storm", T0 + 64, 400, scattering(120, top=45, period=6))
    shapes = [sine_gaussian(200, 4), fitted_glitch(40, 0.8, 0.3)] * 3
    planted = [Glitch("short", T0 + 19.1 + 15 * n, 30, each) for n, each in enumerate(shapes)]
    found = scan_stretch(scanner, strain(0, 128, [storm, *planted]), described=True)
    joined = join_parts(found.events)
    descriptors = found.descriptions["descriptors"][[row for row, _ in joined]].astype(float)
    return planted, [event for _, event in joined], descriptors


def test_short_glitches_in_a_storm_are_events_of_their_own(stormy):
    planted, events, _ = stormy
    short = [event for event in events if event.tend - event.tstart < 0.1]
    assert times(short) == pytest.approx(times(planted), abs=0.01)
    assert {event.episode_id for event in short} == {None}


def test_a_loud_train_is_cut_into_arches_that_share_an_episode(stormy):
    arches = [event for event in stormy[1] if event.tend - event.tstart >= 0.1]
    assert times(arches) == pytest.approx(np.arange(7, 122, 3), abs=0.7)
    assert max(event.fend for event in arches) < 110
    assert {event.episode_id for event in arches} == {f"E-{arches[0].id}"}


def test_a_glitch_and_the_arch_under_it_each_look_as_they_do_alone(scanner, stormy):
    planted, events, descriptors = stormy
    alone = scan_stretch(scanner, strain(0, 128, planted, seed=8), described=True)
    lone = alone.descriptions["descriptors"].astype(float)
    is_short = np.array([event.tend - event.tstart < 0.1 for event in events])
    arches = descriptors[~is_short]
    for glitch in descriptors[is_short]:
        assert (lone @ glitch).max() > (arches @ glitch).max() + 0.2
    assert ((arches @ arches.T).mean(1) > (arches @ lone.T).max(1) + 0.2).all()


def test_a_blip_on_a_lone_arch_is_an_event_of_its_own(scanner):
    angle = np.linspace(0, np.pi, 3 * 4096)
    arch = Glitch("arch", T0 + 20, 50, np.sin(240 * np.cos(angle)) * np.sin(angle))
    events = whole_events(scan_stretch(scanner, strain(0, 64, [arch, blip(20.3, 20, 300)])))
    assert [event.frequency for event in events] == pytest.approx([40, 300], rel=0.15)


def test_blips_that_are_near_by_chance_make_no_episode(scanner):
    events = whole_events(scan_stretch(scanner, strain(0, 64, map(blip, (10, 17, 24, 25.5)))))
    assert [event.episode_id is not None for event in clear(events)] == [False, False, True, True]


@pytest.mark.parametrize("snr", [40, 1000])
def test_harmonics_sweeps_and_ringing_stay_one_event(scanner, snr):
    random = np.random.default_rng(4)
    names = ["HarmonicComb", "ZSweep", "Butterfly", "StepLadder", "Whistle", "AsymBlip", "KoiFish"]
    after = np.arange(-4 * 4096, 4 * 4096).clip(0) / 4096
    ringing = 0.1 * np.exp(-after / 0.5) * np.sin(2 * np.pi * 45 * after)
    pulse = sine_gaussian(150, 4)
    ringing[4 * 4096 - len(pulse) // 2 :][: len(pulse)] += pulse
    shapes = [*(ALL_SHAPES[name](random) for name in names), ringing]
    planted = [Glitch("one", T0 + 31.5 + 24 * n, snr, each) for n, each in enumerate(shapes)]
    events = whole_events(scan_stretch(scanner, strain(0, 256, planted)))
    for glitch in planted:
        assert sum(abs(event.time - glitch.time) < 8 for event in events) == 1


def test_short_glitches_are_timed_to_ten_milliseconds(scanner):
    drawn = [(300, 4), (150, 6), (100, 12), (60, 8)]
    planted = [blip(20.0037 + 7.013 * n, 30, *shape) for n, shape in enumerate(drawn)]
    events = clear(whole_events(scan_stretch(scanner, strain(0, 64, planted))))
    assert times(events) == pytest.approx(times(planted), abs=0.003)
    # A sine-Gaussian keeps a hundredth of its peak's power for this long.
    lasts = [2 * np.sqrt(np.log(10)) * q / (2 * np.pi * hertz) for hertz, q in drawn]
    assert [event.tend - event.tstart for event in events] == pytest.approx(lasts, abs=0.01)


def with_line(data, hertz, on, amplitude, drift=0.0):
    t = seconds(data)
    gain = np.clip(np.minimum(t - on[0], on[1] - t) / 2 + 0.5, 0, 1)
    data.samples[:] += amplitude * gain * np.sin(2 * np.pi * (hertz + drift * t / 2) * t)
    return data


@pytest.mark.parametrize(
    ("hertz", "on"), [(410.3, (80, 180)), (95.0, (30, 230)), (33.7, (240, 790))], ids=str
)
def test_a_line_is_listed_with_its_times_and_hides_no_glitch(scanner, hertz, on):
    planted = [blip(on[0] + 15 + 25 * n, 30, 200) for n in range(3)]
    found = scan_stretch(scanner, with_line(strain(0, on[1] + 60, planted), hertz, on, 1e-21))
    assert times(clear(whole_events(found))) == pytest.approx(times(planted), abs=0.01)
    (line,) = (line for line in found.lines if line.changes)
    assert (line.tstart - T0, line.tend - T0) == pytest.approx(on, abs=1.5)
    assert line.frequency == pytest.approx(hertz, abs=0.05)
    assert line.amplitude == pytest.approx(1e-21, rel=0.05, abs=0)


def test_a_drifting_line_is_one_line_however_shards_cut_it(scanner):
    data = with_line(strain(0, 512), 170, (-9, 600), 3e-23, drift=0.08)
    parts = [scan_stretch(scanner, data, span) for span in data.span.split(128)]
    assert len([event for part in parts for event in part.events]) <= 1
    (line,) = (line for line in join_lines([x for p in parts for x in p.lines]) if line.changes)
    assert (line.tstart - T0, line.tend - T0) == pytest.approx((2, 510), abs=3)
    assert (line.fstart, line.frequency, line.fend) == pytest.approx((170.2, 190.5, 210.8), abs=1)


@pytest.mark.parametrize("apart", [2, 3, 5])
def test_lines_that_lie_close_together_are_each_listed(scanner, apart):
    data = with_line(strain(0, 192, [blip(60)]), 410, (40, 140), 1e-21)
    found = scan_stretch(scanner, with_line(data, 410 + apart, (40, 140), 1e-21))
    assert times(clear(whole_events(found))) == pytest.approx([60], abs=0.01)
    lines = sorted(line.frequency for line in found.lines if line.changes)
    assert lines == pytest.approx([410, 410 + apart], abs=0.1)


def test_a_line_hides_nothing_at_its_frequency_while_it_is_off(scanner):
    data = with_line(strain(0, 256, [blip(150, 30, 35, q=30)]), 35, (20, 60), 1e-21)
    (event,) = whole_events(scan_stretch(scanner, data))
    assert (event.frequency, event.snr) == pytest.approx((35, 30), rel=0.15)


def test_a_release_and_a_scan_list_a_line(run_flow, tmp_path):
    write_series(tmp_path / "in/a.h5", with_line(strain(-100, 100), 410.3, (-50, 30), 1e-21))
    release = dante.open_release(run_flow(tmp_path / "in", tmp_path / "store"))
    assert len(release.table("shards")) == 2
    assert release.lines.equals(dante.scan(tmp_path / "in").lines)
    ((start, end),) = release.lines.select("tstart", "tend").rows()
    assert (start - T0, end - T0) == pytest.approx((-50, 30), abs=1.5)


@pytest.mark.parametrize("depth", [0.1, 0.2])
def test_noise_that_breathes_makes_no_events_and_hides_no_blip(scanner, depth):
    data = breathing(strain(0, 1024, [blip(500, snr=9)]), 40, depth, np.random.default_rng(1))
    events = whole_events(scan_stretch(scanner, data))
    assert sum(abs(time - 500) < 0.01 for time in times(events)) == 1
    assert len(events) <= 3  # 0.32 false alarms are stated, and plain boxes gave 55


@pytest.mark.parametrize(
    "gain",
    [lambda t: np.interp(t, [225, 226], [0, 1]), lambda t: np.exp(-(((t % 128 - 70) / 3) ** 2))],
    ids=["step", "swell"],
)
def test_a_rise_of_a_tenth_across_the_band_makes_no_events(scanner, gain):
    data = strain(0, 512, seed=21)
    data.samples[:] *= 1 + 0.1 * gain(seconds(data))
    assert len(scan_stretch(scanner, data).events) <= 1


def brick_wall(low, high):
    def apply(samples):
        hertz = np.fft.rfftfreq(len(samples), 1 / 4096)
        return np.fft.irfft(np.fft.rfft(samples) * ((hertz >= low) & (hertz < high)))

    return apply


@pytest.mark.parametrize(
    ("spoil", "band"),
    [
        (brick_wall(20, 4096), (20, 1700)),
        (brick_wall(15, 4096), (15, 1700)),
        (brick_wall(0, 900), (10, 900)),
        (brick_wall(30, 200), (30, 200)),
        (lambda x: signal.resample_poly(signal.decimate(x, 2, ftype="fir"), 2, 1), (10, 1024)),
        (lambda x: np.repeat(signal.decimate(x, 4, ftype="fir"), 4), (10, 512)),
        (
            lambda x: signal.resample_poly(signal.decimate(x, 4), 4, 1, window=("kaiser", 14)),
            (10, 480),
        ),
    ],
)
def test_filtered_strain_is_analysed_in_the_band_that_is_there(tmp_path, spoil, band):
    data = strain(-8, 136, [blip(50, snr=25)])
    filtered = replace(data, samples=spoil(data.samples)).crop(Span(T0, T0 + 128))
    found = dante.scan(write_series(tmp_path / "a.h5", filtered))
    analysed = found.windows.filter(status="analysed")
    assert (analysed["end"] - analysed["start"]).sum() == 124
    assert analysed.select("fstart", "fend").unique().rows() == [pytest.approx(band, rel=0.08)]
    ((time, snr),) = found.events.select("time", "snr").rows()
    assert (time - T0, snr) == (pytest.approx(50, abs=0.01), pytest.approx(25, rel=0.15))


@pytest.mark.parametrize(("band", "hertz"), [((0, 80), 50), ((0, 128), 60), ((450, 1700), 700)])
def test_strain_that_lacks_the_sensitive_band_is_analysed_too(tmp_path, band, hertz):
    data = strain(0, 64, [blip(30, snr=25, frequency=hertz)])
    filtered = replace(data, samples=brick_wall(*band)(data.samples))
    found = dante.scan(write_series(tmp_path / "a.h5", filtered))
    bands = found.windows.select("fstart", "fend").drop_nulls().unique().rows()
    assert bands == [pytest.approx((max(band[0], 10), band[1]), abs=2)]
    assert (found.events["time"] - T0).to_list() == pytest.approx([30], abs=0.01)


@pytest.mark.parametrize(("ifo", "band"), [("K1", (30, 1500)), ("G1", (40, 1620))])
def test_a_detector_is_analysed_in_its_published_band(tmp_path, ifo, band):
    outside = [blip(20, snr=100, frequency=20, q=30), blip(30, snr=100, frequency=1680, q=200)]
    found = dante.scan(write_strain(tmp_path, 0, 64, [*outside, blip(40)], ifo=ifo))
    assert found.windows.select("fstart", "fend").drop_nulls().unique().rows() == [band]
    assert (found.events["time"] - T0).to_list() == pytest.approx([40], abs=0.01)


def test_initial_ligo_is_analysed_from_40_hertz(tmp_path):
    data = Stretch(8.2e8, 4096, Noise(1).strain(Span(0, 32)).samples)
    windows = dante.scan(write_series(tmp_path / "a.h5", data)).windows
    assert windows["fstart"].drop_nulls().unique().to_list() == [40]


def test_gw200129_and_the_glitches_after_it_are_separate_events(real_data):
    events = dante.scan(real_data / "strain/validation").events.filter(ifo="L1")
    chirp, *glitches = events.filter(events["time"] > 1264316116).iter_rows(named=True)
    assert chirp["known_gw"] == "GW200129_065458"
    assert chirp["tend"] - chirp["tstart"] < 0.5
    train = [event for event in glitches if event["time"] < chirp["time"] + 5]
    assert len(train) >= 2
    assert all(30 < event["frequency"] < 55 and not event["known_gw"] for event in train)


def test_gravity_spys_triggers_have_an_event_that_peaks_near_them(real_data, real_releases):
    events = real_releases["o3"].events
    rows = list(csv.DictReader((real_data / "strain/gravityspy.csv").read_text().splitlines()))
    gaps = [
        (events.filter(ifo=r["ifo"])["time"] - float(r["event_time"])).abs().min() for r in rows
    ]
    assert sum(gap <= 0.5 for gap in gaps) >= 34
