"""A release comes from outside: what it declares is checked before it is believed."""

import io
import json
import pickle
import resource
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fake_release import fake_release
from helpers import dante

from dante import DanteError, open_release, progress, verify
from dante.release import limits


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    return fake_release(folder, events=8, families=1, compared=False, report=lambda release: None)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original.path, tmp_path / "copy")


def declare(folder, array, **claims):
    path = folder / "arrays.zarr" / array / "zarr.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | claims))


def chunks(*shape):
    return {"name": "regular", "configuration": {"chunk_shape": shape}}


class Trap:
    """Makes a file if it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("claims", "cause"),
    [
        ({"shape": [10**12, 96]}, "and the limit is"),
        ({"chunk_grid": chunks(10**9, 96)}, "bytes a chunk, and the limit is"),
        ({"shape": [10**7, 96]}, r"has 1 of its [\d,]+ chunks"),
        ({"chunk_grid": chunks(8, 1)}, "chunks of whole rows"),
        ({"codecs": [{"name": "bytes"}, {"name": "numcodecs.pickle"}]}, "does not run"),
        ({"shape": "large"}, "damaged"),
    ],
)
def test_an_array_is_refused_for_what_it_declares(folder, claims, cause):
    declare(folder, "descriptors", **claims)
    with pytest.raises(DanteError, match=f"descriptors: .*{cause}"):
        open_release(folder).array("descriptors")


def test_an_array_that_lacks_a_chunk_is_refused(folder):
    (folder / "arrays.zarr/descriptors/c/0/0").unlink()
    with pytest.raises(DanteError, match="has 0 of its 1 chunks"):
        open_release(folder).array("descriptors")


def test_nothing_is_unpickled(folder, tmp_path):
    trap = Trap(tmp_path / "sprung")
    shutil.rmtree(array := folder / "arrays.zarr/search")
    array.mkdir()
    older_zarr = {"zarr_format": 2, "shape": [1], "chunks": [1], "dtype": "|u1", "order": "C"}
    older_zarr |= {"fill_value": 0, "compressor": {"id": "pickle"}, "filters": None}
    (array / ".zarray").write_text(json.dumps(older_zarr))
    (array / "0").write_bytes(pickle.dumps(trap))
    (folder / "index/H1").mkdir(parents=True)
    np.save(folder / "index/H1/centroids.npy", np.array([trap]))
    release = open_release(folder)
    with pytest.raises(DanteError, match="search: damaged"):
        release.array("search")[:]
    with pytest.raises(DanteError, match="H1: damaged"):
        release.calibration("H1")
    assert not trap.path.exists()


def test_an_index_that_declares_more_than_it_holds_is_refused(folder):
    header = io.BytesIO()
    declared = {"descr": "<f2", "fortran_order": False, "shape": (10**9, 384)}
    np.lib.format.write_array_header_1_0(header, declared)
    (folder / "index/H1").mkdir(parents=True)
    (folder / "index/H1/centroids.npy").write_bytes(header.getvalue())
    with pytest.raises(DanteError, match="H1: damaged"):
        open_release(folder).calibration("H1")


def test_a_small_file_that_holds_a_vast_table_is_refused_under_a_cap_on_memory(folder):
    column = pl.repeat(None, 2_000_000, dtype=pl.Float64, eager=True)
    pl.DataFrame({f"c{n}": column for n in range(200)}).write_parquet(folder / "windows.parquet")

    def cap():  # the table would take 3.2 GB
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))

    environment = {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
    result = dante("show", folder, 1e9, preexec_fn=cap, env=environment)
    assert result.returncode == 1
    assert result.stderr.endswith("has 400,000,000 cells, and the limit is 200,000,000\n")


@pytest.mark.parametrize("name", ["events.parquet", "arrays.zarr/search/c/0/0"])
def test_a_truncated_file_is_named(original, folder, name):
    (folder / name).write_bytes((folder / name).read_bytes()[:40])
    with pytest.raises(DanteError, match=r"(events\.parquet|search): damaged"):
        open_release(folder).similar(original.events["event_id"][0])


@pytest.mark.parametrize(
    ("name", "read"), [("SHA256SUMS", verify), ("datapackage.json", open_release)]
)
def test_a_vast_record_is_not_read(folder, name, read):
    with (folder / name).open("r+b") as file:
        file.truncate(limits.LARGEST_RECORD + 1)
    with pytest.raises(DanteError, match=f"{name}: has 134,217,729 bytes, and the limit is"):
        read(folder)


def test_the_terminal_is_sent_no_control_code(original, folder):
    retitle = "\x1b]0;owned\x07"
    original.events.with_columns(label=pl.lit(retitle)).write_parquet(folder / "events.parquet")
    record = {**original.provenance, "dataset": retitle}
    (folder / "provenance.json").write_text(json.dumps(record))
    shown = dante("show", folder, original.events["time"][0], "--out", folder.parent / "page.html")
    refused = dante("similar", folder, "absent")
    assert shown.stdout.count(r"\x1b]0;owned\x07") == 2
    assert r"\x1b]0;owned\x07" in refused.stderr
    assert "\x1b" not in shown.stdout + refused.stderr


def test_a_datasets_name_is_no_markup_in_a_progress_bar(capsys):
    with progress.shown(), progress.stage("Downloading [bold]O4a", 1):
        pass
    assert "[bold]O4a" in capsys.readouterr().err
