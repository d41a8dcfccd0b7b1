"""Discovery through the real gwosc client, against the stand-in."""

import json
import os
import pickle
import socket
from pathlib import Path

import numpy as np
import pytest
import requests
from gwosc_standin import GwoscStandIn

from dante.errors import DanteError, Transient
from dante.retries import Patience
from dante.simulate.noise import Noise
from dante.sources.cache import DownloadCache, download_size
from dante.sources.gwosc import GwoscSource
from dante.sources.gwosc_api import Run, list_runs
from dante.strain.files import Selection
from dante.strain.spans import Skip, Span, subtract
from dante.strain.stretches import read_strain

START = 1368195072.0
HASTY = Patience(attempts=3, first_wait=0.01, stall=0.5)


@pytest.fixture
def gwosc():
    with GwoscStandIn() as standin:
        yield standin


@pytest.fixture
def source(gwosc, tmp_path):
    return GwoscSource("O4a", DownloadCache(tmp_path, patience=HASTY))


@pytest.fixture
def gwosc_samples():
    folder = Path(os.environ.get("DANTE_TEST_DATA", "../shared")) / "gwosc"
    if not folder.is_dir():
        pytest.skip("DANTE_TEST_DATA names no folder with samples of GWOSC's answers")
    return folder


def seconds(start, end):
    return Span(START + start, START + end)


def cell(number):
    return seconds(4096 * number, 4096 * (number + 1))


def test_the_standin_answers_in_the_shape_of_a_real_page(gwosc, gwosc_samples):
    real = json.loads((gwosc_samples / "api-v2-strain-files.json").read_text())
    for number in range(11):
        gwosc.add_listing("O4a", "H1", cell(number))
    page = requests.get(f"{gwosc.url}/api/v2/runs/O4a/strain-files").json()
    assert page.keys() == real.keys()
    assert page["results"][0].keys() == real["results"][0].keys()
    assert (len(page["results"]), page["results_count"], page["num_pages"]) == (20, 22, 2)


def test_runs_come_in_gps_order_with_spans_and_detectors(gwosc):
    gwosc.add_listing("O4a", "L1", cell(0))
    gwosc.add_listing("O4a", "H1", cell(1))
    gwosc.add_listing("S6", "H1", cell(-9))
    assert list_runs() == [Run("S6", cell(-9), ("H1",)), Run("O4a", seconds(0, 8192), ("H1", "L1"))]


def test_a_poller_sees_new_runs_new_files_and_revisions(gwosc, source):
    gwosc.add_file("O4a", "H1", Noise(1).strain(seconds(0, 1)))
    (before,) = source.files(Selection())
    with source.open(before) as path:
        old_content = path.read_bytes()

    gwosc.add_file("O4a", "H1", Noise(2).strain(seconds(0, 1)))
    gwosc.add_listing("O4a", "L1", cell(0))
    gwosc.add_listing("O4b", "V1", cell(9))
    revised, added = source.files(Selection())
    assert [run.name for run in list_runs()] == ["O4a", "O4b"]
    assert (revised.name, added.ifo) == (before.name, "L1")
    assert revised.checksum != before.checksum
    with source.open(revised) as path:
        assert path.read_bytes() != old_content


def test_any_listed_run_and_detector_is_read_whatever_the_letter_case(gwosc, tmp_path):
    strain = Noise(1).strain(seconds(0, 4))
    for span in strain.span.split(2):
        gwosc.add_file("O4b", "V1", strain.crop(span))
    source = GwoscSource("o4B", DownloadCache(tmp_path))
    (read,) = read_strain(source, source.files(Selection(["V1"])), strain.span).stretches
    assert source.name == "O4b"
    np.testing.assert_array_equal(read.samples, strain.samples)


def test_unknown_runs_and_detectors_are_refused_with_the_known_ones(gwosc, source):
    gwosc.add_listing("O4a", "H1", cell(0))
    with pytest.raises(DanteError, match="O9: GWOSC has no such run; it lists O4a"):
        GwoscSource("O9", source.cache).files(Selection())
    with pytest.raises(DanteError, match="O4a has no detector V1; it has H1"):
        source.files(Selection(["V1"]))


