"""Reading labels and names, and handing them on."""

import os

import polars as pl
import pytest
from catalogues import write_catalogue
from helpers import T0

from dante.annotate.labels import LABELS, apply_labels, read_labels, read_names
from dante.errors import DanteError
from dante.release.schema import conform
from dante.spreadsheets import LARGEST_SHEET

TABLE = "GPStime,id,ifo,label\n1252629739.398,a,L1,Blip\n1242889305.152,b,H1,Koi_Fish\n"


def saved(folder, text, encoding="utf-8"):
    path = folder / "table.csv"
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";").replace(".", ","),
        "My glitches\n\n" + TABLE.replace("\n", "\n,,,\n").replace(",", ", "),
        TABLE.replace("GPStime", "GPS Time").replace("L1", "l1").replace("label", "LABEL"),
        TABLE.replace("GPStime", "event_time").replace("label", "ml_label"),
        TABLE.replace("1252629739.398", "2019-09-16 00:42:01.398").replace("GPStime", "UTC"),
        TABLE.replace("1242889305.152", "2019-05-26T09:01:27.152+02:00"),
        TABLE.replace("1242889305.152", "2019-05-26t07:01:27.152 utc"),
        TABLE + TABLE.splitlines()[0] + "\n1242889399,c,H1,\n",
    ],
)
def test_labels_read_the_same_however_they_were_saved(tmp_path, text):
    rows = read_labels(saved(tmp_path, text)).rows()
    assert rows == [("H1", 1242889305.152, "Koi_Fish"), ("L1", 1252629739.398, "Blip")]


@pytest.mark.parametrize(
    ("reader", "text", "message"),
    [
        (
            read_labels,
            TABLE.replace("ifo", "site"),
            "line 1: the header has no column ifo or detector$",
        ),
        (read_labels, TABLE.replace("H1", "LHO"), "line 3: 'LHO' is none of the detectors"),
        (read_labels, TABLE.replace("1242889305.152", "1.24E+09"), "line 3: .* was rounded"),
        (read_labels, TABLE.replace("1242889305.152", "nan"), "line 3: 'nan' is not a GPS time"),
        (read_labels, TABLE.replace(".152", "152"), "line 3: .* is not a GPS time"),
        (read_labels, TABLE.replace("1242889305.152", "05/06/2019 07:01:27"), "line 3: .* UTC"),
        (read_labels, TABLE.replace("1242889305.152", "2019-05-26"), "line 3: .* UTC"),
        (read_labels, TABLE.replace("Blip", '"Blip'), "line 3: not CSV"),
        (read_names, "", "line 1: the header has no column family_id"),
        (read_names, "family_id,name\nF1,Écho", "line 2: not UTF-8"),
        (read_names, "family_id,name\nF1,low, slow", "line 2: has 3 cells"),
        (read_names, "family_id,name\n\nF1,A\nf1,B", "line 4: F1 is already named 'A'"),
        (read_names, "family_id,name\nF1,A\0", "line 2: holds the control character"),
        (read_names, "family_id,name\n,A", "line 2: the name 'A' has no family_id"),
    ],
)
def test_a_bad_file_is_refused_with_its_line_and_the_cause(tmp_path, reader, text, message):
    with pytest.raises(DanteError, match=f"table.csv, {message}"):
        reader(saved(tmp_path, text, "latin-1"))


def test_one_label_has_one_spelling(tmp_path):
    spellings = ["ÉCHO", "Écho", "E\u0301cho", "écho"]
    text = "ifo,gps,label\n" + "".join(f"H1,{T0},{label}\n" for label in spellings)
    assert read_labels(saved(tmp_path, text))["label"].to_list() == ["Écho"] * 4


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(DanteError, match=r"absent\.csv: cannot be read"):
        read_names(tmp_path / "absent.csv")


def test_a_table_past_the_limit_is_refused_unread(tmp_path):
    os.truncate(saved(tmp_path, TABLE), LARGEST_SHEET + 1)
    with pytest.raises(DanteError, match="at most 536,870,912 bytes"):
        read_labels(tmp_path / "table.csv")


def test_names_may_be_typed_into_the_table_of_families(tmp_path):
    text = 'Family ID;size;Name\nF001;7;"Écho; low"\nF002;5;\nF003;5\n'
    assert read_names(saved(tmp_path, text)) == {"F001": "Écho; low"}


