from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from helpers import T0, scan_stretch, strain
from scipy.signal import firwin, welch
from typer.testing import CliRunner

from dante.cli.app import app
from dante.errors import DanteError
from dante.pipeline import spot_check
from dante.profile import DEFAULT, FULL_RATE, NAMED, CalibrationSettings
from dante.shares import wilson
from dante.simulate.files import write_gwosc_file
from dante.simulate.glitches import Glitch, inject
from dante.simulate.injections import CELL, GUARD, blocks_showing
from dante.simulate.noise import Noise
from dante.simulate.waveforms import ALL_SHAPES, FURTHER_SHAPES, SHAPES, sine_gaussian
from dante.sources.folder import LocalSource
from dante.store.shards import INJECTIONS, sensitivity_table
from dante.store.store import Store
from dante.strain.ingest import divide
from dante.strain.spans import Span
from dante.strain.stretches import Strain
from dante.strain.windows import Window
from dante.studies.mdc import Challenge, choose_shapes
from dante.studies.recall import LADDER, Snr50, geometric_mean, next_snr, snr50
from dante.studies.scenes import Scene, lay_out, quiet_scenes
from dante.studies.searches import Bench, Probe
from dante.studies.testbed import Testbed, fill_band
from dante.studies.thresholds import cross_validated, operating_point, split

Testbed.__test__ = False  # or pytest would collect it by its name


def matched_snr(samples, rate, noise):
    """The optimal SNR of added samples against the true spectrum, from 10 Hz."""
    frequencies = np.fft.rfftfreq(len(samples), 1 / rate)
    power = np.abs(np.fft.rfft(samples) / rate / noise.asd(frequencies, T0)) ** 2
    return np.sqrt(4 * power[frequencies >= 10].sum() * frequencies[1])


@pytest.mark.parametrize(("rate", "known"), [(4096, True), (4096, False), (1024, False)])
def test_every_shape_is_injected_at_its_optimal_snr(rate, known):
    noise = Noise(3)
    clean = noise.strain(Span(T0, T0 + 128), rate)
    random = np.random.default_rng(0)
    for shape, draw in ALL_SHAPES.items():
        glitch = Glitch(shape, T0 + 64.3, 20, draw(random))
        added = inject(clean, [glitch], noise if known else None).samples - clean.samples
        assert matched_snr(added, rate, noise) == pytest.approx(20, rel=0.01 if known else 0.1)
        middle = T0 + np.average(np.arange(len(added)), weights=added**2) / rate
        assert glitch.span.start < middle < glitch.span.end


def test_no_snr_is_gained_where_a_filter_has_removed_the_noise():
    clean = strain(0, 64)
    low_pass = firwin(257, 1750, fs=FULL_RATE)
    filtered = replace(clean, samples=np.convolve(clean.samples, low_pass, "same"))
    glitch = Glitch("white", T0 + 32, 20, SHAPES["AsymBlip"](np.random.default_rng(0)))
    added = inject(filtered, [glitch]).samples - filtered.samples
    assert matched_snr(added, FULL_RATE, Noise(7)) == pytest.approx(20, rel=0.1)


def test_the_filled_band_meets_the_level_of_the_real_one():
    slow = Noise(1).strain(Span(T0, T0 + 64), 1024)
    slow = replace(slow, samples=3 * slow.samples)
    filled = fill_band(slow, Noise(2))
    frequencies, power = welch(filled.samples, filled.rate, nperseg=FULL_RATE)
    ratio = np.sqrt(power) / Noise(2).asd(frequencies, T0)
    for band in (slice(100, 420), slice(460, 600), slice(900, 1700)):
        assert ratio[band].mean() == pytest.approx(3, rel=0.05)
    assert np.corrcoef(filled.samples[::4], slow.crop(filled.span).samples)[0, 1] > 0.999


def test_wilson_intervals_match_published_values():
    # The examples of Newcombe (1998), Statistics in Medicine 17, 857.
    assert wilson(81, 263)[1:] == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0, 0.1611), abs=1e-4)
    assert wilson(1, 29)[1:] == pytest.approx((0.0061, 0.1718), abs=1e-4)


def test_snr50_is_interpolated_and_never_extrapolated():
    def of(found):
        return snr50({snr: wilson(count, 40) for snr, count in found.items()})

    between = of({8: 0, 10: 10, 40: 30, 50: 40})
    assert between.snr50 == pytest.approx(20)
    assert 10 < between.low < 20 < between.high < 40
    assert of({100: 5, 200: 12, 400: 19}) == Snr50(None, None, None, "above 400")
    assert of({4: 21, 5: 30}) == Snr50(None, None, None, "below 4")
    assert of({10: 19, 20: 21})[1:3] == (None, None)
    assert geometric_mean([between, of({4: 0, 6.25: 40})]).snr50 == pytest.approx(10)
    assert geometric_mean([between, of({400: 0})]).snr50 is None


