"""The two work pools."""

import json
from pathlib import Path
from typing import Any

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import WorkPoolCreate, WorkPoolUpdate
from prefect.workers.process import ProcessWorker

from dante.errors import DanteError
from dante.flows.embedded import NO_TELEMETRY

CPU_POOL = "dante-cpu"
GPU_POOL = "dante-gpu"
FIRST_GPU_JOBS = 1
"""A job fills a device alone."""


def ensure_pools(
    client: SyncPrefectClient, gpu_type: str | None, template: Path | None, gpu_jobs: int | None
) -> None:
    """Make the pools that are missing. What is given as None stays as it is."""
    existing = {pool.name: pool.type for pool in client.read_work_pools()}
    kind = gpu_type or existing.get(GPU_POOL, "process")
    if kind != existing.get(GPU_POOL, kind):
        raise DanteError(
            f"{GPU_POOL} is a {existing[GPU_POOL]} pool, and Prefect cannot change that; "
            f"remove it with `prefect work-pool delete {GPU_POOL}`, and deploy again"
        )
    given: dict[str, Any] = {}
    if template:
        given["base_job_template"] = _read_template(template)
    if gpu_jobs:
        given["concurrency_limit"] = gpu_jobs

    if GPU_POOL in existing:
        client.update_work_pool(GPU_POOL, WorkPoolUpdate(**given))
    elif kind == "process" or template:
        given.setdefault("base_job_template", _process_template())
        given.setdefault("concurrency_limit", FIRST_GPU_JOBS)
        client.create_work_pool(WorkPoolCreate(name=GPU_POOL, type=kind, **given))
    else:
        raise DanteError(f"a {kind} pool gets its GPU and the store from --gpu-job-template")
    if CPU_POOL not in existing:
        client.create_work_pool(
            WorkPoolCreate(name=CPU_POOL, type="process", base_job_template=_process_template())
        )


def _process_template() -> dict[str, Any]:
    template = ProcessWorker.get_default_base_job_template()
    template["variables"]["properties"]["env"]["default"] = NO_TELEMETRY
    return template


def _read_template(path: Path) -> dict[str, Any]:
    try:
        template = json.loads(path.read_bytes())
    except ValueError as error:
        raise DanteError(f"{path}: not JSON ({error})") from error
    if not isinstance(template, dict) or not {"job_configuration", "variables"} <= template.keys():
        raise DanteError(f"{path}: not a base job template, with job_configuration and variables")
    return template