def test_real_gravity_spy_tables_are_read(real_data):
    sample = read_labels(real_data / "gravityspy/o3a-sample.csv")
    assert len(sample) == 170
    assert ("H1", 1252747032.963, "Blip") in sample.rows()
    assert len(read_labels(real_data / "gravityspy/o3a-l1.csv")) == 70_743


def events_of(*family_ids):
    """H1 events 10 s apart, each from 0.2 s before its peak to 2 s after."""
    time = pl.int_range(pl.len()) * 10.0 + T0
    events = pl.DataFrame({"family_id": family_ids}, {"family_id": pl.String})
    events = events.with_columns(ifo=pl.lit("H1"), time=time, tstart=time - 0.2, tend=time + 2)
    return conform(events, "events")


def families_of(*family_ids):
    return conform(pl.DataFrame({"family_id": family_ids}), "families")


def labels_of(*rows):
    return pl.DataFrame(rows, LABELS, orient="row").with_columns(pl.col("time") + T0)


def summary(families):
    return families.select("family_id", "label", "label_purity", "name").rows()


def test_events_take_the_nearest_label_inside_them_and_families_the_commonest():
    labels = labels_of(
        ("H1", 0.01, "Blip"),
        ("H1", 1.0, "Tomte"),
        ("H1", 9.5, "Tomte"),
        ("H1", 11.5, "Blip"),
        ("H1", 20.0, "Tomte"),
        ("L1", 30.0, "Tomte"),
        ("H1", 45.0, "Tomte"),
        ("H1", 50.0, "Whistle"),
    )
    events = events_of("A", "A", "A", "A", "B", None).reverse()
    events, families = apply_labels(events, families_of("B", "A"), labels, None, None, None)
    assert events["label"].to_list() == ["Whistle", None, None, "Tomte", "Blip", "Blip"]
    assert summary(families) == [("B", None, None, None), ("A", "Blip", 2 / 3, None)]


def test_a_label_goes_to_one_of_the_events_that_overlap_it(tmp_path):
    rows = [
        (11.0, 10, 13, 25),
        (11.2, 11.1975, 11.2025, 200),
        (21, 20, 23, 25),
        (21.2, 21, 22, 200),
    ]
    events = pl.DataFrame(rows, ["time", "tstart", "tend", "frequency"], orient="row")
    events = events.with_columns(pl.col("time", "tstart", "tend") + T0, ifo=pl.lit("H1"))
    events = conform(events, "events")
    labels = labels_of(
        ("H1", 11.23, "Blip"), ("H1", 12.5, "Scattered_Light"), ("H1", 21.2, "Tomte")
    )
    expected = ["Scattered_Light", "Blip", None, "Tomte"]
    labelled, families = apply_labels(events, families_of("A"), labels, None, None, None)
    assert labelled["label"].to_list() == expected

    predecessor = write_catalogue(tmp_path, events=labelled, families=families)
    assert apply_labels(events, families, None, None, None, predecessor)[0].equals(labelled)


def test_labels_and_names_are_handed_on_from_predecessor_then_reference(tmp_path, caplog):
    def release(name, *rows):
        families = pl.DataFrame(rows, ["family_id", "label", "label_purity", "name"], orient="row")
        events = events_of("E").with_columns(label=pl.lit(name))
        return write_catalogue(tmp_path / name, families=families, events=events)

    reference = release("Old", *((family, "Blip", 0.9, "First") for family in "ABCD"))
    predecessor = release("Kept", ("A", "Tomte", 0.8, None), ("B", None, None, "Second"))
    labels = labels_of(*(("H1", time, "Whistle") for time in (10, 20, 30, 40)))
    events, families = apply_labels(
        events_of("E", "C", "C", "C", "D"),
        families_of(*"ABCDE"),
        labels,
        {"c": "Third", "Z": "Typo"},
        reference,
        predecessor,
    )
    assert events["label"].to_list() == ["Kept", *["Whistle"] * 4]
    assert summary(families) == [
        ("A", "Tomte", 0.8, "First"),
        ("B", "Blip", 0.9, "Second"),
        ("C", "Whistle", 1.0, "Third"),
        ("D", "Blip", 0.9, "First"),
        ("E", "Kept", 1.0, None),
    ]
    assert "ids Z" in caplog.text


@pytest.mark.parametrize("ids", [(), ("A",)])
@pytest.mark.parametrize("labels", [None, labels_of()])
def test_without_labels_the_tables_stay_as_they_are(ids, labels):
    before = events_of(*ids), families_of(*ids)
    for old, new in zip(before, apply_labels(*before, labels, None, None, None), strict=True):
        assert (new.schema, new.rows()) == (old.schema, old.rows())
