"""Set up the service on a Prefect server: its work pools, and the flows in prefect.yaml."""

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import Any
from uuid import UUID

import httpx
import yaml
from prefect import Flow, get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate, WorkPoolUpdate
from prefect.client.schemas.objects import ConcurrencyOptions
from prefect.exceptions import ObjectNotFound
from prefect.flows import load_flow_from_entrypoint
from prefect.settings import get_current_settings
from prefect.utilities.callables import parameter_schema
from prefect.workers.process import ProcessWorker

from dante.errors import DanteError
from dante.flows.automations import crash_silent_runs, find_notification_block, notify_of_failures
from dante.flows.local import NO_TELEMETRY

CPU_POOL = "dante-cpu"
GPU_POOL = "dante-gpu"
FIRST_GPU_JOBS = 1
"""A job fills a device alone."""
FIRST_DEVICE = "cuda"
"""This is not `auto`, so that a worker which has lost its GPU fails and does not crawl."""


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


@dataclass(frozen=True)
class Setup:
    """A setting that is None stays as it is on the server, or at first takes its default."""

    parameters: Mapping[str, Any]
    """Each value goes to the flows that have a parameter of its name."""
    poll_minutes: float | None
    notify: str | None
    gpu_pool_type: str | None
    gpu_job_template: Path | None
    gpu_jobs: int | None


def deploy(setup: Setup) -> dict[str, dict[str, Any]]:
    """Make or update pools, deployments and automations, and give each deployment's parameters."""
    if not (url := get_current_settings().api.url):
        raise DanteError("no Prefect server is named: set PREFECT_API_URL")
    specifications = yaml.safe_load(files("dante.flows").joinpath("prefect.yaml").read_bytes())
    try:
        with get_client(sync_client=True) as client:
            block = find_notification_block(client, setup.notify) if setup.notify else None
            ensure_pools(client, setup.gpu_pool_type, setup.gpu_job_template, setup.gpu_jobs)
            ids = {s["name"]: _apply(client, s, setup) for s in specifications["deployments"]}
            crash_silent_runs(client, ids.values())
            if block:
                # A failed group of shards fails its release, which tells of it once.
                notify_of_failures(client, (ids[name] for name in ids if name != "embed"), block)
            return {name: client.read_deployment(ids[name]).parameters for name in ids}
    except httpx.HTTPError as error:
        raise DanteError(f"{url}: cannot deploy to this Prefect server ({error})") from error


def _apply(client: SyncPrefectClient, specification: dict[str, Any], setup: Setup) -> UUID:
    name = specification["name"]
    flow: Flow[..., Any] = load_flow_from_entrypoint(specification["entrypoint"])
    parameters: dict[str, Any] = {"store": str(Path("store").resolve()), "device": FIRST_DEVICE}
    schedules = [_schedule(**schedule) for schedule in specification.get("schedules", ())]
    kept: dict[str, Any] = {}
    with suppress(ObjectNotFound):
        existing = client.read_deployment_by_name(f"{flow.name}/{name}")
        parameters |= existing.parameters
        kept = {"job_variables": existing.job_variables, "tags": existing.tags}
        settable = set(DeploymentScheduleCreate.model_fields)
        schedules = [
            DeploymentScheduleCreate(**schedule.model_dump(include=settable))
            for schedule in existing.schedules
        ]
    parameters |= {key: value for key, value in setup.parameters.items() if value is not None}
    if name == "poll" and setup.poll_minutes:
        schedules = [_schedule("regular", interval=60 * setup.poll_minutes)]

    known = inspect.signature(flow.fn).parameters
    concurrency = dict(specification.get("concurrency_limit", {}))
    return client.create_deployment(
        client.create_flow(flow),
        name,
        version=version("dante-gw"),
        description=(flow.description or "").splitlines()[0],
        entrypoint=specification["entrypoint"],
        pull_steps=[],
        work_pool_name=specification["work_pool"]["name"],
        schedules=schedules,
        concurrency_limit=concurrency.pop("limit", None),
        concurrency_options=ConcurrencyOptions(**concurrency) if concurrency else None,
        parameters={key: value for key, value in parameters.items() if key in known},
        parameter_openapi_schema=parameter_schema(flow).model_dump_for_openapi(),
        enforce_parameter_schema=True,
        **kept,
    )


def _schedule(slug: str, **when: object) -> DeploymentScheduleCreate:
    return DeploymentScheduleCreate.model_validate({"slug": slug, "schedule": when})
