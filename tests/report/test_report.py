import io
import re
import warnings
from dataclasses import asdict
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from fake_release import MARKUP, SPACING, fake_release
from helpers import T0
from PIL import Image

from dante import DanteError, verify
from dante.expectations.release import check_catalogue
from dante.profile import DEFAULT
from dante.report import selection
from dante.report.detectors import noise_shift
from dante.report.pictures import pictured
from dante.report.text import file_stem, utc
from dante.report.time_axis import TimeAxis, calendar
from dante.report.timeline import rate_chart


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.targets, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))
        self.text = " ".join(self.text.split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.targets += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def page(release, name):
    return Page(release.path / "report" / name)


def assert_whole(release):
    """Every link stays in the release and leads to a file, and every file is linked."""
    reached = set()
    for path in release.path.glob("report/**/*.html"):
        parsed = Page(path)
        assert not re.search(r"\b(None|nan)\b", parsed.text), path
        links = (target for target in set(parsed.targets) if not target.startswith("data:"))
        reached |= {(path.parent / link.partition("#")[0]).resolve() for link in links}
    assert [path for path in reached if not path.is_file()] == []
    assert all(path.is_relative_to(release.path) for path in reached)
    assert set(release.path.glob("report/**/*.*")) <= reached


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return fake_release(tmp_path_factory.mktemp("report"), events=60, families=3)


def test_the_site_is_whole_and_sealed_with_its_release(release):
    assert_whole(release)
    assert "report/index.html" in (verify(release.path) / "datapackage.json").read_text()


@pytest.mark.parametrize(("events", "families"), [(0, 0), (1, 0), (6, 0), (12, 1)])
def test_a_baseline_with_next_to_nothing_has_a_whole_site(tmp_path, events, families):
    small = fake_release(
        tmp_path, events=events, families=families, compared=False, stretches=1, cells=2
    )
    assert_whole(small)
    assert "nothing can be called new" in page(small, "index.html").text
    assert len(list(small.path.glob("report/events/*.png"))) == events


@pytest.mark.parametrize("patches", [37, 1])
def test_no_size_is_assumed_and_the_profile_is_never_parsed(tmp_path, patches):
    settings = asdict(DEFAULT)
    settings["scan"]["retired_setting"] = 1
    settings["events"]["view_seconds"] = (2, 8, 32)
    del settings["families"], settings["calibration"]
    sizes = {"length": 384, "patches": patches, "stretches": 1, "settings": settings}
    other = fake_release(tmp_path, events=8, families=1, compared=False, **sizes)
    with pytest.raises(DanteError, match="retired_setting"):
        _ = other.profile
    assert_whole(other)
    assert check_catalogue(other)
    verify(other.path)
    first = other.events.row(0, named=True)
    assert "32 s view" in page(other, f"events/{first['event_id']}.html").text
    assert len(other.similar(first["event_id"])) == 7
    assert first["event_id"] in other.at(first["time"]).events["event_id"]
    (picture,) = pictured(other, [0])
    assert Image.open(io.BytesIO(picture.saliency)).size == (patches, patches)


def test_the_overview_says_what_was_analysed_and_what_is_new(release):
    text = page(release, "index.html").text
    assert "H1 64.0 min · L1 63.5 min" in text
    assert "1 new family of 15 events, unlike anything in O3b/2026.01.01.1: F000." in text
    assert "1 appeared, 1 merged, 1 rose, 1 vanished" in text
    assert "The noise in L1 changed" in text
    assert "The noise in H1 changed" not in text
    assert "The spectrum changed in 1 line or band of L1" in text
    assert "1 catalogued merger (GW230529)" in text


def test_a_family_shows_its_label_rates_changes_and_files(release):
    text = page(release, "families/F001.html").text
    for part in ("Blip (93% pure)", "2.5 to 14", "2.1 or more", "merged into F001"):
        assert part in text
    targets = page(release, "families/F000.html").targets
    assert sum(target.startswith(("../../triggers/", "../../segments/")) for target in targets) == 8


def test_the_scores_page_gives_the_sensitivity(release):
    text = page(release, "scores.html").text
    assert "15 of 20" in text
    assert "75% (53% to 89%)" in text


def test_labels_and_file_names_stay_text(release):
    labelled = f"events/{release.events['event_id'][0]}.html"
    for name in ("index.html", "families/F000.html", "map.html", "provenance.html", labelled):
        parsed = page(release, name)
        assert MARKUP in parsed.text
        assert "script" not in parsed.tags


def test_any_id_gives_a_safe_file_name_of_its_own():
    names = ["../x", "a/b", "a_b", "a b", "a_20_b", "é", ".", "F001"]
    stems = {file_stem(name) for name in names}
    assert len(stems) == len(names)
    assert all(re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9._-]*", stem) for stem in stems)


def test_only_exemplars_a_sample_and_the_strangest_are_pictured(tmp_path):
    large = fake_release(tmp_path, events=3000, families=3, report=lambda release: None)
    chosen = selection.select(large)
    assert chosen.strangest == np.argsort(large.events["novelty_p"].to_numpy())[:500].tolist()
    exemplars = " ".join(large.families["exemplars"]).split()
    assert set(exemplars) <= set(large.events["event_id"][chosen.rows])
    assert len(chosen.rows) <= 500 + 3 * (6 + 12) + 1


def test_without_a_reference_the_strangest_are_far_from_every_family(tmp_path):
    baseline = fake_release(
        tmp_path, events=40, families=3, compared=False, report=lambda release: None
    )
    families = baseline.events["family_id"][selection.select(baseline).strangest]
    assert families.is_null().to_list() == [True] * 10 + [False] * 30


def test_pictures_have_low_frequencies_at_the_bottom_and_mark_absent_patches(release):
    (picture,) = pictured(release, [5])
    views = np.asarray(Image.open(io.BytesIO(picture.views)))
    assert np.array_equal(views[::-1, 112:224], release.array("views")[5, 1])
    patches = np.asarray(Image.open(io.BytesIO(picture.saliency)))
    assert (patches[0] == 255).all()
    assert (patches[1:].min(), patches[1:].max()) == (0, 254)
    assert (picture.event["time"] + picture.saliency_chart.x.low) % 32 == 0


def test_an_hour_spread_over_300_days_fills_the_time_axis(release):
    time = TimeAxis(release.windows)
    starts = T0 + SPACING * np.arange(30)
    widths = time.position(starts + 128) - time.position(starts)
    assert widths == pytest.approx(widths[0])
    assert widths.sum() > 0.75
    assert time.axis.ticks[0] == (0, utc(T0)[:16])


def test_rates_count_analysed_time_only():
    spans = [("H1", 0, 1980, "analysed", None), ("H1", 1980, 3600, "skipped", "cbc_cat1")]
    windows = pl.DataFrame(spans, ["ifo", "start", "end", "status", "reason"], orient="row")
    events = pl.DataFrame({"ifo": "H1", "time": np.arange(30.0, 1980, 60)})
    chart = rate_chart(TimeAxis(windows), events)
    (tops,) = (mark.path for mark in chart.marks if mark.kind == "line")
    bars = np.array(re.findall(r"M[\d.]+ ([\d.]+)H([\d.]+)", tops), dtype=float)
    assert bars[:, 0] == pytest.approx(chart.down(60))
    assert bars[:, 1].max() == chart.across(0.6)  # the last bin is half analysed


@pytest.mark.parametrize(("flagged", "changed"), [(0, False), (12, False), (60, True)])
def test_the_noise_changed_if_the_old_index_flags_far_more_than_its_rate(flagged, changed):
    # The first 100 windows hold glitches, which both indexes flag.
    old = [0.001] * (100 + flagged) + [0.5] * (1000 - flagged)
    windows = pl.DataFrame({"p_value": [0.001] * 100 + [0.5] * 1000, "reference_p_value": old})
    shift = noise_shift(windows, 0.01)
    assert (shift.share, shift.changed) == (flagged / 1000, changed)


def test_utc_counts_leap_seconds():
    assert utc(1126259462.423, 3) == "2015-09-14 09:50:45.423"
    assert utc(1167264017) == "2016-12-31 23:59:60"
    with warnings.catch_warnings(action="error"):
        assert utc(1893024018) == "2040-01-01 00:00:00"
    ticks = calendar(T0, T0 + 7200, 7200)
    assert [utc(gps) for gps, _ in ticks] == [f"{label}:00" for _, label in ticks] != []
