"""The main job on a real Prefect server, and promise 4: a release is whole and never changes."""

import errno
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from helpers import T0, blip, dante, strain, write_strain
from polars.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score

from dante import DanteError, open_release, scan, verify
from dante.expectations.release import check_catalogue
from dante.pipeline.job import Job
from dante.pipeline.plan import previewed
from dante.pipeline.request import Request
from dante.release.read import Release
from dante.simulate.demo import DETECTORS, planted_glitches
from dante.simulate.files import write_gwosc_file
from dante.simulate.glitches import draw_glitches
from dante.store.releases import publish
from dante.store.store import Store


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_others_tools_accept(release):
    verify(release.path)
    subprocess.run(["sha256sum", "-c", "--quiet", "SHA256SUMS"], cwd=release.path, check=True)
    frictionless = Path(sys.executable).with_name("frictionless")
    subprocess.run([frictionless, "validate", "datapackage.json"], cwd=release.path, check=True)


def covering(events, ifo, time):
    return events.filter(pl.col("ifo") == ifo, pl.lit(time).is_between("tstart", "tend"))


def test_the_planted_families_of_the_demo_come_out(demo_release):
    planted = [(ifo, glitch) for ifo in DETECTORS for glitch in planted_glitches(ifo)]
    families = [covering(demo_release.events, ifo, g.time)["family_id"][0] for ifo, g in planted]
    assert len(demo_release.families) == 4
    assert adjusted_rand_score([glitch.shape for _, glitch in planted], families) > 0.95
    assert all(stated["nominal"] for stated in demo_release.thresholds.values())
    assert_others_tools_accept(demo_release)


@pytest.mark.parametrize("name", ["gwosc", "o3"])
def test_real_releases_pass_the_checkers(real_releases, name):
    assert_others_tools_accept(real_releases[name])


def test_real_transients_lie_inside_events_that_cover_little(real_releases, real_data):
    events = pl.concat(release.events for release in real_releases.values())
    windows = pl.concat(release.windows for release in real_releases.values())
    loud = pl.read_csv(real_data / "strain/transients.csv").filter(pl.col("snr") >= 12)
    found = [len(covering(events, *row)) for row in loud.select("ifo", "time").iter_rows()]
    assert len(found) == 36
    assert sum(found) >= 35

    analysed = windows.filter(status="analysed")
    assert (events["tend"] - events["tstart"]).sum() < 0.15 * (
        analysed["end"] - analysed["start"]
    ).sum()
    assert set(windows["reason"]) == {None, "edge", "no_data"}
    (merger,) = covering(events, "H1", 1126259462.42).iter_rows(named=True)
    assert merger["time"] == pytest.approx(1126259462.42, abs=0.05, rel=0)
    assert (merger["known_gw"], merger["coincidence"]) == ("GW150914", "coincident")


def test_real_scattered_light_is_a_family(real_releases, real_data):
    events = real_releases["o3"].events
    arches = pl.read_csv(real_data / "strain/transients.csv").filter(model_label="scattered light")
    files = {}
    for file, ifo, time in arches.select("file", "ifo", "time").iter_rows():
        for family_id in covering(events, ifo, time)["family_id"].drop_nulls():
            files.setdefault(family_id, set()).add(file)
    family_id = max(files, key=lambda family_id: len(files[family_id]))
    assert len(files[family_id]) >= 3
    peaks = events.filter(family_id=family_id)["frequency"]
    # One very loud glitch, which has no family of its own here, joins at the edge.
    assert (peaks > 60).sum() <= 1 < len(peaks) / 50


@pytest.fixture
def copied(demo_release, tmp_path):
    return shutil.copytree(demo_release.path, tmp_path / "copy")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "events.csv").write_text("x"), "changed: events.csv"),
        (
            lambda folder: (folder / "index/H1/centroids.npy").unlink(),
            "missing: index/H1/centroids",
        ),
        (lambda folder: (folder / "report/.extra").touch(), "unlisted: report/.extra"),
        (lambda folder: (folder / "SHA256SUMS").unlink(), "missing: SHA256SUMS"),
    ],
)
def test_verify_names_a_changed_missing_or_unlisted_file(copied, damage, message):
    damage(copied)
    result = dante("verify", copied)
    assert result.returncode == 1
    assert message in result.stderr


@pytest.mark.parametrize(
    ("table", "spoil", "expectation"),
    [
        ("windows", lambda table: table.filter(pl.int_range(pl.len()) != 5), "each_second_once"),
        ("windows", lambda table: table.with_columns(score=float("nan")), "score_or_reason"),
        ("events", lambda table: table.with_columns(pl.col("time") + 30), "peak_inside_event"),
        ("events", lambda table: table[1:], "a_descriptor_for_each_event"),
        ("families", lambda table: table[1:], "listed_family"),
    ],
)
def test_the_release_suite_stops_a_broken_catalogue(copied, table, spoil, expectation):
    spoil(Release(copied).table(table)).write_parquet(copied / f"{table}.parquet")
    with pytest.raises(DanteError, match=f"expect_{expectation}"):
        check_catalogue(Release(copied))


