import json

import numpy as np
import pytest
from fake_release import MARKUP, fake_release
from helpers import T0, dante

from dante import DanteError, verify
from dante.release.checksums import MARKER
from dante.report.sheet import write_sheet


def without_report(folder, **size):
    return fake_release(folder, report=lambda release: None, **size)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return without_report(tmp_path_factory.mktemp("lookup"), events=60, families=3)


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (-0.001, [("outside", None), ("outside", None)]),
        (0, [("analysed", None), ("skipped", "cbc_cat1")]),
        (32, [("analysed", None), ("analysed", None)]),
        (128, [("skipped", "no_data"), ("skipped", "no_data")]),
        (1e8, [("outside", None), ("outside", None)]),
    ],
)
def test_each_detector_is_analysed_skipped_or_outside(release, seconds, expected):
    coverage = release.at(T0 + seconds).coverage
    assert coverage["ifo"].to_list() == ["H1", "L1"]
    assert coverage.select("status", "reason").rows() == expected


def test_events_are_near_if_any_part_of_them_is(release):
    event = release.events.row(0, named=True)
    found = release.at(event["tend"] + 0.99, within=1).events
    assert found["event_id"].to_list() == [event["event_id"]]
    assert found["offset"][0] == pytest.approx(event["time"] - event["tend"] - 0.99, abs=1e-5)
    assert release.at(event["tend"] + 1.01, within=1).events.is_empty()


def test_a_time_may_be_utc(release):
    assert release.at("2015-09-14 09:50:45").time == 1126259462


def test_similar_finds_what_comparing_every_descriptor_finds(tmp_path):
    large = without_report(tmp_path, events=4000, families=3, length=300)
    vectors = large.array("descriptors")[:].astype(float)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    for row in (0, 1999, 3999):
        cosines = vectors @ vectors[row]
        best = np.argsort(-cosines)[1:11]
        found = large.similar(large.events["event_id"][row])
        assert found["event_id"].equals(large.events["event_id"][best])
        assert found["similarity"].to_numpy() == pytest.approx(cosines[best], abs=1e-5)


def test_similar_gives_no_more_than_there_are(release, tmp_path):
    assert len(release.similar(release.events["event_id"][0], count=1000)) == 59
    lonely = without_report(tmp_path, events=1, families=0, compared=False)
    assert lonely.similar(lonely.events["event_id"][0]).is_empty()


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda release: release.at("noon"), "noon: neither a GPS time"),
        (lambda release: release.at(float("nan")), "not a time"),
        (lambda release: release.at(T0, within=-1), "within must be"),
        (lambda release: release.similar("H1-1"), "H1-1: no such event in O4a/"),
        (lambda release: release.similar("H1-1", count=0), "count must be"),
    ],
)
def test_bad_questions_are_refused(release, ask, message):
    with pytest.raises(DanteError, match=message):
        ask(release)


def test_show_never_calls_unanalysed_time_quiet(release):
    partly = dante("show", release.path, T0 + 5).stdout
    assert "H1  analysed" in partly
    assert f"L1  not analysed: skipped from {T0} to {T0 + 32} (cbc_cat1" in partly
    assert "No event within 8 s in the analysed time of H1." in partly
    outside = dante("show", release.path, T0 - 100).stdout
    assert outside.count("outside the release") == 2
    assert "No event" not in outside


def test_show_pictures_events_outside_the_release(release, tmp_path):
    event = release.events.row(0, named=True)
    shown = dante("show", release.path, event["time"], "--out", tmp_path / "page.html").stdout
    assert event["event_id"] in shown
    assert MARKUP in shown
    assert (tmp_path / "page.html").read_text("utf-8").count("data:image/png") == 4

    refused = dante("show", release.path, event["time"], "--out", release.path / "page.html")
    assert refused.returncode == 1
    assert "inside the release" in refused.stderr
    verify(release.path)


def test_a_release_with_settings_of_another_version_is_pictured(tmp_path):
    old = without_report(tmp_path, events=1, families=0, compared=False)
    record = old.record("provenance.json")
    record["profile"]["events"]["retired_setting"] = 1
    (old.path / "provenance.json").write_text(json.dumps(record))
    write_sheet(old, old.events["event_id"], "Old", tmp_path / "page.html")
    assert "16 s view" in (tmp_path / "page.html").read_text("utf-8")


def test_a_copy_of_the_tables_answers_what_it_can(tmp_path):
    copy = without_report(tmp_path, events=1, families=0, compared=False)
    (copy.path / "arrays.zarr").rename(tmp_path / "elsewhere")
    (copy.path / MARKER).touch()
    event = copy.events.row(0, named=True)
    shown = dante("show", copy.path, event["time"])
    assert shown.returncode == 0
    assert event["event_id"] in shown.stdout
    with pytest.raises(DanteError, match="without --tables"):
        copy.similar(event["event_id"])


def test_similar_lists_and_pictures_events(release, tmp_path):
    first = release.events["event_id"][0]
    listed = dante("similar", release.path, first, "--count", 3, "--out", tmp_path / "page.html")
    ids = [word for word in listed.stdout.split() if word.startswith(("H1-", "L1-"))]
    assert ids == release.similar(first, 3)["event_id"].to_list()
    assert (tmp_path / "page.html").read_text("utf-8").count("<h2>") == 4
