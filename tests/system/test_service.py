"""The service as operators meet it: a server on PostgreSQL, workers, and the UI in Chromium."""

import json
import re
import shutil
import signal
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pytest
from gwosc_standin import GwoscStandIn
from helpers import T0, blip, strain
from playwright.sync_api import sync_playwright
from polars.testing import assert_frame_equal
from service_rig import GPU_WORKERS, PATIENCE, Service, kill_tree, wait_for

from dante import open_release, verify
from dante.flows.automations import CRASH_SILENT_RUNS

pytestmark = pytest.mark.system

CELL = 4096
NEVER = 10**6
"""Minutes between polls."""


def add_file(gwosc, run, ifo, start, loud=False):
    glitches = [blip(start + 12, snr=60)] if loud else []
    return gwosc.add_file(run, ifo, strain(start, start + 24, glitches, seed=ord(ifo[0])))


def scanned(store):
    """Each shard's folder, with what tells a rebuilt one from the original."""
    return {path.name: path.stat().st_mtime_ns for path in (store / "work/shards").glob("*")}


def newly_scanned(store, before):
    """Detector and start, counted from T0."""
    names = (name.split("-") for name, made in scanned(store).items() if before.get(name) != made)
    return sorted((ifo, int(start) - T0) for ifo, start, *_ in names)


def versions(releases, dataset):
    return json.loads((releases / "index.json").read_text())["datasets"][dataset]["versions"]


def assert_same_catalogue(store, expected):
    assert len(versions(store / "releases", "S6")) == 1
    release = open_release(verify(store / "releases/S6"))
    for name in ("events", "windows", "shards"):
        assert_frame_equal(release.table(name), expected.table(name), check_exact=True)
    assert_frame_equal(*(each.families.drop("first_release") for each in (release, expected)))
    np.testing.assert_array_equal(release.array("descriptors")[:], expected.array("descriptors")[:])


@pytest.fixture(scope="module")
def gwosc():
    with GwoscStandIn() as standin:
        yield standin


@pytest.fixture(autouse=True)
def healthy_gwosc(gwosc):
    """A test that fails must not leave its faults to the next."""
    gwosc.heal()


@pytest.fixture(scope="module")
def old_files(gwosc):
    """S6: three shards, which GWOSC has before any poll."""
    return [add_file(gwosc, "S6", "H1", cell * CELL, loud=True) for cell in (-9, -8, -7)]


@pytest.fixture(scope="module")
def pager():
    """A webhook's address, and the messages that it has been sent."""
    messages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            messages.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", messages
        server.shutdown()


@pytest.fixture(scope="module")
def service(tmp_path_factory, old_files, pager):
    with Service(tmp_path_factory.mktemp("service")) as service:
        kind = service.ask("GET", "/block_types/slug/custom-webhook")["id"]
        query = {"block_schemas": {"block_type_id": {"any_": [kind]}}}
        block = {
            "name": "pager",
            "block_type_id": kind,
            "block_schema_id": service.ask("POST", "/block_schemas/filter", query)[0]["id"],
            "data": {"name": "pager", "url": pager[0], "json_data": {"text": "{{body}}"}},
        }
        service.ask("POST", "/block_documents/", block)
        options = ("--device", "cpu", "--gpu-jobs", 2, "--notify", "custom-webhook/pager")
        deploy(service, *options, "--poll-minutes", NEVER)
        # So that a test at three on a Sunday meets no audit.
        service.ask("POST", f"/deployments/{service.deployment('audit')['id']}/pause_deployment")
        service.start_workers()
        yield service


@pytest.fixture(scope="module")
def undisturbed(service):
    """S6, as one process publishes it."""
    result = service.dante("run", "S6", "--store", "undisturbed")
    assert result.returncode == 0, result.stderr
    release = open_release(result.stdout.splitlines()[-1])
    assert len(release.events) >= 3
    return release


def deploy(service, *options):
    result = service.dante("deploy", *options)
    assert result.returncode == 0, result.stderr


def poll(service, store, **parameters):
    """Poll once, and give the releases that this launched."""
    earlier = len(service.flow_runs("release", store))
    service.finish(service.launch("poll", store=str(store), **parameters))
    return service.flow_runs("release", store)[earlier:]


def is_polling(service, store):
    return any(
        run["state_type"] in ("PENDING", "RUNNING") for run in service.flow_runs("poll", store)
    )