@pytest.mark.parametrize("half", [2, 4.5, 7, 14, 23, 60, 272, 390, 900])
def test_the_ladder_brackets_a_half_in_few_steps(half):
    recalls = {}
    while snr := next_snr(recalls):
        recalls[snr] = 1 / (1 + (half / snr) ** 8)
    nearest = [snr for snr in LADDER if snr < half][-1:] + [snr for snr in LADDER if snr > half][:1]
    assert recalls.keys() >= {400, *nearest}
    assert len(recalls) <= 9


@pytest.mark.parametrize("shapes", [SHAPES, FURTHER_SHAPES])
def test_injections_share_no_window_and_cross_boundaries(tmp_path, shapes):
    def visits(trials):
        return lay_out(quiet_scenes(Testbed(Store(tmp_path)), None), list(shapes), trials, seed=0)

    many = visits(8)
    glitches = [glitch for visit in many for glitch in visit.glitches]
    assert sorted(glitch.shape for glitch in glitches) == sorted(8 * list(shapes))
    assert any(len(g.span.cells(CELL)) == 2 for g in glitches)
    for scene, together in many:
        assert len({glitch.shape for glitch in together}) == len(together)
        assert all(set(glitch.span.cells(CELL)) <= set(scene.cells) for glitch in together)
        for one, other in combinations(together, 2):
            assert not set(one.span.cells(CELL)) & set(other.span.padded(GUARD).cells(CELL))
    earlier = [glitch.time for visit in visits(2) for glitch in visit.glitches]
    assert earlier == [glitch.time for glitch in glitches[: len(earlier)]]


def test_a_lone_quiet_window_serves_for_every_injection():
    cell = Span(T0, T0 + CELL)
    visits = lay_out(iter([Scene(None, (cell,))]), list(ALL_SHAPES), 2, seed=0)
    assert [visit.glitches[0].span.cells(CELL) for visit in visits] == 2 * len(ALL_SHAPES) * [
        [cell]
    ]


def test_only_the_needed_windows_of_a_costly_profile_are_scored():
    spans = [Span(T0 + 40, T0 + 41), Span(T0 + 127, T0 + 129)]
    blocks = list(blocks_showing(spans, [strain(-4, 260)], [], NAMED["paper"].scan))
    assert [[w.start - T0 for w in block.windows] for block in blocks] == [[32], [96, 128]]
    assert {block.context for block in blocks} == {Span(T0, T0 + 256)}


def test_rates_are_measured_on_time_that_set_no_threshold():
    scores = np.random.default_rng(0).random(4000)
    assert 0.04 < split(scores[:2000], scores[2000:], 0.05, "").rate.value < 0.06
    assert split(scores[:2000], scores[2000:] + 0.5, 0.05, "").rate.value > 0.5
    groups = scores.reshape(10, -1).tolist()
    groups[0] = [score + 1 for score in groups[0]]
    assert cross_validated(groups, 0.05).rate.value == 0.1
    assert cross_validated(groups[:1], 0.05).rate is None


def test_the_gaussian_reference_saves_simulating_a_background(tmp_path, encoder, scanner):
    bench = Bench(Testbed(Store(tmp_path)), encoder)
    own, looser = (operating_point(bench, "", DEFAULT, rate, 100) for rate in (0.01, 0.05))
    made = scanner.scorer.calibration.threshold
    assert (own.threshold, own.rate.value) == pytest.approx((made.threshold, made.held_out_rate))
    assert looser.threshold < own.threshold
    assert 0.03 < looser.rate.value < 0.07
    assert not bench.journal.values


def test_a_slow_source_gives_its_whole_windows_without_glitches(tmp_path, encoder):
    slow = Noise(5).strain(Span(T0 - 4, T0 + 110), 1024)
    glitch = Glitch("blip", T0 + 40, 14, sine_gaussian(100, 6))
    write_gwosc_file(tmp_path / "strain", "L1", inject(slow, [glitch]))
    testbed = Testbed(Store(tmp_path / "out"), source=LocalSource(tmp_path / "strain"))
    bench = Bench(testbed, encoder)
    (scene,) = quiet_scenes(testbed, bench.quiet_cells)
    assert [cell.start - T0 for cell in scene.cells] == [0, 64]
    with pytest.raises(DanteError, match="at least 19 quiet windows of 32 s, and the source has 2"):
        operating_point(bench, "", None, 0.05, 100)

    # Above the source's own band, and as loud as Omicron would say.
    high = Glitch("high", T0 + 80, 30, sine_gaussian(900, 16))
    (energy,) = bench.scores(None, scene.shard, [Probe(high.span, high)])
    assert np.sqrt(2 * energy) == pytest.approx(30, rel=0.2)


