"""The GPU pool's job templates, rendered by the workers' own code."""

import asyncio
import json
from pathlib import Path
from unittest.mock import Mock
from uuid import uuid4

import pytest

pytestmark = pytest.mark.system

CONTAINERS = Path(__file__).parents[2] / "containers"


def render(configuration, kind, **variables):
    from prefect.client.schemas.objects import FlowRun
    from prefect.server.schemas.actions import WorkPoolCreate

    template = json.loads((CONTAINERS / f"{kind}-job-template.json").read_text())
    WorkPoolCreate(name="dante-gpu", type=kind, base_job_template=template)
    # The client is asked only for blocks and variables, of which the templates name none.
    job = asyncio.run(configuration.from_template_and_values(template, variables, client=Mock()))
    job.prepare_for_flow_run(FlowRun(flow_id=uuid4(), name="scan"))
    return job


def test_a_docker_job_gets_a_gpu_and_the_compose_stacks_volume():
    from docker.types import HostConfig
    from prefect_docker.worker import DockerWorker, DockerWorkerJobConfiguration

    job = render(DockerWorkerJobConfiguration, "docker")
    engine = Mock(version=lambda: {"Version": "28.0.0"})
    settings = DockerWorker("dante-gpu")._build_container_settings(engine, job)
    assert settings["image"] == "dante:cuda"
    assert settings["volumes"] == ["dante_data:/data"]
    assert settings["command"] == "prefect flow-run execute"
    host = HostConfig("1.44", **{key: settings[key] for key in ("device_requests", "shm_size")})
    [request] = host["DeviceRequests"]
    assert (request["Driver"], request["Count"], request["Capabilities"]) == (
        "nvidia",
        1,
        [["gpu"]],
    )


def test_a_kubernetes_job_gets_a_gpu_and_the_shared_volume():
    from prefect_kubernetes.worker import KubernetesWorkerJobConfiguration

    job = render(KubernetesWorkerJobConfiguration, "kubernetes", volume_claim="ours")
    assert "{{" not in json.dumps(job.job_manifest)
    pod = job.job_manifest["spec"]["template"]["spec"]
    [container], [volume] = pod["containers"], pod["volumes"]
    assert container["image"] == "dante:cuda"
    assert container["args"] == ["prefect", "flow-run", "execute"]
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 1}
    assert container["volumeMounts"] == [{"name": volume["name"], "mountPath": "/data"}]
    assert volume["persistentVolumeClaim"] == {"claimName": "ours"}
    assert pod["securityContext"]["runAsNonRoot"]
    assert "PREFECT__FLOW_RUN_ID" in {variable["name"] for variable in container["env"]}
