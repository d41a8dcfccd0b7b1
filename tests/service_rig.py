"""A real Prefect server on PostgreSQL, with real workers, all on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from helpers import dante

from dante.detect.weights import find_weights

PATIENCE = 600
"""Seconds. Only a broken test waits this long."""
PREFECT = Path(sys.executable).with_name("prefect")
FINAL_STATES = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")
GPU_WORKERS = ("gpu-1", "gpu-2")


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.5)
    return result


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Service:
    def __init__(self, folder):
        self.folder = folder
        self.worker_home = folder / "worker-home"
        self.url = f"http://127.0.0.1:{free_port()}"
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith("PREFECT_LOGGING")},
            "PREFECT_API_URL": f"{self.url}/api",
            "PREFECT_HOME": str(folder / "prefect"),
            "DANTE_WEIGHTS": str(find_weights()),
            "CUDA_VISIBLE_DEVICES": "",
            # Several processes compute at once.
            "OMP_NUM_THREADS": "1",
        }

    def __enter__(self):
        with ExitStack() as self._exits:
            self._api = self._exits.enter_context(
                httpx.Client(base_url=f"{self.url}/api", timeout=PATIENCE)
            )
            self._start_server(self._start_postgres())
            self._exits = self._exits.pop_all()
        return self

    def __exit__(self, *_):
        self._exits.close()

    def start_workers(self):
        env = {
            "HOME": str(self.worker_home),
            "PREFECT_HOME": str(self.worker_home / ".prefect"),
            "PREFECT_WORKER_QUERY_SECONDS": "1",
        }
        self.worker_home.mkdir()
        (self.folder / "no-torch").mkdir()
        (self.folder / "no-torch/torch.py").write_text("raise SystemExit('torch on the CPU pool')")
        start = [PREFECT, "worker", "start", "--install-policy", "never", "--pool"]
        self._start("cpu", [*start, "dante-cpu"], **env, PYTHONPATH=str(self.folder / "no-torch"))
        for name in GPU_WORKERS:
            self._start(name, [*start, "dante-gpu", "--limit", "1"], **env)

    def wipe_worker_home(self):
        shutil.rmtree(self.worker_home)
        self.worker_home.mkdir()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def dante(self, *arguments):
        return dante(*arguments, env=self.env, cwd=self.folder)

    def ask(self, method, path, body=None):
        response = self._api.request(method, path, json=body)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def deployment(self, name):
        return self.ask("GET", f"/deployments/name/dante-{name}/{name}")

    def launch(self, name, **parameters):
        path = f"/deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.ask("POST", path, {"parameters": parameters})

    def flow_runs(self, name, store):
        """One deployment's runs on `store`, oldest first."""
        body = {"deployments": {"name": {"any_": [name]}}, "sort": "EXPECTED_START_TIME_ASC"}
        return [
            run
            for run in self.ask("POST", "/flow_runs/filter", body)
            if run["parameters"].get("request", run["parameters"]).get("store") == str(store)
        ]

    def refreshed(self, flow_run):
        return self.ask("GET", f"/flow_runs/{flow_run['id']}")

    def finish(self, flow_run, expected="COMPLETED"):
        """Wait for the run's end, and give its message."""
        wait_for(lambda: self.refreshed(flow_run)["state_type"] in FINAL_STATES, flow_run["name"])
        state = self.refreshed(flow_run)["state"]
        assert state["type"] == expected, state["message"]
        return state["message"]

    def artifacts(self, flow_run):
        body = {"artifacts": {"flow_run_id": {"any_": [flow_run["id"]]}}}
        found = self.ask("POST", "/artifacts/filter", body)
        return {each["key"] or each["type"]: each["data"] for each in found}

    def _start_postgres(self):
        programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
        data = self._exits.enter_context(TemporaryDirectory(prefix="dante-postgres-"))
        # PostgreSQL refuses to run as root.
        user = "postgres" if os.geteuid() == 0 else None
        if user:
            shutil.chown(data, user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata", data, *arguments]
            subprocess.run(command, user=user, cwd=data, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        run("initdb", "--username=dante", "--auth=trust", "--encoding=UTF8", "--no-sync")
        run("pg_ctl", "start", "--log=log", f"--options=-h 127.0.0.1 -p {port} -k {data} -F")
        self._exits.callback(run, "pg_ctl", "stop", "--mode=immediate")
        return f"postgresql+asyncpg://dante@127.0.0.1:{port}/postgres"

    def _start_server(self, database):
        port = self.url.rpartition(":")[2]
        server = self._start(
            "server",
            [PREFECT, "server", "start", "--host", "127.0.0.1", "--port", port],
            PREFECT_SERVER_DATABASE_CONNECTION_URL=database,
            PREFECT_SERVER_UI_STATIC_DIRECTORY=str(self.folder / "ui"),
            PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        )

        def is_up():
            assert server.poll() is None, self.log("server")
            with suppress(httpx.TransportError):
                return self._api.get("/health").is_success

        wait_for(is_up, "the Prefect server")

    def _start(self, name, command, **env):
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                command,
                env={**self.env, **env},
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._exits.callback(process.wait)
        self._exits.callback(kill_tree, process.pid)
        return process


def descendants(pid):
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # the thread has ended
            children += map(int, listing.read_text().split())
    return [each for child in children for each in (child, *descendants(child))]


def kill_tree(pid):
    for each in (pid, *descendants(pid)):
        with suppress(ProcessLookupError):
            os.kill(each, signal.SIGKILL)
