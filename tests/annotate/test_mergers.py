"""Getting the catalogued mergers, and marking events with them."""

from datetime import datetime

import polars as pl
import pytest
from gwosc_standin import GPS_EPOCH, GwoscStandIn
from helpers import T0, blip, dante, write_strain

from dante import open_release
from dante.annotate.mergers import known_gw, read_mergers
from dante.errors import DanteError
from dante.sources.mergers import SHIPPED_UNTIL, Merger, fetch_mergers, shipped_mergers
from dante.strain.spans import Span


@pytest.fixture
def gwosc():
    with GwoscStandIn() as standin:
        yield standin


def test_each_merger_in_the_span_comes_once_in_its_newest_version(gwosc):
    gwosc.largest_page = 2
    gwosc.event_versions = [
        {"name": name, "version": version, "gps": gps}
        for name, version, gps in [
            ("GW_B", 1, 500.2),
            ("GW_B_renamed", 2, 500.1),
            ("GW_A", 1, 200.4),
            ("blind_injection", 1, 300.0),
            ("GW_late", 1, 2000.0),
        ]
    ]
    assert fetch_mergers(Span(100, 1000)) == [Merger("GW_A", 200.4), Merger("GW_B_renamed", 500.1)]


def test_a_catalogue_that_cannot_be_read_is_not_an_empty_one(gwosc):
    gwosc.fail("event-versions", "missing")
    with pytest.raises(DanteError, match=r"the event catalogue .* could not be fetched"):
        fetch_mergers(Span(100, 1000))


def test_shipped_times_agree_with_the_dates_in_their_names():
    mergers = shipped_mergers()
    assert len({merger.name for merger in mergers}) == len(mergers) == 339
    for name, time, _ in mergers:
        form, seconds = ("GW%y%m%d_%H%M%S", 1) if "_" in name else ("GW%y%m%d", 86_400)
        assert 0 < time - (datetime.strptime(name, form) - GPS_EPOCH).total_seconds() < seconds


def test_the_shipped_table_reaches_to_the_end_of_o4b():
    assert 0 < SHIPPED_UNTIL - shipped_mergers()[-1].time < 10 * 86_400


def events_of(*rows):
    """Make events from their start, peak and end after a merger at T0, band, detector and SNR."""
    columns = ["tstart", "time", "tend", "fstart", "frequency", "fend", "ifo", "snr"]
    rows = [(*map(float, row[:6]), *(row[6:] or ("H1", 10))) for row in rows]
    table = pl.DataFrame(rows, columns, orient="row")
    return table.with_columns(pl.col("tstart", "time", "tend") + T0, episode_id=pl.lit(None, str))


