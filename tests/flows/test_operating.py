"""GWOSC as the flow's source, and what operators do: exclude, poll, deploy, audit and prune."""

import errno
import json
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from gwosc_standin import GwoscStandIn
from helpers import T0, strain
from prefect import flow, get_client, task
from service_rig import kill_tree

from dante import DanteError, open_release
from dante.errors import Transient
from dante.flows.audit import audit
from dante.flows.deploy import Setup, deploy
from dante.flows.poll import poll
from dante.pipeline.job import Job
from dante.pipeline.prune import prune
from dante.pipeline.request import Request
from dante.pipeline.survey import survey
from dante.release.listing import write_listing
from dante.report import markdown
from dante.retries import Patience
from dante.sources.gwosc_api import list_checksums
from dante.store.store import Store
from dante.strain.spans import Span
from dante.tasks.retries import PERSISTENT

CELL = 4096
NOTHING_GIVEN = Setup({}, None, None, None, None, None)


@pytest.fixture
def gwosc():
    with GwoscStandIn() as standin:
        yield standin


def add_file(gwosc, cell, seed=7, **options):
    return gwosc.add_file("O4a", "H1", strain(cell * CELL, cell * CELL + 16, seed=seed), **options)


def list_file(gwosc, run, cell):
    return gwosc.add_listing(run, "H1", Span(T0 + cell * CELL, T0 + (cell + 1) * CELL))


def shards(store):
    return {path: path.stat().st_mtime_ns for path in sorted(store.glob("work/shards/*"))}


@pytest.fixture(scope="module")
def first_release(run_flow, tmp_path_factory):
    store = tmp_path_factory.mktemp("published")
    with GwoscStandIn() as gwosc:
        for cell in range(3):
            add_file(gwosc, cell)
        run_flow("o4a", store)
    return store


@pytest.fixture
def names(gwosc):
    return [add_file(gwosc, cell) for cell in range(3)]


@pytest.fixture
def store(first_release, names, tmp_path):
    """With a release of what the stand-in has."""
    return shutil.copytree(first_release, tmp_path / "store")