def test_reading_a_release_imports_neither_torch_nor_prefect(demo_release):
    program = (
        "import sys, dante; release = dante.open_release(sys.argv[1]); "
        "print(len(release.events), release.array('views').shape[0], "
        "{'torch', 'prefect'} & set(sys.modules))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", program, demo_release.path.parent], text=True
    )
    assert output.split() == [str(len(demo_release.events))] * 2 + ["set()"]


def test_a_newer_format_is_refused(copied):
    (copied / "datapackage.json").write_text('{"format_version": 99}')
    with pytest.raises(DanteError, match="upgrade DANTE"):
        open_release(copied)


def test_unchanged_input_publishes_nothing_and_new_input_a_new_version(run_flow, tmp_path):
    source, store = tmp_path / "mine", tmp_path / "store"
    write_strain(source, 0, 32, [blip(15)])
    first = run_flow(source, store)
    before = contents(first)
    assert run_flow(source, store) == first

    (store / "releases/index.json").unlink()  # as a crash between rename and listing leaves it
    write_strain(source, 8192, 8224, [blip(8200)])
    second = run_flow(source, store)
    assert contents(first) == before
    listed = json.loads((store / "releases/index.json").read_text())["datasets"]["mine"]
    assert listed == {"latest": second.name, "versions": [first.name, second.name]}
    old, new = open_release(first), open_release(second)
    assert new.events["event_id"].to_list() == [
        *old.events["event_id"],
        f"H1-{new.events['time'][-1]:.3f}",
    ]
    assert new.table("shards")["key"][0] == old.table("shards")["key"][0]
    assert len(new.provenance["inputs"]) == 2

    # As a Retry of the first run would, had that failed while publishing.
    catalogue = Store(store).catalogues / old.provenance["fingerprint"]
    with pytest.raises(DanteError, match="this run is out of date"):
        publish(Store(store), catalogue, old.provenance, report=lambda release: None)


def test_a_previewed_run_is_not_planned_again_and_leaves_one_copy_of_its_arrays(
    run_flow, tmp_path, monkeypatch
):
    write_strain(tmp_path / "mine", 0, 16, [blip(8)])
    outline = Job.parse(Request(str(tmp_path / "mine"), str(tmp_path / "store"))).preview()
    monkeypatch.delattr(Job, "outline")
    with previewed(outline):
        folder = verify(run_flow(tmp_path / "mine", tmp_path / "store"))
    assert {path.stat().st_nlink for path in contents(folder)} == {1}
    assert not list(Store(tmp_path / "store").catalogues.iterdir())


def test_a_failure_while_publishing_leaves_no_release(run_flow, tmp_path, monkeypatch):
    def full_disk(folder):
        raise OSError(errno.ENOSPC, "No space left on device")

    write_strain(tmp_path / "mine", 0, 16)
    monkeypatch.setattr("dante.release.publish.flush", full_disk)
    with pytest.raises(DanteError, match=r"store: cannot be written \(No space"):
        run_flow(tmp_path / "mine", tmp_path / "store")
    assert not list((tmp_path / "store/releases").glob("*/*"))
    monkeypatch.undo()
    empty = open_release(run_flow(tmp_path / "mine", tmp_path / "store"))
    assert empty.events.is_empty()
    assert_others_tools_accept(empty)


def test_too_much_bad_data_fails_the_run_until_its_file_is_excluded(run_flow, tmp_path):
    source, store = tmp_path / "mine", tmp_path / "store"
    write_strain(source, 0, 64)
    scaled = strain(64, 96)
    scaled.samples[:] *= 1e21
    bad = write_gwosc_file(source, "H1", scaled)
    with pytest.raises(
        DanteError, match=rf"33% of science time .* {bad.name} \(expect_strain_scale\)"
    ):
        run_flow(source, store)
    assert not (store / "releases/mine").exists()
    windows = open_release(run_flow(source, store, exclude=[bad.name])).windows
    assert windows.select("start", "end", "reason").row(-1) == (T0 + 64, T0 + 96, "excluded")


def test_an_event_across_a_shard_boundary_is_one_row_in_every_array(run_flow, tmp_path):
    (comb,) = draw_glitches([T0 + 1], ["HarmonicComb"], (80, 80), seed=0)
    for start in (-32, 0):
        write_strain(tmp_path / "mine", start, start + 32, [comb, blip(20, snr=100)])
    release = open_release(run_flow(tmp_path / "mine", tmp_path / "store"))
    assert len(release.table("shards")) == 2
    assert (release.events["tstart"] < T0).to_list() == [True, False]
    assert (release.events["tend"] > T0).all()
    peaks = np.abs(release.array("clips")[:]).max(1)
    assert peaks[1] > 2 * peaks[0]
    assert_frame_equal(scan(tmp_path / "mine").events[:, :12], release.events[:, :12], abs_tol=1e-3)


REDUCED = """
[scan]
context = 64
depth = 2
[calibration]
false_alarm_rate = 0.1
centroids = 128
index_windows = [4, 4]
background_windows = [20, 20]
"""