def test_a_schedule_publishes_o4a_and_then_o4b_as_they_arrive(service, gwosc, tmp_path):
    store, public = tmp_path / "store", tmp_path / "public"
    add_file(gwosc, "O4a", "H1", CELL - 24, loud=True)
    add_file(gwosc, "O4a", "L1", CELL - 24)
    options = ("--store", store, "--publish-to", public, "--follow", "O4a")
    deploy(service, *options, "--poll-minutes", 0.25)
    (first,) = wait_for(lambda: service.flow_runs("release", store), "the schedule")
    assert service.flow_runs("poll", store)[0]["auto_scheduled"]
    deploy(service, "--poll-minutes", NEVER)
    service.finish(first)
    wait_for(lambda: not is_polling(service, store), "the last scheduled poll")
    assert newly_scanned(store, {}) == [("H1", CELL - 24), ("L1", CELL - 24)]
    shown = service.artifacts(first)
    assert shown["progress"] == 100
    assert re.search(r"each\\_second\\_once \| holds", shown["dante-quality"])
    assert "| H1 | 20 s |" in shown["dante-summary"]
    assert verify(public / "O4a").as_uri() in shown["dante-release"]

    # The new file continues H1's last, so that shard's context changes. L1's does not.
    before = scanned(store)
    add_file(gwosc, "O4a", "H1", CELL)
    (second,) = poll(service, store)
    service.finish(second)
    assert newly_scanned(store, before) == [("H1", CELL - 24), ("H1", CELL)]
    assert len(versions(public, "O4a")) == 2

    # Nobody names O4b or V1.
    add_file(gwosc, "O4b", "L1", 5 * CELL)
    (third,) = poll(service, store)
    service.finish(third)
    before = scanned(store)
    add_file(gwosc, "O4b", "V1", 6 * CELL, loud=True)
    (fourth,) = poll(service, store)
    service.finish(fourth)
    assert newly_scanned(store, before) == [("V1", 6 * CELL)]
    o4b = open_release(verify(public / "O4b"))
    assert o4b.provenance["reference"]["name"] == open_release(public / "O4a").name
    assert "V1" in o4b.events["ifo"]
    assert all(count == 1 for name, count in gwosc.downloads.items() if "_O4" in name)

    # With nothing new, a poll only makes up for a copy that failed.
    shutil.rmtree(public)
    assert poll(service, store) == []
    assert sorted(path.name for path in public.glob("*/")) == ["O4a", "O4b"]
    assert len(versions(public, "O4b")) == 2
    assert len(service.flow_runs("release", store)) == 4

    audit = service.launch("audit")
    service.finish(audit)
    assert service.artifacts(audit)["dante-audit"].count("intact") == 4


def test_retry_in_the_browser_scans_only_the_failed_shard(
    service, gwosc, old_files, undisturbed, pager, tmp_path
):
    gwosc.fail(old_files[1], "missing")
    (release,) = poll(service, tmp_path, follow=["S6"], publish_to=None)
    message = service.finish(release, "FAILED")
    gwosc.heal()
    assert old_files[1] in message
    wait_for(lambda: any(old_files[1] in text for text in pager[1]), "the notification")
    assert not (tmp_path / "releases").exists()
    assert poll(service, tmp_path, follow=["S6"], publish_to=None) == []
    before = scanned(tmp_path)
    assert len(before) == 2

    service.wipe_worker_home()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page()
        page.set_default_timeout(1000 * PATIENCE / 5)
        page.route(lambda url: not url.startswith(service.url), lambda route: route.abort())
        page.goto(f"{service.url}/runs/flow-run/{release['id']}")
        page.get_by_role("button", name="Open menu").first.click()
        page.get_by_role("menuitem", name="Retry").click()
        with page.expect_response(re.compile("set_state")):
            page.get_by_role("alertdialog").get_by_role("button", name="Retry").click()
    service.finish(release)
    assert newly_scanned(tmp_path, before) == [("H1", -8 * CELL)]
    assert_same_catalogue(tmp_path, undisturbed)


def test_two_workers_share_a_run_and_outlast_a_killed_job(
    service, gwosc, old_files, undisturbed, tmp_path
):
    gwosc.downloads.clear()
    gwosc.fail("/archive/data/", "stall")
    release = service.launch(
        "release", source="S6", store=str(tmp_path), shards_per_job=2, publish_to=None
    )
    wait_for(lambda: gwosc.downloads.keys() >= set(old_files), "both groups to be at work")
    groups = [job for job in service.flow_runs("embed", tmp_path) if job["parameters"]["shards"]]
    workers = {name for name in GPU_WORKERS for job in groups if job["id"] in service.log(name)}
    assert len(groups) == len(workers) == 2

    kill_tree(int(groups[0]["infrastructure_pid"].rpartition(":")[2]))
    gwosc.heal()
    service.finish(release)
    service.finish(groups[0], "CRASHED")
    assert_same_catalogue(tmp_path, undisturbed)


def test_polls_never_overlap(service, gwosc, tmp_path):
    gwosc.requests.clear()
    gwosc.fail("/api/v2/runs", "throttle")
    first = service.launch("poll", store=str(tmp_path), follow=None)
    wait_for(lambda: gwosc.requests, "the first poll to ask GWOSC")
    service.finish(service.launch("poll", store=str(tmp_path), follow=None), "CANCELLED")
    gwosc.heal()
    service.finish(first)


def test_a_gpu_job_without_a_gpu_fails_clearly(service, tmp_path):
    release = service.launch("release", source="S6", store=str(tmp_path), device="cuda")
    assert "device cuda: no such GPU was found" in service.finish(release, "FAILED")
    assert not scanned(tmp_path)


