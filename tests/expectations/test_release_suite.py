"""The checks that stand between a scan and its release, and what they say when they fail."""

import polars as pl
import pytest
from fake_release import fake_release
from helpers import T0

from dante.errors import DanteError
from dante.expectations.release import check_catalogue, check_scan
from dante.release.coverage import require_enough_good_time
from dante.release.read import Release
from dante.release.schema import conform
from dante.strain.files import StrainFile
from dante.strain.spans import Span


def file(name, start, end, ifo="H1"):
    return StrainFile(name, name, "md5:0", 1, ifo, Span(T0 + start, T0 + end))


def windows(*rows, ifo="H1"):
    """Make windows from their start, end and reason. The band is 20 to 900 Hz."""
    table = pl.DataFrame(rows, {"start": float, "end": float, "reason": str}, orient="row")
    good = pl.col("reason").is_null()
    table = table.with_columns(
        pl.col("start", "end") + T0,
        ifo=pl.lit(ifo),
        status=pl.when(good).then(pl.lit("analysed")).otherwise(pl.lit("skipped")),
        score=1.0,
        threshold=3.0,
        fstart=pl.when(good).then(20.0),
        fend=pl.when(good).then(900.0),
    )
    return conform(table, "windows")


def events(*seconds, frequency=100.0):
    time = pl.col("time")
    table = pl.DataFrame({"time": [float(T0 + each) for each in seconds]}).with_columns(
        event_id=time.cast(str), ifo=pl.lit("H1"), tstart=time - 5, tend=time + 5
    )
    constants = {"frequency": frequency, "fstart": 10.0, "fend": 2000.0, "snr": 9.0, "p_value": 0.1}
    return conform(table.with_columns(**constants), "events")


def line(**changed):
    row = {"tstart": T0 + 3.0, "tend": T0 + 60.0, "frequency": 410.0, "fstart": 409, "fend": 411}
    return conform(pl.DataFrame([{"ifo": "H1", **row, **changed}]), "lines")


def spoil(table, row=0, **cells):
    table = table.clone()
    for column, value in cells.items():
        table[row, column] = value
    return table


FILES = [file("partner.hdf5", 0, 64, "L1"), file("a.hdf5", 0, 32), file("b.hdf5", 32, 64)]
WINDOWS = windows((0, 2, "edge"), (2, 32, None), (32, 62, None), (62, 64, "edge"))
SOUND = {"windows": WINDOWS, "events": events(40, 10, 11), "lines": line(), "files": FILES}


def test_overlapping_events_in_any_order_pass():
    assert "expect_peak_in_analysed_band" in check_scan(**SOUND)
    assert check_scan(WINDOWS, events().clear(), line().clear(), FILES) == check_scan(**SOUND)


def test_a_window_without_a_band_admits_any_frequency():
    unstated = WINDOWS.with_columns(pl.col("fstart", "fend") * None)
    assert check_scan(unstated, events(10, frequency=12.0), line(), FILES)