CHIRP = (-0.1, -0.02, 0.02, 35, 130, 300)
SHAPES = {
    "a chirp": (CHIRP, True),
    "a chirp of 5 ms": ((0.1, 0.102, 0.105, 60, 150, 300), True),
    "a heavy binary": ((-0.05, 0, 0.05, 25, 50, 80), True),
    "a whole inspiral": ((-30, -3, 0, 40, 85, 400), True),
    "an inspiral that fades": ((-12, -4, -1, 50, 75, 130), True),
    "an arch": ((-1, 0, 1, 14, 16, 22), False),
    "a rumble": ((-0.4, 0, 0.4, 10, 11, 60), False),
    "fast scattering": ((-0.2, 0, 0.2, 28, 35, 42), False),
    "an arch with harmonics": ((-2.5, -1, 0.5, 15, 35, 70), False),
    "a long tone": ((-5, -1, 0.1, 115, 120, 125), False),
    "a high glitch": ((-0.05, 0, 0.05, 600, 720, 900), False),
    "a blip before": ((-0.6, -0.55, -0.5, 35, 130, 300), False),
    "a blip after": ((0.1, 0.3, 0.4, 35, 130, 300), False),
    "a storm that goes on": ((-0.1, 0, 7, 35, 130, 300), False),
    "a storm that began long before": ((-300, 0, 0.1, 35, 130, 300), False),
    "a peak too early for its frequency": ((-9, -8, 0, 35, 200, 400), False),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_only_what_can_be_the_merger_takes_its_name(shape):
    row, is_named = SHAPES[shape]
    assert known_gw(events_of(row), [Merger("A", T0)]).to_list() == ["A" if is_named else None]


def test_an_arch_in_a_train_is_no_merger_however_high_its_harmonics_reach():
    arches = events_of(*((start, start + 1, start + 2, 25, 50, 140) for start in (-8, -5, -2)))
    assert known_gw(arches, [Merger("A", T0)]).to_list() == [None, None, "A"]
    train = arches.with_columns(episode_id=pl.lit("E"))
    assert known_gw(train, [Merger("A", T0)]).to_list() == [None] * 3


def test_only_the_best_event_of_each_detector_is_named():
    loud_blip = (0.15, 0.16, 0.17, 35, 130, 300, "H1", 90)
    events = events_of(loud_blip, (*CHIRP, "L1", 6), (*CHIRP, "H1", 8), (*CHIRP, "L1", 9))
    assert known_gw(events, [Merger("A", T0)]).to_list() == [None, None, "A", "A"]
    assert known_gw(events, []).to_list() == [None] * 4
    assert known_gw(events.clear(), [Merger("A", T0)]).dtype == pl.String


def test_a_mergers_uncertainty_widens_its_time():
    mergers = [Merger("A", T0 + 0.5), Merger("B", T0 + 100.5, uncertainty=0.5)]
    later = (*(100 + each for each in CHIRP[:3]), *CHIRP[3:])
    assert known_gw(events_of(CHIRP, later), mergers).to_list() == [None, "B"]


@pytest.mark.parametrize(
    ("text", "uncertainties"),
    [
        ("name,time\nB,1430000500\nA,1430000100.25\n", (0.1, 1)),
        ("Name;GPS;Uncertainty\nA;1430000100,25;0,5\nB;1430000500;\n", (0.5, 1)),
        ("event,UTC\nA,2025-04-29 22:14:42.25\nB,2025-04-29 22:21:22\n", (0.1, 1)),
        ("id,commonName,GPS\nA-v2,A,1430000100.25\nA-v1,A,1430000100.3\n,B,1430000500\n", (0.1, 1)),
    ],
)
def test_a_users_table_is_read_however_it_was_saved(tmp_path, text, uncertainties):
    (path := tmp_path / "mergers.csv").write_text(text)
    times = (1430000100.25, 1430000500)
    assert read_mergers(path) == list(map(Merger, "AB", times, uncertainties))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (",1430000100.25,", "has no name"),
        ("A,1.43E+09,", "was rounded"),
        ("A,1430000100.25,-1", "must be 0 to 10 s, not -1"),
        ("A,1430000100.25,nan", "must be 0 to 10 s, not nan"),
    ],
)
def test_a_bad_merger_is_refused_with_its_line(tmp_path, row, message):
    (path := tmp_path / "mergers.csv").write_text(f"name,time,uncertainty\n{row}\n")
    with pytest.raises(DanteError, match=f"mergers.csv, line 2: .*{message}"):
        read_mergers(path)


def test_strain_beyond_the_table_is_warned_of_until_a_users_table_reaches_it(run_flow, tmp_path):
    start = SHIPPED_UNTIL + 10**6 - T0
    source, table, store = tmp_path / "O5", tmp_path / "mergers.csv", tmp_path / "store"
    write_strain(source, start, start + 32, [blip(start + 12.5)])
    table.write_text(f"name,GPS\nGW_MINE,{T0 + start + 12.5}\n")
    warning = "28 s of analysed time lie after 2025-01-28 17:00:00 UTC"

    unmarked = open_release(run_flow(source, store))
    assert warning in (unmarked.path / "report/index.html").read_text()
    assert unmarked.events["known_gw"].to_list() == [None]
    summary = dante("scan", source, "--out", tmp_path / "events.csv").stderr
    assert f"Warning: {warning}" in summary

    marked = open_release(run_flow(source, store, mergers=str(table)))
    assert "Warning" not in (marked.path / "report/index.html").read_text()
    assert marked.events["known_gw"].to_list() == ["GW_MINE"]
    summary = dante("scan", source, "--out", tmp_path / "events.csv", "--mergers", table).stderr
    assert "analysed time lie" not in summary
    assert pl.read_csv(tmp_path / "events.csv")["known_gw"].to_list() == ["GW_MINE"]

    table.write_text(table.read_text().replace("MINE", "RENAMED"))
    renamed = open_release(run_flow(source, store, mergers=str(table)))
    assert renamed.events["known_gw"].to_list() == ["GW_RENAMED"]
