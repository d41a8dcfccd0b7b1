"""The papers' analyses: their statistics on samples of a known law, and tiny runs of each."""

import numpy as np
import polars as pl
import pytest
import torch
from helpers import T0, blip, dante, write_strain
from scipy import stats
from typer.testing import CliRunner

from dante.cli.app import app
from dante.cli.study import Study
from dante.errors import DanteError
from dante.families.rates import Count
from dante.studies import asymmetry, distribution, tails
from dante.studies.distribution import fit_tails
from dante.studies.poisoning import contaminate

TINY = """
[scan]
depth = 1
{scan}
[calibration]
centroids = 256
false_alarm_rate = 0.1
index_windows = [8, 8]
background_windows = [14, 14]
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """Shared, so that the studies calibrate once."""
    return tmp_path_factory.mktemp("studies")


@pytest.fixture
def study(out, encoder, monkeypatch):
    """Run a command of `dante study`, and give its table."""
    monkeypatch.setattr(Study, "encoder", lambda *_: encoder)

    def run(name, *arguments, scan=""):
        if name not in ("diffusivity", "asymmetry"):
            (out / "tiny.toml").write_text(TINY.format(scan=scan))
            arguments += ("--profile", out / "tiny.toml")
        command = ["study", name, "--out", out, *arguments]
        result = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        assert (out / f"{name}.png").read_bytes().startswith(b"\x89PNG")
        return pl.read_csv(out / f"{name}.csv")

    return run


def test_the_command_lists_each_study():
    listed = dante("study", "--help").stdout.split()
    names = {"distribution", "ablation", "tails", "poisoning", "diffusivity", "asymmetry"}
    assert names <= set(listed)


def test_moments_and_thresholds_of_known_laws():
    random = np.random.default_rng(0)
    normal, exponential = random.normal(size=40_000), random.exponential(size=40_000)
    assert distribution.moments(normal)["shapiro_p"] > 0.01
    facts = distribution.moments(exponential)
    assert [facts["skewness"], facts["excess_kurtosis"]] == pytest.approx([2, 6], rel=0.15)
    assert facts["shapiro_p"] < 1e-30

    for scores, rate in ((normal, stats.norm.sf(2.5)), (exponential, np.exp(-3.5))):
        points = distribution.operating_points(scores)
        assert points.filter(rule="dynamic")["rate"].item() == pytest.approx(rate, rel=0.15)
        empirical = points.filter(rule="empirical", nominal=0.01).row(0, named=True)
        assert empirical["low"] < 0.01 < empirical["high"]
        assert points["nominal"].min() == 5e-4


def test_a_threshold_is_judged_on_other_windows():
    noise = np.random.default_rng(0).normal(size=400)
    points = distribution.operating_points(np.concatenate([noise, noise + 10]))
    assert points["rate"].to_list() == [0.5] * len(points)


@pytest.mark.parametrize(
    ("name", "law"), [("gev", stats.genextreme(-0.3, 0.01, 0.001)), ("beta", stats.beta(3, 40))]
)
def test_a_tail_is_fitted_best_by_its_own_law(name, law):
    values = law.rvs(20_000, random_state=1)
    start = law.isf(0.05)
    tail, fits = values[values > start], fit_tails(values, start)
    assert min(fits, key=lambda fit: fits[fit].aic(tail)) == name
    truth = np.sum(law.logpdf(tail) - np.log(0.05))
    assert 0 <= fits[name].log_likelihood(tail) - truth < 5


def test_tail_intervals_count_windows():
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, 400, 1)) + np.array([0, 1])[:, None, None]
    single, copied, free = (
        tails.compare(*pair, seed=0).row(0, named=True)
        for pair in (
            (first, second),
            (first.repeat(25, 1), second.repeat(25, 1)),
            random.normal(size=(2, 400, 25)),
        )
    )
    assert single["low"] < 1 < single["high"]
    # The median of 400 has a variance of pi / 2 / 400; copies of a patch add nothing.
    width = 2 * 1.96 * np.sqrt(np.pi / 400)
    assert copied["high"] - copied["low"] == pytest.approx(width, rel=0.3)
    assert free["high"] - free["low"] == pytest.approx(width / 5, rel=0.3)
    assert tails.compare(first, second, seed=0)["quantile"].max() == 0.98


def test_contamination_replaces_so_many_tokens():
    clean, glitches = torch.zeros(10, 4, 4, 1), 1 + torch.arange(48.0).view(3, 4, 4, 1)
    little, much = (contaminate(clean, glitches, count, 0) for count in (3, 16))
    assert [int(mixed.count_nonzero()) for mixed in (clean, little, much)] == [0, 3, 16]
    assert torch.equal(much[little > 0], little[little > 0])


def test_the_rate_ratio_allows_for_hours():
    row = asymmetry.compare(Count(30, 3.0, 1.0), Count(4, 1.0, 1.0))
    bounds = np.array(stats.binomtest(30, 34).proportion_ci())
    assert row["ratio"] == 2.5
    assert [row["low"], row["high"]] == pytest.approx(bounds / (1 - bounds) / 3)
    assert row["p_binomial"] == pytest.approx(2 * stats.binom.sf(29, 34, 0.75))
    nothing = asymmetry.compare(Count(0, 1.0, 1.0), Count(0, 1.0, 1.0))
    assert [nothing[name] for name in ("ratio", "low", "high", "p_bursts")] == [None, 0, None, 1]


def test_one_burst_is_no_asymmetry():
    starts = np.tile(32.0 * np.arange(100), 2)
    windows = pl.DataFrame({"ifo": ["H1"] * 100 + ["L1"] * 100, "start": starts})
    windows = windows.with_columns(end=starts + 32, status=pl.lit("analysed"))

    def row(times, windows=windows):
        times = np.concatenate([np.linspace(1, 3199, 20), times])
        events = pl.DataFrame({"ifo": ["H1"] * 20 + ["L1"] * 100, "time": times, "snr": 20.0})
        return asymmetry.asymmetry(events, windows)[0]["asymmetry"].row(0, named=True)

    steady, burst = row(np.linspace(1, 3199, 100)), row(np.linspace(1, 99, 100))
    assert steady["ratio"] == burst["ratio"] == pytest.approx(5)
    assert steady["p_bursts"] == pytest.approx(burst["p_binomial"], rel=1e-6, abs=0)
    assert steady["p_bursts"] < 1e-10
    assert burst["low"] < 1 < steady["low"]
    assert burst["p_bursts"] > 0.5
    with pytest.raises(DanteError, match="H1 alone"):
        row(np.linspace(1, 99, 100), windows.filter(ifo="H1"))
    events = pl.DataFrame({"ifo": ["H1", "L1", "L1"], "time": 9.0, "snr": [400.0, 400.0, 20.0]})
    table = asymmetry.asymmetry(events, windows, half_found=315)[0]["asymmetry"]
    assert table.select("min_snr", "events").rows() == [(0, 2), (360, 1)]


def test_distribution_reports_what_the_sample_resolves(study, out):
    facts = dict(study("distribution", "--windows", 20).iter_rows())
    assert facts["windows"] == 20
    assert 0 < facts["mean"] < facts["highest"] < 1
    assert "gev_aic" not in facts
    assert pl.read_csv(out / "distribution_thresholds.csv")["rule"].to_list() == ["dynamic"]
    assert pl.read_csv(out / "distribution_stretches.csv")["windows"].to_list() == [10, 10]


def test_a_large_k_dilutes_a_short_glitch(study):
    table = study("ablation", "--shape", "ShortBlip", "--snr", 20, "--injections", 4)
    blips, noise = table.filter(shape="ShortBlip"), table.filter(shape="none")
    assert blips["k"][[0, -1]].to_list() == [1, 256]
    assert blips["recall"][0] == 1 > noise["recall"][0]
    assert blips["deviations"][0] > 2 * blips["deviations"][-1]


def test_a_source_with_glitches_has_a_heavier_tail(study, tmp_path):
    write_strain(tmp_path, -4, 324, [blip(16 + 32 * n, snr=60) for n in range(10)], ifo="H1")
    table = study("tails", tmp_path, "--windows", 10)
    assert table["low"][-1] > 10 * abs(table["shift"][0])
    with pytest.raises(DanteError, match="too few quiet windows"):
        study("poisoning", tmp_path, "--windows", 10)
    with pytest.raises(DanteError, match="2 whole windows are too few"):
        study("distribution", tmp_path, "--end", T0 + 64)


def test_poison_lowers_the_score_and_too_small_a_share_is_left_empty(study):
    options = ("--windows", 14, "--injections", 4, "--shape", "ZSweep", "--snr", 200)
    table = study("poisoning", *options, "--poison-snr", 200, scan="brightness_weight = 0")
    assert table["tokens"].to_list() == [0, 0, 2, 20, 41, 102, 205]
    assert table["recall"].is_null().arg_true().to_list() == [1]
    assert table["deviations"][-1] < 0.8 * table["deviations"][0]


@pytest.mark.parametrize("options", [("--shape", "Teapot"), ("--snr", 0)])
def test_a_bad_injection_is_refused(study, options):
    with pytest.raises(DanteError, match=r"Teapot: none of the shapes|SNR must be"):
        study("ablation", *options)


def test_a_single_token_can_be_studied(study):
    scan = 'tokens = "cls"'
    table = study("poisoning", "--windows", 10, "--injections", 1, scan=scan)
    assert table.drop_nulls().select("share", "tokens").rows() == [(0, 0), (0.1, 1)]


def test_the_demos_families_are_tight_and_its_detectors_alike(study, demo_release):
    table = study("diffusivity", demo_release.path, "--windows", 16)
    assert table["family_id"].to_list() == ["background", *demo_release.families["family_id"]]
    assert table["wider_than_noise"][0] == 0.5
    assert table["wider_than_noise"][1:].max() < 0.3
    row = study("asymmetry", demo_release.path).row(0, named=True)
    assert row["events"] + row["other_events"] == len(demo_release.events)
    assert row["low"] < 1 < row["high"]