@pytest.mark.parametrize(
    ("spoilt", "expectation", "second", "name"),
    [
        ({"events": events(62, 10)}, "peak_in_analysed_time", 62, "b"),
        ({"events": events(32, frequency=12.0)}, "peak_in_analysed_band", 32, "b"),
        ({"events": events(9.25, frequency=950.0)}, "peak_in_analysed_band", 9.25, "a"),
        ({"windows": WINDOWS[:3], "events": events(63)}, "peak_in_analysed_time", 63, "b"),
        ({"windows": WINDOWS[[0, 1, 3]], "events": events(10)}, "each_second_once", 2, "a"),
        ({"windows": spoil(WINDOWS, 2, fstart=float("nan"))}, "peak_in_analysed_band", 40, "b"),
        ({"windows": spoil(WINDOWS, 2, status=None, reason="x")}, "peak_in_analysed_time", 40, "b"),
        ({"events": spoil(events(10), event_id=None)}, "unique_event_ids", 10, "a"),
        ({"events": spoil(events(10), tend=None)}, "peak_inside_event", 10, "a"),
        ({"events": spoil(events(10), snr=float("inf"))}, "finite_snr", 10, "a"),
        ({"events": spoil(events(10), p_value=0.0)}, "p_value_is_a_chance", 10, "a"),
        ({"events": spoil(events(10), p_value=None)}, "p_value_is_a_chance", 10, "a"),
        ({"windows": spoil(WINDOWS, 2, threshold=None)}, "score_or_reason", 32, "b"),
        ({"windows": spoil(WINDOWS, 3, reason=None)}, "score_or_reason", 62, "b"),
        ({"windows": spoil(WINDOWS, 3, reason="")}, "score_or_reason", 62, "b"),
        ({"lines": line(tend=T0 + 3.0)}, "line_starts_before_it_ends", 3, "a"),
        ({"lines": line(tend=float("nan"))}, "line_starts_before_it_ends", 3, "a"),
        ({"lines": line(frequency=412.0)}, "frequency_inside_line", 3, "a"),
    ],
)
def test_a_failure_names_its_detector_time_and_file(spoilt, expectation, second, name):
    with pytest.raises(DanteError) as raised:
        check_scan(**SOUND | spoilt)
    assert str(raised.value).endswith(
        f"fails expect_{expectation} in 1 row: H1 at GPS {T0 + second:.3f} ({name}.hdf5)"
    )


def test_only_the_first_rows_are_named():
    with pytest.raises(DanteError, match=rf"5 rows: H1 at GPS {T0 + 5}.*{T0 + 7}[^,]* and 2 more$"):
        check_scan(**SOUND | {"events": events(9, 8, 7, 6, 5, frequency=12.0)})


def test_the_whole_suite_names_events_and_families(tmp_path):
    made = fake_release(tmp_path, events=6, families=2, stretches=1, report=lambda release: None)
    second = pl.int_range(pl.len()) == 1
    spoilt = made.events.with_columns(snr=pl.when(~second).then("snr"))
    spoilt.write_parquet(made.path / "events.parquet")
    families = made.families.with_columns(pl.col("size") + second)
    families.write_parquet(made.path / "families.parquet")
    with pytest.raises(DanteError) as raised:
        check_catalogue(Release(made.path), [file("a.hdf5", 0, 128)])
    assert str(raised.value).endswith(
        f"expect_finite_snr in 1 row: H1 at GPS {spoilt['time'][1]:.3f} (a.hdf5); "
        "expect_family_sizes_match in 1 row: family F001"
    )


def test_a_family_without_an_id_fails(tmp_path):
    made = fake_release(tmp_path, events=6, families=2, stretches=1, report=lambda release: None)
    nameless = spoil(made.families[:1], family_id=None, size=0)
    pl.concat([made.families, nameless]).write_parquet(made.path / "families.parquet")
    with pytest.raises(DanteError, match=r"fails expect_unique_family_ids in 1 row: family None$"):
        check_catalogue(Release(made.path))


@pytest.mark.parametrize("reason", ["expect_strain_scale", "expect_strain_not_flat"])
def test_a_failing_detector_does_not_count_as_wrong_input(reason):
    lock_loss = windows((0, 10, None), (10, 500, reason))
    require_enough_good_time(lock_loss, [file("lost.hdf5", 0, 500)])

    files = [file("lost.hdf5", 0, 500), file("scaled.hdf5", 500, 1000)]
    partner = windows((0, 1000, None), ifo="L1")
    scaled = pl.concat([windows((0, 10, None), (10, 1000, reason)), partner])
    with pytest.raises(DanteError, match=rf"^25% of science .*%: scaled.hdf5 \({reason}\)$"):
        require_enough_good_time(scaled, [*files, file("partner.hdf5", 0, 1000, "L1")])