@pytest.mark.parametrize("typo", ["strain", "data2", "./O4a", "O4a/", "runs/O4a"])
def test_a_mistyped_folder_asks_no_server(gwosc, typo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(DanteError, match="no such file or folder"):
        Job.parse(Request(typo)).preview()
    assert not gwosc.requests


def test_a_folder_wins_over_a_run_unless_gwosc_is_named(gwosc, names, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("O4a").mkdir()
    with pytest.raises(DanteError, match="holds no strain file"):
        Job.parse(Request("O4a")).preview()
    assert len(Job.parse(Request("gwosc:O4a")).preview().plan.shards) == 3


def test_a_large_job_says_its_size_before_it_downloads(gwosc, tmp_path):
    for cell in range(100):
        list_file(gwosc, "O4a", cell)
    command = [Path(sys.executable).with_name("dante"), "run", "O4a", "--store", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        line = next((line for line in process.stderr if line.startswith("O4a")), "")
        assert not gwosc.downloads
        kill_tree(process.pid)
    assert "113.8 h of science time in 100 shards; about 12.9 GB" in line


def test_only_a_deleted_and_a_damaged_shard_are_fetched_and_scanned(run_flow, gwosc, names, store):
    deleted, damaged, sound = before = shards(store)
    events = (damaged / "parts.parquet").read_bytes()
    shutil.rmtree(deleted)
    (damaged / "parts.parquet").write_bytes(events[::-1])
    shutil.rmtree(Store(store).downloads)
    run_flow("O4a", store)
    assert gwosc.downloads == dict.fromkeys(names[:2], 1)
    assert shards(store).keys() == before.keys()
    assert shards(store)[sound] == before[sound]
    assert (damaged / "parts.parquet").read_bytes() == events
    assert len(list(store.glob("releases/O4a/*"))) == 1


def test_a_poll_sees_added_and_revised_files_and_revised_flags(gwosc, store):
    def changes():
        news = survey(Store(store), "O4a")
        return news.added, news.revised

    assert changes() == (0, 0)
    listed = list_checksums("O4a_4KHZ_R1", Patience())
    span = Span(T0, T0 + 16)
    md5 = min(listed.items())[1].removeprefix("md5:")
    gwosc.add_listing("O4a", "H1", span, {"CBC_CAT1": [Span(T0, T0 + 4)]}, md5)
    assert list_checksums("O4a_4KHZ_R1", Patience()) == listed
    assert changes() == (0, 1)
    add_file(gwosc, 1, seed=8)
    add_file(gwosc, 3)
    assert changes() == (1, 2)
    assert not gwosc.downloads


def test_failing_files_are_named_and_stay_excluded_until_revised(run_flow, gwosc, store):
    lost = [list_file(gwosc, "O4a", cell) for cell in (4, 6)]
    assert list(store.rglob("*.hdf5"))
    with pytest.raises(DanteError) as failure:
        run_flow("O4a", store, cache_gb=0.01)
    assert not list(store.rglob("*.hdf5")), "a small cache has to make room"
    assert [line.split(":")[0] for line in str(failure.value).splitlines()] == lost

    release = open_release(run_flow("O4a", store, exclude=lost))
    assert release.windows["reason"].to_list().count("excluded") == 2
    news = survey(Store(store), "O4a")
    assert (news.changes, news.exclude) == (0, lost)
    gwosc.add_listing("O4a", "H1", Span(T0 + 4 * CELL, T0 + 5 * CELL), md5="1" * 32)
    news = survey(Store(store), "O4a")
    assert (news.revised, news.exclude) == (1, lost[1:])


def test_prune_keeps_what_the_next_version_and_a_failed_run_need(run_flow, gwosc, store):
    superseded, *current = shards(store)
    add_file(gwosc, 0, seed=8)
    latest = run_flow("O4a", store)
    assert prune(Store(store)).freed > 3 * 16 * 4096 * 7
    released = shards(store)
    assert superseded not in released
    assert len(released) == 3
    assert set(current) < set(released)
    assert not [*store.glob("work/catalogues/*"), *store.rglob("*.hdf5")]
    assert run_flow("O4a", store) == latest
    assert shards(store) == released

    add_file(gwosc, 3)
    list_file(gwosc, "O4a", 5)
    with pytest.raises(DanteError, match="could not be fetched"):
        run_flow("O4a", store)
    assert prune(Store(store)).open_runs == 1
    assert len(shards(store)) == 4
    prune(Store(store), abandon_failed=True)
    assert shards(store) == released


def test_the_audit_names_a_changed_and_a_vanished_release(store):
    audit(str(store))
    folder = open_release(store / "releases/O4a").path
    (folder / "events.csv").write_text("")
    with pytest.raises(DanteError, match=f"O4a/{folder.name}: changed: events.csv"):
        audit(str(store))
    shutil.rmtree(folder)
    with pytest.raises(DanteError, match=f"O4a/{folder.name}: missing"):
        audit(str(store))
    write_listing(store / "releases")  # as the next publishing does, which forgets the release
    with pytest.raises(DanteError, match=f"O4a/{folder.name}: missing"):
        audit(str(store))
    with pytest.raises(DanteError, match="the store is not there"):
        audit(str(store / "unmounted"))


def test_a_source_that_is_down_is_not_tried_for_every_shard(run_flow, gwosc, tmp_path, monkeypatch):
    monkeypatch.setattr("dante.flows.scan.MOST_FAILURES", 2)
    for cell in range(40):
        list_file(gwosc, "O4a", 2 * cell)
    tried = []

    def unreachable(source, shard, *_):
        tried.append(shard)
        time.sleep(0.2)
        raise DanteError(f"{shard.label}: gone")

    monkeypatch.setattr("dante.pipeline.scan.ingest", unreachable)
    monkeypatch.setattr("dante.pipeline.calibrate._native", lambda *_: None)
    with pytest.raises(DanteError, match="gone"):
        run_flow("O4a", tmp_path)
    assert 2 <= len(tried) < 20


def test_deploying_again_keeps_what_is_not_given(run_flow, tmp_path):
    given = {"store": str(tmp_path), "follow": ["O4a"], "device": "cuda:1"}
    deploy(replace(NOTHING_GIVEN, parameters=given, poll_minutes=5, gpu_jobs=3))
    parameters = deploy(replace(NOTHING_GIVEN, parameters={"device": "cpu", "follow": None}))
    assert parameters["release"] == {"store": str(tmp_path), "device": "cpu"}
    assert parameters["poll"] == {"store": str(tmp_path), "follow": ["O4a"]}
    with get_client(sync_client=True) as client:
        (schedule,) = client.read_deployment_by_name("dante-poll/poll").schedules
        assert schedule.schedule.interval.total_seconds() == 300
        assert client.read_work_pool("dante-gpu").concurrency_limit == 3
        assert len(client.read_automations()) == 2


def test_a_container_pool_takes_its_template_and_is_refused_without(run_flow, tmp_path):
    template = {"job_configuration": {"image": "dante"}, "variables": {"properties": {}}}
    (tmp_path / "job.json").write_text(json.dumps(template))
    docker = replace(NOTHING_GIVEN, gpu_pool_type="docker")
    deploy(NOTHING_GIVEN)
    with pytest.raises(DanteError, match="is a process pool"):
        deploy(docker)
    with pytest.raises(DanteError, match="no such block"):
        deploy(replace(NOTHING_GIVEN, notify="slack-webhook/nobody"))
    with get_client(sync_client=True) as client:
        client.delete_work_pool("dante-gpu")
        with pytest.raises(DanteError, match="--gpu-job-template"):
            deploy(docker)
        deploy(replace(docker, gpu_job_template=tmp_path / "job.json"))
        pool = client.read_work_pool("dante-gpu")
        client.delete_work_pool("dante-gpu")
    assert (pool.type, pool.base_job_template) == ("docker", template)


def test_polls_leave_old_runs_alone_and_start_new_ones_in_order(run_flow, gwosc, tmp_path):
    def launched():
        poll(str(tmp_path))
        with get_client(sync_client=True) as client:
            given = [run.parameters for run in client.read_flow_runs() if run.deployment_id]
        return [p["source"] for p in given if "source" in p and p["store"] == str(tmp_path)]

    deploy(NOTHING_GIVEN)
    list_file(gwosc, "O1", -9)
    assert launched() == []
    list_file(gwosc, "O4a", 0)
    list_file(gwosc, "O4b", 9)
    assert launched() == ["gwosc:O4a"]
    # No worker takes it, so that release is still under way.
    list_file(gwosc, "O4a", 1)
    assert launched() == ["gwosc:O4a"]


@pytest.mark.parametrize(
    ("error", "attempts"),
    [
        (Transient("down"), 3),
        (OSError(errno.ESTALE, "stale"), 3),
        (OSError(errno.ENOSPC, "full"), 1),
        (DanteError("unreadable"), 1),
    ],
)
def test_only_what_may_pass_is_tried_again(run_flow, error, attempts):
    calls = []

    @task(**{**PERSISTENT, "retry_delay_seconds": 0})
    def fail():
        calls.append(error)
        raise error

    with pytest.raises(type(error)):
        flow(lambda: fail(), name="failing")()
    assert len(calls) == attempts


@pytest.mark.parametrize(("fault", "kind"), [("unavailable", Transient), ("missing", DanteError)])
def test_an_outage_may_pass_and_a_missing_file_does_not(gwosc, fault, kind):
    gwosc.fail("/archive/md5/", fault)
    with pytest.raises(DanteError) as failure:
        list_checksums("O4a_4KHZ_R1", Patience(attempts=1))
    assert failure.type is kind


def test_names_stay_text_in_artifacts():
    from markdown_it import MarkdownIt

    name = "<img src=x> | [a](http://b) **c** `d` &amp; \\"
    page = MarkdownIt().enable("table").render(markdown.table(["Name"], [[name + "\n# e"]]))
    assert "<td>&lt;img src=x&gt; | [a](http://b) **c** `d` &amp;amp; \\ # e</td>" in page
