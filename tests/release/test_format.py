"""The release format is frozen: what is written has not drifted, and version 1 still opens."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from frozen.layout import keys, layout

import dante
from dante.cli.releases import show
from dante.expectations.release import check_catalogue
from dante.hashing import file_hash
from dante.paper.labelled import LabelledIndex, one_calibration
from dante.release.listing import format_listing, parse_listing
from dante.release.reference import reference_record
from dante.release.schema import FORMAT_VERSION, TABLES, polars_schema
from dante.report.site import write_report
from dante.store.store import Store

FROZEN = Path(__file__).parents[1] / "frozen"
DRIFTED = (
    f"What DANTE writes is not release format {FORMAT_VERSION}, which is frozen. Undo the change, "
    'or make a new version as docs/contributing.md says under "Changing the format".'
)
T0 = 1_400_012_800
TYPICAL = "H1-1400012880.000"


def schema(version):
    return json.loads((FROZEN / f"format-{version}.json").read_text())


@pytest.fixture
def tiny(tmp_path):
    """A copy of version 1's release. Its values are literal, whatever becomes of the method."""
    with tarfile.open(FROZEN / "format-1.tar.gz") as tar:
        tar.extractall(tmp_path, filter="data")
    return dante.open_release(tmp_path / "tiny")


def test_what_is_written_has_the_frozen_schema(demo_release, tmp_path):
    written = layout(demo_release)
    # The demo has no reference.
    reference = {"reference": reference_record(Store(tmp_path).releases, demo_release.path)}
    written["records"]["provenance.json"] = keys(demo_release.provenance | reference)
    frozen = schema(FORMAT_VERSION)
    for part in frozen:
        assert written[part] == frozen[part], DRIFTED


def test_a_labelled_index_and_the_listing_are_written_as_ever(tiny, tmp_path):
    native = tiny.calibration("H1")
    one_calibration([native] * 2, LabelledIndex(native.centroids, ("Blip",) * 8)).save_arrays(
        tmp_path / "index"
    )
    assert sorted(path.name for path in (tmp_path / "index").iterdir()) == [
        *("background.npy", "centroids.npy", "classes.json"),
        *("native_background.npy", "native_centroids.npy", "native_threshold.json"),
    ], DRIFTED
    assert json.loads((tmp_path / "index/classes.json").read_text()) == ["Blip"] * 8, DRIFTED
    versions = ["2026.03.14.1", "2026.03.14.2"]
    listing = {"datasets": {"O4a": {"latest": versions[1], "versions": versions}}}
    assert json.loads(format_listing({"O4a": versions})) == listing, DRIFTED
    assert parse_listing(json.dumps(listing).encode(), "index.json") == {"O4a": versions}


def test_version_1_is_as_it_was_frozen(tiny):
    digest = "858facc8ab7ac0715220a946daec8002e772c44bbf764f6fe631150dd0f8156a"
    assert file_hash(FROZEN / "format-1.tar.gz") == digest, "a frozen release is never made again"
    assert layout(tiny) == schema(1), "a frozen schema is never edited"
    assert dante.verify(tiny.path) == tiny.path
    assert tiny.name == "tiny/2027.01.02.1"


def test_version_1s_tables(tiny):
    def rows(table, *columns):
        return tiny.table(table).select(columns).rows()

    assert {name: len(tiny.table(name)) for name in schema(1)["tables"]} == {
        "changes": 3,
        "events": 13,
        "families": 1,
        "rates": 2,
        "sensitivity": 7,
        "shards": 2,
        "spectrum_changes": 1,
        "taxonomy": 0,
        "windows": 138,
    }
    first = rows("events", "event_id", "time", "frequency", "family_id", "coincidence", "label")[0]
    assert first == ("H1-1400012816.000", T0 + 16, 64.2, "F002", "local", "Blip")
    assert rows("families", "family_id", "status", "size", "label") == [("F002", "new", 11, "Blip")]
    assert rows("rates", "ifo", "events") == [("H1", 10), ("L1", 1)]
    changes = [("F002", "appeared"), ("F001", "vanished"), ("F001", "fell")]
    assert rows("changes", "family_id", "change") == changes
    assert rows("spectrum_changes", "kind", "fstart", "fend") == [("line", 299.25, 300.75)]
    assert rows("sensitivity", "shape", "snr", "injected", "found")[0] == ("Blip", 32, 1, 1)
    assert rows("shards", "ifo", "start", "end") == [("H1", T0, T0 + 4096), ("L1", T0, T0 + 96)]
    assert rows("windows", "ifo", "start", "end", "reason")[-1] == ("L1", T0 + 94, T0 + 96, "edge")


