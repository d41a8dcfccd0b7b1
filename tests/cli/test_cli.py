"""`dante scan`, and bad input at the command line."""

import re

import polars as pl
import pytest
from helpers import T0, blip, dante, write_strain

from dante.release.schema import polars_schema


def test_scan_writes_events_and_says_how_it_is_calibrated(tmp_path):
    path = write_strain(tmp_path / "my données", 0, 32, [blip(12.5, snr=25)])
    result = dante("scan", path, "--out", tmp_path / "events.csv")
    assert result.returncode == 0, result.stderr
    assert re.search(r"H1 +28 s .* 1 +1 +0 +Gaussian", result.stderr)  # events, clear and faint
    assert "about" not in result.stderr
    events = pl.read_csv(tmp_path / "events.csv")
    assert events.columns == polars_schema("events").names()
    assert events["time"].to_list() == pytest.approx([T0 + 12.5], abs=0.01, rel=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "./absent"], "absent: no such file or folder"),
        (["run", "broken"], "H1-text.hdf5: damaged, or not a strain file"),
        (["run", "good", "--start", "2e9", "--end", "1e9"], "is not after the start"),
        (["run", "good", "--labels", "absent.csv"], "absent.csv"),
        (["run", "good", "--mergers", "absent.csv"], "absent.csv"),
        (["scan", "good", "--out", "events.csv", "--mergers", "absent.csv"], "absent.csv"),
        (["scan", "broken", "--out", "events.csv"], "H1-text.hdf5: damaged"),
        (["scan", "good", "--out", "events.xlsx"], "must end in .csv or .parquet"),
        (["verify", "good"], "good: not a release"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(tmp_path, arguments, message):
    write_strain(tmp_path / "good", 0, 8)
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/H1-text.hdf5").write_text("<html>Not found</html>")
    result = dante(*arguments, cwd=tmp_path)
    (line,) = result.stderr.strip().splitlines()
    assert (result.returncode, result.stdout) == (1, "")
    assert message in line
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "good"]
