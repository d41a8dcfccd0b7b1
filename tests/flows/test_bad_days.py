"""A full disk, a store that cannot be written, a newer format and Ctrl-C."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from gwosc_standin import GwoscStandIn
from helpers import dante, strain, write_strain
from service_rig import descendants, kill_tree
from tiny_releases import tiny_release

from dante import DanteError, open_release
from dante.drafts import drafted
from dante.errors import DiskFull
from dante.pipeline.job import Job
from dante.pipeline.request import Request
from dante.release.arrays import write_array
from dante.release.exports import write_exports
from dante.release.schema import conform
from dante.release.tables import write_table
from dante.store.store import Store

NOISE = np.random.default_rng(0).random(500_000)
WINDOWS = pl.DataFrame({"ifo": "H1", "start": [0.0], "end": 1.0, "status": "analysed"})
EVENTS = conform(pl.DataFrame({"time": NOISE[:40_000]}), "events").with_columns(
    ifo=pl.lit("H1"), family_id=pl.lit("F001"), tstart=0.0, tend=1.0
)
WRITERS = {
    "parquet": lambda folder: write_table(pl.DataFrame(NOISE), folder / "a.parquet"),
    "csv": lambda folder: write_table(pl.DataFrame(NOISE), folder / "a.csv"),
    "zarr": lambda folder: write_array(folder, "a", [NOISE]),
    "npz": lambda folder: np.savez_compressed(folder / "a.npz", NOISE),
    "npy": lambda folder: np.save(folder / "a.npy", NOISE),
    "hdf5": lambda folder: write_exports(folder, EVENTS, EVENTS[:1], WINDOWS),
}


@contextmanager
def little_room():
    """The system refuses this process any file of more than 2 MB."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_full_disk_is_named_whichever_library_meets_it(tmp_path, kind):
    store = Store(tmp_path)
    with pytest.raises(DiskFull, match=f"{tmp_path}: cannot be written"), little_room():
        store.ensure(store.shards / "a", WRITERS[kind])
    assert not [*store.shards.glob("*"), *store.unfinished.iterdir()]
    assert store.ensure(store.shards / "a", WRITERS[kind])


def test_a_full_disk_leaves_the_earlier_output_as_it_was(tmp_path):
    (out := tmp_path / "events.csv").write_text("earlier")
    with pytest.raises(DiskFull, match=r"events\.csv"), little_room(), drafted(out) as draft:
        write_table(pl.DataFrame(NOISE), draft)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {out.name: "earlier"}


def test_a_full_disk_stops_the_scan_at_once(run_flow, tmp_path, monkeypatch):
    def no_room(*_):
        tried.append(time.sleep(0.2))
        with Path("/dev/full").open("wb", buffering=0) as device:
            device.write(b"x")

    tried = []
    for cell in range(12):
        write_strain(tmp_path / "mine", cell * 4096, cell * 4096 + 8)
    monkeypatch.setattr("dante.pipeline.scan.ingest", no_room)
    with pytest.raises(DiskFull, match="No space left on device"):
        run_flow(tmp_path / "mine", tmp_path / "store")
    assert len(tried) < 12


@pytest.mark.parametrize("blocked", ["store", "store/releases"])
def test_a_store_that_cannot_be_written_is_refused_before_the_scan(tmp_path, blocked):
    write_strain(tmp_path / "mine", 0, 8)
    (tmp_path / blocked).parent.mkdir(exist_ok=True)
    (tmp_path / blocked).touch()  # permissions would not stop root
    with pytest.raises(DanteError, match="store: cannot write the store"):
        Job.parse(Request(str(tmp_path / "mine"), str(tmp_path / "store"))).preview()


def test_an_output_that_cannot_be_written_is_refused_before_the_scan(tmp_path):
    (tmp_path / "file").touch()
    result = dante("scan", tmp_path / "absent", "--out", tmp_path / "file/events.csv")
    assert result.returncode == 1
    assert "events.csv: cannot be written" in result.stderr


def test_a_dataset_of_a_newer_format_is_not_continued(tmp_path):
    write_strain(tmp_path / "mine", 0, 8)
    newer = tiny_release(tmp_path / "store/releases", "mine")
    (newer / "datapackage.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(DanteError, match=r"format version 99.*upgrade DANTE"):
        Job.parse(Request(str(tmp_path / "mine"), str(tmp_path / "store"))).preview()


def interrupt(arguments, when):
    """Press Ctrl-C, as a terminal does, once `when()`. Gives the processes that were running."""
    command = [Path(sys.executable).with_name("dante"), *arguments]
    environment = {**os.environ, "PREFECT_API_URL": ""}
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while not when():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.02)
            children = descendants(process.pid)
            os.killpg(process.pid, signal.SIGINT)
            said = process.communicate(timeout=300)[1]
        finally:
            kill_tree(process.pid)
    assert process.returncode == 130
    assert said.splitlines()[-1] == "interrupted"
    assert "Traceback" not in said
    return children


def test_ctrl_c_ends_a_stalled_run_with_its_server_and_the_next_goes_on(run_flow, tmp_path):
    with GwoscStandIn() as gwosc:
        names = [gwosc.add_file("O4a", "H1", strain(start, start + 16)) for start in (0, 8192)]
        gwosc.fail(names[1], "stall")
        shards = Store(tmp_path).shards
        children = interrupt(["run", "O4a", "--store", tmp_path], lambda: any(shards.glob("*")))
        assert children
        assert not [child for child in children if Path(f"/proc/{child}").exists()]
        assert not (tmp_path / "releases").exists()
        (finished,) = shards.iterdir()
        stamp = finished.stat().st_mtime_ns
        gwosc.heal()
        assert len(open_release(run_flow("O4a", tmp_path)).table("shards")) == 2
    assert finished.stat().st_mtime_ns == stamp


def test_ctrl_c_in_a_scan_leaves_the_earlier_output(tmp_path):
    source = write_strain(tmp_path / "mine", 0, 64)
    (folder := tmp_path / "out").mkdir()
    (out := folder / "events.csv").write_text("earlier")
    interrupt(["scan", source, "--out", out], lambda: len(list(folder.iterdir())) > 1)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {out.name: "earlier"}
