"""The exported files, opened by hveto and gwpy."""

import re
from pathlib import Path
from unittest.mock import patch

import polars as pl
import pytest
from gwpy.segments import DataQualityFlag, Segment, SegmentList
from helpers import T0

from dante.release.exports import NOT_TESTED, export_paths, write_exports
from dante.release.schema import conform
from dante.sources.mergers import Merger

# hveto imports gpstime, which goes to the internet where the system's leap seconds have expired.
with patch("socket.getaddrinfo", side_effect=OSError("tests stay on this machine")):
    from hveto.triggers import find_auxiliary_channels, get_triggers

WINDOWS = pl.DataFrame(
    [
        ("H1", 0, 100, "analysed"),
        ("H1", 100, 110, "skipped"),
        ("H1", 110, 200, "analysed"),
        ("L1", 0, 200, "analysed"),
        ("V1", 0, 200, "skipped"),
    ],
    ["ifo", "start", "end", "status"],
    orient="row",
).with_columns(pl.col("start", "end") + float(T0))
EVENTS = conform(
    pl.DataFrame(
        [
            ("H1", 10.125, 10, 10.5, "F001", "local", None),
            ("H1", 30.25, 30, 30.5, "F001", "coincident", None),
            ("H1", 46, 45, 55, "F001", "unverifiable", None),
            ("H1", 70, 69, 71, None, "local", None),
            ("H1", 99.5, 99, 101, "F001", "local", None),
            ("H1", 151, 150, 160, "F001", "local", None),
            ("L1", 50.25, 50, 50.5, "O4a-F 2", "unverifiable", "GW000000"),
        ],
        ["ifo", "time", "tstart", "tend", "family_id", "coincidence", "known_gw"],
        orient="row",
    ).with_columns(pl.col("time", "tstart", "tend") + T0, frequency=60, snr=9),
    "events",
)
FAMILIES = pl.DataFrame({"family_id": ["F001", "O4a-F 2"]})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    write_exports(folder, EVENTS, FAMILIES, WINDOWS, [Merger("GW000001", T0 + 155.0, 0.5)])
    return folder


def seconds(segments):
    return [(float(start) - T0, float(end) - T0) for start, end in segments]


@pytest.mark.parametrize(
    ("family", "ifo", "times"),
    [
        ("F001", "H1", [10.125, 30.25, 46, 99.5, 151]),
        ("O4a-F 2", "L1", [50.25]),
        ("F001", "L1", []),
    ],
)
def test_hveto_reads_a_familys_triggers(folder, family, ifo, times):
    cache = [str(folder / export_paths(family, ifo, T0, T0 + 200).triggers)]
    (channel,) = find_auxiliary_channels("omicron", cache=cache)
    assert channel.startswith(f"{ifo}:DANTE-")
    triggers = get_triggers(channel, "omicron", SegmentList([Segment(T0, T0 + 200)]), cache=cache)
    assert [time - T0 for time in triggers["time"]] == times
    assert list(triggers["snr"]) == [9] * len(times)


@pytest.mark.parametrize(
    ("family", "ifo", "analysed", "flagged"),
    [
        (
            "F001",
            "H1",
            [(0, 100), (110, 200)],
            [(10, 10.5), (45, 49), (51.5, 55), (99, 100), (150, 153.5), (156.5, 160)],
        ),
        ("O4a-F 2", "L1", [(0, 200)], []),
        ("F001", "V1", [], []),
    ],
)
def test_flags_cover_analysed_glitches_but_no_signal(folder, family, ifo, analysed, flagged):
    paths = export_paths(family, ifo, T0, T0 + 200)
    flag = DataQualityFlag.read(folder / paths.flag)
    assert (flag.ifo, seconds(flag.known), seconds(flag.active)) == (ifo, analysed, flagged)
    assert seconds(SegmentList.read(folder / paths.analysed, format="segwizard")) == analysed
    assert seconds(SegmentList.read(folder / paths.flagged, format="segwizard")) == flagged
    assert NOT_TESTED in flag.description
    assert NOT_TESTED in (folder / paths.flagged).read_text()


def test_overlapping_and_very_short_events_keep_their_own_times(tmp_path):
    rows = [(11, 10, 13, "F001"), (14, 12, 15, "F001"), (11.5, 11.4975, 11.5025, "F002")]
    events = pl.DataFrame(rows, ["time", "tstart", "tend", "family_id"], orient="row")
    events = events.with_columns(pl.col("time", "tstart", "tend") + T0, ifo=pl.lit("H1"), snr=9)
    write_exports(tmp_path, conform(events, "events"), events.unique("family_id"), WINDOWS)
    for family, span in (("F001", (10, 15)), ("F002", (11.4975, 11.5025))):
        paths = export_paths(family, "H1", T0, T0 + 200)
        listed = SegmentList.read(tmp_path / paths.flagged, format="segwizard")
        for flagged in (listed, DataQualityFlag.read(tmp_path / paths.flag).active):
            assert seconds(flagged) == [pytest.approx(span, abs=1e-6)]


def test_file_names_are_plain(folder):
    names = [path.relative_to(folder).as_posix() for path in folder.glob("*/*")]
    assert len(names) == 3 * (1 + 2 * 3)
    assert all(re.fullmatch(r"[\w./-]+", name, re.ASCII) for name in names)


def test_a_catalogue_without_events_still_says_what_was_analysed(tmp_path):
    write_exports(tmp_path, EVENTS.clear(), FAMILIES.clear(), WINDOWS)
    analysed = SegmentList.read(tmp_path / "segments/L1-ANALYSED.txt", format="segwizard")
    assert seconds(analysed) == [(0, 200)]


def test_the_manuals_example_runs(folder, monkeypatch, capsys):
    manual = (Path(__file__).parents[2] / "docs/guide.md").read_text().split("## Triggers")[1]
    monkeypatch.chdir(folder)
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "5 triggers; 16.0 s flagged\n"