def test_native_calibration_replaces_the_gaussian_and_is_not_raised_by_glitches(
    run_flow, tmp_path, monkeypatch
):
    monkeypatch.setattr("dante.pipeline.spot_check.FEWEST_SCENES", 7)
    source, profile = tmp_path / "mine", tmp_path / "reduced.toml"
    profile.write_text(REDUCED)
    glitches = [blip(time) for time in range(40, 2048, 200)]
    write_strain(source, 0, 32)
    small = open_release(run_flow(source, tmp_path / "store", profile=str(profile)))
    write_strain(source, 32, 2048, glitches)
    release = open_release(run_flow(source, tmp_path / "store", profile=str(profile)))

    assert small.thresholds["H1"]["background"] == "gaussian"
    stated = release.thresholds["H1"]
    assert (stated["background"], stated["nominal"], stated["ifo"]) == ("native", False, "H1")
    assert min(stated["background_windows"], stated["held_out_windows"]) >= 20
    # A sixth of the windows hold a glitch, so a threshold set on all would miss some.
    assert all(len(covering(release.events, "H1", glitch.time)) for glitch in glitches)
    assert stated["threshold"] < 4

    assert small.table("sensitivity").is_empty()
    assert "too small to measure" in (small.path / "report/scores.html").read_text()
    sensitivity = release.table("sensitivity")
    assert 0 < sensitivity["found"].sum() <= sensitivity["injected"].sum() <= 8
    assert sensitivity["shape"][0] in (release.path / "report/scores.html").read_text()
    assert len(release.events.filter(pl.col("snr") > 7)) == len(glitches)  # and no injection

    write_strain(tmp_path / "fresh", 4096, 4096 + 1280, seed=8)
    fresh = scan(tmp_path / "fresh", release=release).windows.filter(status="analysed")
    assert 0.3 < fresh["p_value"].mean() < 0.75
    write_strain(tmp_path / "partner", 0, 16, ifo="L1")
    with pytest.raises(DanteError, match="no threshold for L1"):
        scan(tmp_path / "partner", release=release)


def test_a_reference_hands_on_ids_and_names_and_marks_what_is_new(run_flow, demo_release, tmp_path):
    shapes = ["Whistle"] * 4 + ["StepLadder"] * 10
    glitches = draw_glitches(T0 + 12 + 18 * np.arange(14), shapes, (60, 900), seed=4)
    write_strain(tmp_path / "later", 0, 264, glitches)
    whistle = next(glitch for glitch in planted_glitches("H1") if glitch.shape == "Whistle")
    whistles = covering(demo_release.events, "H1", whistle.time)["family_id"][0]
    (tmp_path / "names.csv").write_text(f"family_id,name\n{whistles},=Birdsong\n")
    ladders = [glitch.time for glitch in glitches if glitch.shape == "StepLadder"]
    (tmp_path / "spy.csv").write_text(
        "GPStime,ifo,label\n" + "".join(f"{t},H1,Scratchy\n" for t in ladders)
    )

    options = {"names": str(tmp_path / "names.csv"), "labels": str(tmp_path / "spy.csv")}
    first = run_flow(
        tmp_path / "later", tmp_path / "store", reference=str(demo_release.path), **options
    )
    write_strain(tmp_path / "later", 8192, 8208)
    for release in map(open_release, (first, run_flow(tmp_path / "later", tmp_path / "store"))):
        assert release.families.select("family_id", "status", "size", "name", "label").rows() == [
            ("F005", "new", 10, None, "Scratchy"),
            (whistles, "known", 4, "=Birdsong", None),
        ]
        assert release.families["first_release"].to_list() == [
            open_release(first).name,
            demo_release.name,
        ]
        assert release.provenance["reference"]["name"] == demo_release.name
    analysed = release.windows.filter(status="analysed")
    assert analysed["reference_p_value"].to_list() == analysed["p_value"].to_list()
    assert ",'=Birdsong," in (release.path / "families.csv").read_text()

    assigned = scan(tmp_path / "later", release=demo_release).events
    assert assigned["family_id"].drop_nulls().to_list() == [whistles] * 4


def test_the_preceding_dataset_is_the_reference_unless_it_is_restricted(run_flow, tmp_path):
    store = tmp_path / "store"
    for name, start in (("O1", 0), ("O2", 8192), ("O3", 16384)):
        write_strain(tmp_path / name, start, start + 16)
    first = open_release(run_flow(tmp_path / "O1", store))
    restricted = open_release(run_flow(tmp_path / "O2", store, detectors=["h1"]))
    third = open_release(run_flow(tmp_path / "O3", store))
    assert first.provenance["reference"] is None
    assert restricted.provenance["dataset"] == "O2-H1"
    assert third.provenance["reference"]["name"] == first.name

    (tmp_path / "other.toml").write_text("[events]\ndepth = 6")
    with pytest.raises(DanteError, match="cannot be the reference"):
        run_flow(
            tmp_path / "O2", store, profile=str(tmp_path / "other.toml"), reference=str(first.path)
        )