def test_what_version_1_lacks_reads_as_empty(tiny):
    assert {name: tiny.table(name).schema for name in TABLES} == {
        name: polars_schema(name) for name in TABLES
    }
    assert tiny.lines.is_empty()
    assert tiny.events["episode_id"].count() == 0
    assert tiny.windows.select("fstart", "fend").count().row(0) == (0, 0)
    assert "expect_peak_in_analysed_band" in check_catalogue(tiny)


def test_a_lost_table_of_lines_is_not_an_empty_one(tiny):
    with (tiny.path / "SHA256SUMS").open("a") as manifest:
        manifest.write(f"{'0' * 64}  lines.parquet\n")
    with pytest.raises(dante.DanteError, match=r"lines\.parquet is missing"):
        _ = tiny.lines


@pytest.mark.parametrize(
    ("name", "shape", "total"),
    [
        ("descriptors", (13, 1152), 210.11542),
        ("search", (13, 64), 18.480494),
        ("views", (13, 3, 112, 112), 841646),
        ("clips", (13, 4096), 47084.469),
        ("saliency", (13, 16, 16), 1370.9642),
        ("spectra", (2, 4097), 9.1800413e-19),
    ],
)
def test_version_1s_arrays(tiny, name, shape, total):
    values = np.asarray(tiny.array(name)[:], float)
    assert values.shape == shape
    assert np.nansum(np.abs(values)) == pytest.approx(total, rel=1e-6, abs=0)


def test_version_1s_thresholds_and_records(tiny):
    for ifo, kind, threshold in (("H1", "native", 2.171843), ("L1", "gaussian", 2.834140)):
        made = tiny.calibration(ifo)
        assert made.threshold.background == tiny.thresholds[ifo]["background"] == kind
        assert made.threshold.threshold == pytest.approx(threshold)
        assert (made.centroids.shape, made.background.shape) == ((8, 384), (40, 16, 16))
    assert tiny.thresholds["H1"]["expected_noise_events"] == 3.2
    assert tiny.provenance["reference"]["name"] == "before/2027.01.02.1"
    assert tiny.provenance["inputs"][1]["vetoes"] == [[[T0 + 64, T0 + 80], "cbc_cat1"]]
    assert tiny.settings["scan"]["band"] == [10, 1700]
    assert tiny.record("lineage.json")["ids_given"] == 2
    assert tiny.record("datapackage.json")["format_version"] == 1


def test_version_1_is_looked_up_searched_and_shown(tiny, tmp_path, capsys):
    moment = tiny.at("2024-05-17T20:27:41")
    assert moment.coverage.select("ifo", "reason").rows() == [("H1", None), ("L1", "cbc_cat1")]
    assert moment.events.select("event_id", "offset").rows() == [(TYPICAL, 1.0)]

    similar = tiny.similar(TYPICAL, count=2)
    assert similar["event_id"].to_list() == ["L1-1400012828.000", "H1-1400012848.000"]
    assert similar["similarity"].to_list() == pytest.approx([0.97418, 0.97190], abs=1e-5)

    show(tiny.path, str(T0 + 79), out=tmp_path / "events.html")
    printed = capsys.readouterr().out
    assert "score 54.7, above the threshold of 2.2" in printed
    assert TYPICAL in printed
    assert "data:image/png" in (tmp_path / "events.html").read_text()


def test_version_1_gets_a_report(tiny):
    shutil.rmtree(report := tiny.path / "report")
    write_report(tiny)
    assert "before/2027.01.02.1" in (report / "index.html").read_text()
    assert TYPICAL in (report / "families/F002.html").read_text()
    assert len(list(report.glob("events/*.png"))) == 13