def test_the_command_resumes_and_reuses_nothing_stale(tmp_path, monkeypatch):
    write_gwosc_file(tmp_path / "strain", "H1", strain(-4, 100))
    runs = []
    run = Bench._run
    monkeypatch.setattr(Bench, "_run", lambda *given: runs.append(given[1]) or run(*given))

    def study(*options):
        runs.clear()
        arguments = [tmp_path / "strain", "--out", tmp_path, "--false-alarms", 0.3, *options]
        arguments += ["--shape", "shortblip", "--injections", 1]
        result = CliRunner().invoke(app, ["study", "mdc", *map(str, arguments)])
        assert result.exit_code == 0, result.exception
        assert "too few quiet windows" in result.stdout
        return pl.read_csv(tmp_path / "mdc.csv")

    first = study()
    assert first.filter(snr=400).select("search", "recall").rows() == [
        ("default", 1),
        ("loudest tile", 1),
    ]
    assert (tmp_path / "mdc.png").read_bytes().startswith(b"\x89PNG")
    assert pl.read_csv(tmp_path / "mdc_snr50.csv")["snr50"].fill_null(4).max() < 12.5

    journal = tmp_path / "work" / "mdc.jsonl"
    journal.write_bytes(journal.read_bytes()[:-9])  # killed while it wrote its last result
    assert study().equals(first)
    assert len(runs) == 1
    assert study().equals(first)
    assert not runs


def test_results_are_kept_apart_by_strain_and_calibration(tmp_path, encoder):
    sizes = {"centroids": 8, "index_windows": (1, 1), "background_windows": (5, 5)}
    tiny = replace(DEFAULT, calibration=CalibrationSettings(false_alarm_rate=0.2, **sizes))
    bench, other_seed = (Bench(Testbed(Store(tmp_path), seed), encoder) for seed in (0, 1))
    shard = bench.testbed.shards[0]
    glitch = Glitch("Blip", shard.span.start + 9, 10, sine_gaussian(60, 8))
    probes = [Probe(glitch.span, g) for g in (None, glitch, replace(glitch, snr=20))]
    keys = {
        each._key(search, shard, probe)
        for each in (bench, other_seed)
        for search in (None, DEFAULT, tiny)
        for probe in probes
    }
    assert len(keys) == 18


def test_wrong_options_are_named():
    assert choose_shapes(["tomte", "BENCHMARK"]) == [*SHAPES, "Tomte"]
    with pytest.raises(DanteError, match="Blop: none of the shapes"):
        choose_shapes(["Blop"])
    with pytest.raises(DanteError, match=r"0\.01 is 1%"):
        Challenge({}, ["Blip"], 1, 5, 1000)
    with pytest.raises(DanteError, match=r"at least 99 quiet windows .* --background is 50"):
        Challenge({}, ["Blip"], 1, 0.01, 50)


def test_a_spot_check_scans_one_block_of_a_large_shard_and_none_of_a_small(scanner, monkeypatch):
    stretch = strain(-4, 260)
    shard = divide(Strain([stretch], []), Span(T0, T0 + 256), DEFAULT.scan)
    windows = scan_stretch(scanner, stretch, Span(T0, T0 + 256)).windows
    assert spot_check.spot_check(scanner, shard, windows, nullcontext()) == []

    windows += [Window(cell, None, 9.0, 3.0) for cell in Span(T0 + 256, T0 + 4096).cells(CELL)]
    scored = []
    score = scanner.score
    monkeypatch.setattr(scanner, "score", lambda block: scored.append(block) or score(block))
    injections = spot_check.spot_check(scanner, shard, windows, nullcontext())
    assert len(scored) == 1
    assert len(injections) >= 4
    assert {injection.found for injection in injections if injection.snr == 32} == {True}
    assert not all(injection.found for injection in injections)
    assert spot_check.spot_check(scanner, shard, windows, nullcontext()) == injections

    summed = sensitivity_table(pl.DataFrame(3 * injections, INJECTIONS, orient="row"))
    assert summed["injected"].sum() == 3 * len(injections)
    assert summed["found"].sum() == 3 * sum(injection.found for injection in injections)
    share = summed["found"] / summed["injected"]
    assert share.is_between(summed["recall_low"], summed["recall_high"]).all()
