"""The compose files, as Compose itself resolves them. Nothing is started."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

from dante.cli.app import app

pytestmark = pytest.mark.system

CONTAINERS = Path(__file__).parents[2] / "containers"
CPU = ["compose.yaml"]
GPU = [*CPU, "compose.gpu.yaml"]
PASSWORD = "p@ss/word:1"


def resolve(names, **environment):
    options = [f"--file={CONTAINERS / name}" for name in names]
    return subprocess.run(
        ["docker-compose", f"--env-file={os.devnull}", *options, "config", "--format=json"],
        env={"PATH": os.environ["PATH"], **environment},
        capture_output=True,
        text=True,
        check=False,
    )


def services(names, **environment):
    result = resolve(names, DANTE_PASSWORD=PASSWORD, **environment)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)["services"]


@pytest.mark.parametrize("names", [CPU, GPU])
def test_the_stack_has_no_password_of_its_own_and_binds_to_loopback(names):
    refused = resolve(names)
    assert refused.returncode != 0
    assert "DANTE_PASSWORD" in refused.stderr
    stack = services(names)
    assert stack["database"]["environment"]["POSTGRES_PASSWORD"] == PASSWORD
    assert stack["server"]["environment"]["PREFECT_SERVER_API_AUTH_STRING"] == f"dante:{PASSWORD}"
    ports = [port for service in stack.values() for port in service.get("ports", [])]
    assert [port["host_ip"] for port in ports] == ["127.0.0.1"] * 2
    assert not stack["releases"].get("environment")
    assert stack["releases"]["volumes"][0]["read_only"]


def test_prefect_knows_every_setting_of_the_stack():
    from prefect.settings import Settings
    from prefect.settings.legacy import _get_valid_setting_names

    given = {name for service in services(GPU).values() for name in service.get("environment", {})}
    assert {n for n in given if n.startswith("PREFECT_")} <= _get_valid_setting_names(Settings)


@pytest.mark.parametrize(("names", "device"), [(CPU, "cpu"), (GPU, "cuda")])
def test_the_stack_deploys_for_the_device_that_its_worker_has(names, device):
    stack = services(names, DANTE_DEPLOY_OPTIONS="--publish-to s3://bucket/releases")
    _, command, *arguments = stack["deploy"]["command"]
    given = get_command(app).commands[command].make_context(command, arguments).params
    assert (given["device"], given["publish_to"]) == (device, "s3://bucket/releases")
    worker = stack["gpu-worker"]
    assert worker["image"] == f"dante:{device}"
    assert Path(given["store"]).parent == Path(worker["volumes"][0]["target"])
    gpus = worker.get("deploy", {}).get("resources", {}).get("reservations", {}).get("devices", [])
    assert [gpu["capabilities"] for gpu in gpus] == [["gpu"]] * (device == "cuda")
