"""The terminal, Prefect's UI and the report say only what is known, and list the lines."""

import json
import re
import shutil
from html import unescape

import polars as pl
import pytest
from fake_release import fake_release
from helpers import T0
from markdown_it import MarkdownIt

from dante.cli.releases import show
from dante.cli.summary import print_detectors, print_lines
from dante.detect.calibration import Threshold
from dante.release.read import Release
from dante.report.findings import analysed_band, beyond_mergers, line_rows
from dante.report.site import write_report
from dante.report.text import bound
from dante.tasks.artifacts import _summary

LINE = f"H1 {T0 + 8} {T0 + 108} 410.3 409.0 to 412.0"


def plain(html):
    return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


def page(release, name):
    return plain((release.path / "report" / name).read_text("utf-8"))


def artifact(release):
    return plain(MarkdownIt().enable("table").render(_summary(release)))


def terminal(release, capsys):
    stated = {
        ifo: Threshold(**{name: record[name] for name in Threshold.__annotations__})
        for ifo, record in release.thresholds.items()
    }
    print_detectors(release.windows, release.events, stated)
    print_lines(release.lines)
    return " ".join(capsys.readouterr().err.split())


@pytest.fixture(scope="module")
def native(tmp_path_factory):
    """H1 has seven events, of which the first two are faint. L1 has five, and none is faint."""
    folder = tmp_path_factory.mktemp("findings")
    made = fake_release(folder, events=12, families=2, stretches=1, report=lambda release: None)
    row = pl.int_range(pl.len())
    made.events.with_columns(
        p_value=pl.when(row < 2).then(2 / 2501).otherwise(1 / 2501),
        novelty_p=pl.when(row < 2).then(0.3).otherwise(1e-30),
    ).write_parquet(made.path / "events.parquet")
    write_report(release := Release(made.path))
    return release


@pytest.fixture(scope="module")
def gaussian(native, tmp_path_factory):
    """The same, but with Gaussian thresholds, and with mergers listed only until T0 + 100."""
    folder = tmp_path_factory.mktemp("gaussian") / "copy"
    shutil.copytree(native.path, folder, ignore=shutil.ignore_patterns("report"))
    changed = {"background": "gaussian", "nominal": True}
    thresholds = {ifo: record | changed for ifo, record in native.thresholds.items()}
    (folder / "thresholds.json").write_text(json.dumps(thresholds))
    provenance = native.provenance | {"mergers_listed_until": T0 + 100}
    (folder / "provenance.json").write_text(json.dumps(provenance))
    write_report(release := Release(folder))
    return release


@pytest.mark.parametrize(
    ("floor", "text"),
    [(1 / 2501, "0.0004"), (1 / 1000, "0.001"), (1 / 41, "0.025"), (1 / 20_001, "0.00005")],
)
def test_a_bound_is_rounded_up(floor, text):
    assert bound(floor) == f"< {text}"


@pytest.mark.parametrize(
    ("row", "noise", "novelty"), [(0, "0.0008", "0.3"), (2, "< 0.0004", "< 0.05")]
)
def test_a_p_value_at_its_floor_is_a_bound(native, tmp_path, capsys, row, noise, novelty):
    event = native.events.row(row, named=True)
    show(native.path, str(event["time"]), within=0, out=tmp_path / "sheet.html")
    assert re.search(f" {noise} +{novelty} ", capsys.readouterr().out)
    sheet = plain((tmp_path / "sheet.html").read_text("utf-8"))
    for text in (sheet, page(native, f"events/{event['event_id']}.html")):
        assert f"Noise p-value {noise} Novelty p-value {novelty} " in text
    assert f"p {novelty} " in page(native, "events.html")


def test_a_gaussian_threshold_promises_no_number_of_false_alarms(gaussian, capsys):
    texts = {name: page(gaussian, f"{name}.html") for name in ("index", "scores")}
    texts |= {"terminal": terminal(gaussian, capsys), "artifact": artifact(gaussian)}
    assert [name for name, text in texts.items() if re.search(r"about \d", text)] == []
    assert "10 clear of the noise, 2 faint" in texts["index"]
    assert "7: 5 clear of the noise, 2 faint" in texts["scores"]
    assert "H1 128 s 10 to 1,700 Hz 7 5 2 Gaussian" in texts["terminal"]
    assert "L1 96 s 20 to 1,700 Hz 5 5 0 Gaussian" in texts["artifact"]


def test_a_native_threshold_states_its_false_alarms(native, capsys):
    assert "about 0.07 false alarms" in page(native, "index.html")
    assert "H1: about 0.04 false alarms are expected; 1.1%" in terminal(native, capsys)


def test_time_beyond_the_mergers_is_counted_and_shown(native, gaussian):
    for text in (page(gaussian, "index.html"), artifact(gaussian)):
        assert "56 s of analysed time lie after" in text
    assert "analysed time lie" not in page(native, "index.html") + artifact(native)
    assert beyond_mergers(native.windows, T0 + 128) is None


def test_lines_bands_and_episodes_are_shown(native, capsys):
    quality = page(native, "quality.html")
    assert all(LINE in text for text in (quality, terminal(native, capsys), artifact(native)))
    assert "1 line in H1" in page(native, "index.html")
    assert "band analysed 10 to 1,700 Hz 20 to 1,700 Hz" in quality
    lone, member = (page(native, f"events/{name}.html") for name in native.events["event_id"][1:3])
    assert "Episode H1-train" in member
    assert "Episode" not in lone


def test_a_band_that_varies_or_is_unknown_is_not_stated_as_one(native):
    assert analysed_band(native.windows) == "within 10 to 1,700 Hz"
    assert analysed_band(native.windows.with_columns(fstart=None)) == "\N{EN DASH}"


def test_the_longest_lines_are_listed_in_order_of_time(native):
    spans = pl.DataFrame({"tstart": [300.0, 100, 200], "tend": [900.0, 200, 240]})
    lines = spans.join(native.lines.drop("tstart", "tend"), how="cross")
    assert [row[1] for row in line_rows(lines, 2)] == ["100", "300"]