def test_a_rebuilt_source_reads_without_asking_the_api(gwosc, source):
    name = gwosc.add_file("O4a", "H1", Noise(1).strain(seconds(0, 1)))
    (file,) = source.files(Selection())
    gwosc.fail("/api/", "missing")
    for rebuilt in GwoscSource("O4a", source.cache), pickle.loads(pickle.dumps(source)):
        with rebuilt.open(file) as path:
            assert path.name == name
    assert gwosc.downloads == {name: 1}


def test_every_page_is_read_when_the_server_keeps_pages_small(gwosc, source):
    gwosc.largest_page = 20
    gaps = [Span(cell(number).start, cell(number).start + 1) for number in range(45)]
    for number, gap in enumerate(gaps):
        gwosc.add_listing("O4a", "H1", cell(number), {"DATA": [gap]})
    files = source.files(Selection())
    assert [file.vetoes for file in files] == [(Skip(gap, "no_data"),) for gap in gaps]
    assert gwosc.requests["/api/v2/runs/O4a/strain-files"] == 3


def test_a_selection_changes_which_files_are_listed_but_not_their_description(gwosc, source):
    for ifo in "H1", "L1":
        for number in range(4):
            gwosc.add_listing("O4a", ifo, cell(number), {"CBC_CAT1": [seconds(4100, 4200)]})
    everything = source.files(Selection())
    assert source.files(Selection(["L1"], seconds(8191.5, 8192.5))) == everything[5:7]
    assert source.files(Selection(span=cell(7))) == []


def test_vetoes_give_each_second_one_reason(gwosc, source):
    flags_off = {"DATA": [seconds(0, 96)], "CBC_CAT1": [seconds(50, 200), seconds(4000, 4096)]}
    gwosc.add_listing("O4a", "H1", cell(0), {**flags_off, "BURST_CAT3": [cell(0)]})
    (file,) = source.files(Selection())
    assert file.vetoes == (
        Skip(seconds(0, 96), "no_data"),
        Skip(seconds(96, 200), "cbc_cat1"),
        Skip(seconds(4000, 4096), "cbc_cat1"),
    )


def test_files_without_science_time_are_neither_fetched_nor_counted(gwosc, source):
    strain = Noise(1).strain(seconds(0, 32))
    spans = strain.span.split(8)
    flags = [{}, {"DATA": [spans[1]]}, {"CBC_CAT1": [spans[2]]}, {}]
    names = [
        gwosc.add_file("O4a", "H1", strain.crop(span), off)
        for span, off in zip(spans, flags, strict=True)
    ]
    files = source.files(Selection(excluded=[names[3]]))
    with source.prefetch(files):
        read = read_strain(source, files, strain.span)
    assert [skip.reason for skip in read.skips] == ["no_data", "cbc_cat1", "excluded"]
    assert gwosc.downloads == {names[0]: 1}
    assert download_size(files + files) == pytest.approx(gwosc.strain_bytes_sent, rel=0.1)


def test_exclusion_knows_files_outside_the_selection_and_refuses_typos(gwosc, source):
    gwosc.add_listing("O4a", "H1", cell(0))
    elsewhere = gwosc.add_listing("O4a", "L1", cell(5))
    (file,) = source.files(Selection(["H1"], excluded=[elsewhere]))
    assert file.science == [cell(0)]
    with pytest.raises(DanteError, match=r"typo\.hdf5: cannot be excluded"):
        source.files(Selection(excluded=["typo.hdf5"]))


def test_a_file_without_a_checksum_stops_the_run_until_it_is_excluded(gwosc, source):
    gwosc.add_listing("O4a", "H1", cell(0), md5="ab" * 16)
    name = gwosc.add_listing("O4a", "H1", cell(1), md5=None)
    with pytest.raises(DanteError, match=f"{name}: not in GWOSC's MD5 list"):
        source.files(Selection())
    good, excluded = source.files(Selection(excluded=[name]))
    assert good.checksum == "md5:" + "ab" * 16
    assert excluded.vetoes == (Skip(cell(1), "excluded"),)


