"""Getting the catalogued mergers, and marking events with them."""

from datetime import datetime

import polars as pl
import pytest
from gwosc_standin import GPS_EPOCH, GwoscStandIn

from dante.errors import DanteError
from dante.families.mergers import known_gw
from dante.gwosc.events import Merger, fetch_mergers, shipped_mergers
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
    assert len({merger.name for merger in mergers}) == len(mergers) == 235
    for name, time, _ in mergers:
        form, seconds = ("GW%y%m%d_%H%M%S", 1) if "_" in name else ("GW%y%m%d", 86_400)
        assert 0 < time - (datetime.strptime(name, form) - GPS_EPOCH).total_seconds() < seconds


def test_events_that_overlap_a_merger_take_its_name():
    spans = [(9.9, 10.05), (10.15, 10.4), (10.3, 10.6), (5, 15), (20.5, 20.7), (20.7, 21)]
    events = pl.DataFrame(spans, ["tstart", "tend"], orient="row")
    mergers = [Merger("A", 10), Merger("B", 20, uncertainty=0.5)]
    assert known_gw(events, mergers).to_list() == ["A", "A", None, "A", "B", None]
    assert known_gw(events, []).to_list() == [None] * 6
    assert known_gw(events.clear(), mergers).dtype == pl.String