def test_only_a_run_whose_heartbeats_stop_is_marked_crashed(service):
    automations = service.ask("POST", "/automations/filter", {})
    (watch,) = (each for each in automations if each["name"] == CRASH_SILENT_RUNS)
    trigger = {key: value for key, value in watch["trigger"].items() if key != "id"}
    hasty = {"name": "hasty", "trigger": {**trigger, "within": 15}, "actions": watch["actions"]}
    hasty = service.ask("POST", "/automations/", hasty)
    deployment = service.deployment("audit")["id"]
    path = f"/deployments/{deployment}/create_flow_run"
    running = {"state": {"type": "RUNNING"}}
    finished, alive, silent = (service.ask("POST", path, running) for _ in range(3))

    def beat(run):
        related = {
            "prefect.resource.id": f"prefect.deployment.{deployment}",
            "prefect.resource.role": "deployment",
        }
        event = {
            "id": str(uuid.uuid4()),
            "occurred": datetime.now(UTC).isoformat(),
            "event": "prefect.flow-run.heartbeat",
            "resource": {"prefect.resource.id": f"prefect.flow-run.{run['id']}"},
            "related": [related],
        }
        service.ask("POST", "/events", [event])

    def complete(run):
        service.ask("POST", f"/flow_runs/{run['id']}/set_state", {"state": {"type": "COMPLETED"}})

    def has_crashed(run):
        beat(alive)
        return service.refreshed(run)["state_type"] == "CRASHED"

    try:
        beat(finished)
        complete(finished)
        beat(alive)
        beat(silent)
        wait_for(lambda: has_crashed(silent), "the silent run's crash")
        assert not has_crashed(alive)
        # Its later heartbeats must have renewed the watch, and not ended it.
        service.finish(alive, "CRASHED")
        service.finish(finished, "COMPLETED")
    finally:
        service.ask("DELETE", f"/automations/{hasty['id']}")


def test_the_form_describes_each_parameter(service):
    form = service.deployment("release")["parameter_openapi_schema"]
    assert form["required"] == ["source"]
    assert form["properties"]["recalibrate"]["type"] == "boolean"
    assert all(field["description"] for field in form["properties"].values())


# Dies at the worst moment: a stage's work is done, and about to be committed.
DOOMED = """
import os, re, signal, sys
from dante.cli.app import main
target, spared = re.compile(sys.argv.pop(1)), iter(range(int(sys.argv.pop(1))))
def hook(event, arguments):
    if event == "os.rename" and target.search(str(arguments[1])) and next(spared, None) is None:
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(hook)
main()
"""


def run_until_killed(store, target, env, spared=0):
    command = [sys.executable, "-c", DOOMED, target, str(spared), "run", "S6", "--store", store]
    assert subprocess.run(command, env=env, check=False).returncode == -signal.SIGKILL


def test_kill_9_at_each_stage_and_the_same_command_again(service, undisturbed, tmp_path):
    for stage in ("work/plans/", "work/calibrations/"):
        run_until_killed(tmp_path, stage, service.env)
    run_until_killed(tmp_path, "work/shards/", service.env, spared=1)
    before = scanned(tmp_path)
    assert len(before) == 1
    for stage in ("work/catalogues/", "releases/S6/[^/]+$"):
        run_until_killed(tmp_path, stage, service.env)
        assert not list(tmp_path.glob("releases/*/*"))
    run_until_killed(tmp_path, "releases/index.json", service.env)

    result = service.dante("run", "S6", "--store", tmp_path)
    assert result.returncode == 0, result.stderr
    assert before.items() <= scanned(tmp_path).items()
    assert_same_catalogue(tmp_path, undisturbed)

    assert list(tmp_path.glob("work/staging/*"))
    assert service.dante("prune", "--store", tmp_path).returncode == 0
    assert not [*tmp_path.glob("work/staging/*"), *tmp_path.glob("work/plans/*")]


def test_kill_9_takes_the_embedded_server_along(service, tmp_path):
    env = {**service.env, "PREFECT_API_URL": "", "TMPDIR": str(tmp_path)}
    run_until_killed(tmp_path / "store", "work/plans/", env)

    def survivors():
        """Processes that inherited this test's environment."""
        found = subprocess.run(
            ["grep", "-lsaF", f"TMPDIR={tmp_path}", *Path("/proc").glob("[0-9]*/environ")],
            capture_output=True,
            check=False,
        )
        return found.stdout

    wait_for(lambda: not survivors(), "the server's end")


def test_two_runs_on_one_store_publish_once_and_prune_keeps_off(
    service, gwosc, old_files, undisturbed, tmp_path
):
    gwosc.downloads.clear()
    gwosc.fail("/archive/data/", "stall")
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(service.dante, "run", "S6", "--store", tmp_path) for _ in range(2)]
        wait_for(lambda: len(list(tmp_path.glob("work/plans/*"))) == 2, "both plans")
        refusal = service.dante("prune", "--store", tmp_path, "--abandon-failed")
        gwosc.heal()
    results = [run.result() for run in runs]
    assert [result.returncode for result in results] == [0, 0], [r.stderr for r in results]
    assert results[0].stdout == results[1].stdout
    assert "a job is running" in refusal.stderr
    assert_same_catalogue(tmp_path, undisturbed)