@pytest.mark.parametrize("fault", ["throttle", "drop", "truncate", "html"])
@pytest.mark.parametrize("path", ["/strain-files", "/H1_DATA/", "/md5/"])
def test_discovery_outlasts_a_passing_fault(gwosc, source, path, fault):
    gwosc.add_listing("O4a", "H1", cell(0), {"DATA": [seconds(0, 9)]})
    undisturbed = source.files(Selection())
    gwosc.retry_after = "0"
    gwosc.fail(path, fault, times=2)
    assert source.files(Selection()) == undisturbed
    assert sum(count for asked, count in gwosc.requests.items() if path in asked) == 4


@pytest.mark.parametrize(
    ("path", "fault", "message"),
    [
        ("/runs", "drop", "the list of runs at .*attempt 3.*closed connection"),
        ("/strain-files", "throttle", "the list of O4a's H1 files .*429"),
        ("/H1_CBC_CAT1/", "missing", "the timeline H1_CBC_CAT1 .*attempt 1: 404"),
        ("/strain-files", "endless", "H1 files .*more than the 16,777,216 bytes"),
        ("/md5/", "html", r"strain-hdf\.txt: .*HTML page"),
    ],
)
def test_a_lasting_fault_in_discovery_is_named(gwosc, source, path, fault, message):
    gwosc.add_listing("O4a", "H1", cell(0))
    gwosc.retry_after = "0"
    gwosc.fail(path, fault)
    with pytest.raises(DanteError, match=message):
        source.files(Selection())


def test_a_server_that_is_not_there_is_named_after_three_attempts(monkeypatch, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("GWOSC_SERVER_URL", url)
        source = GwoscSource("O4a", DownloadCache(tmp_path, patience=Patience(first_wait=0.01)))
        with pytest.raises(Transient, match=f"at {url}: could not be fetched .attempt 3"):
            source.files(Selection())


def test_pages_without_an_end_are_refused(gwosc):
    gwosc.page_changes = {"next": f"{gwosc.url}/api/v2/runs?page=2"}
    with pytest.raises(DanteError, match="pages run in a circle"):
        list_runs(HASTY)
    gwosc.page_changes = {"num_pages": 10**6}
    with pytest.raises(DanteError, match="more than 5,000 pages"):
        list_runs(HASTY)


def test_a_file_far_longer_than_any_real_one_is_refused(gwosc, source):
    gwosc.add_listing("O4a", "H1", seconds(0, 10**8))
    with pytest.raises(DanteError, match="lasts more than 32,768 s"):
        source.files(Selection())


def test_runs_before_o1_are_not_asked_for_flags_that_they_lack(gwosc, tmp_path):
    span = Span(931_069_952.0, 931_074_048.0)
    gwosc.add_listing("S6", "H1", span)
    gwosc.fail("CBC_CAT1", "missing")
    (file,) = GwoscSource("s6", DownloadCache(tmp_path)).files(Selection())
    assert file.science == [span]


def test_a_file_name_that_is_a_path_is_refused(gwosc, source):
    gwosc.add_listing("O4a", "H1", Span(START, START + 1))
    gwosc.add_listing("O4a", "../..", cell(0))
    with pytest.raises(DanteError, match="not the address of a strain file"):
        source.files(Selection())


def test_all_of_o4a_is_listed_and_sized_in_few_requests(gwosc, source, gwosc_samples):
    observed = 0.0
    for ifo in "H1", "L1":
        table = np.loadtxt(gwosc_samples / f"o4a-{ifo.lower()}-segments.txt")
        observed += table[:, 2].sum()
        by_cell = {}
        for start, end, _ in table.tolist():
            for span in Span(start, end).cells(4096):
                by_cell.setdefault(span, []).append(Span(start, end))
        for span, segments in by_cell.items():
            gwosc.add_listing("O4a", ifo, span, {"DATA": subtract(span, segments)})
    files = source.files(Selection())
    assert gwosc.requests.total() < 30
    assert len(files) == pytest.approx(7800, rel=0.02)
    assert sum(span.duration for file in files for span in file.science) == observed
    assert download_size(files) == pytest.approx(870e9, rel=0.05)
