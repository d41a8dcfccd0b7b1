"""Handing embedding work to the GPU pool."""

from dataclasses import asdict
from pathlib import Path
from typing import cast

from prefect import task
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment

from dante.errors import DanteError, DiskFull, Transient
from dante.tasks.job import Job
from dante.tasks.retries import PERSISTENT

EMBED_DEPLOYMENT = "dante-embed/embed"
SECONDS_BETWEEN_LOOKS = 2


@task(name="Dispatch", task_run_name="{title}", **PERSISTENT)
def on_gpu_pool(job: Job, plan_folder: Path, shards: list[str], title: str) -> None:
    """Wait for one job. If its worker dies, it is dispatched again."""
    parameters = {"request": asdict(job.request), "plan": plan_folder.name, "shards": shards}
    child = run_deployment(
        EMBED_DEPLOYMENT,
        parameters=parameters,
        flow_run_name=title,
        poll_interval=SECONDS_BETWEEN_LOOKS,
    )
    state = cast(FlowRun, child).state
    assert state is not None
    if state.is_crashed():
        raise Transient(f"{title}: crashed ({state.message})")
    if not state.is_completed():
        message = state.message or f"{title}: {state.name}"
        kind = DiskFull if f"{DiskFull.__name__}: " in message else DanteError
        raise kind(message.split(f"{kind.__name__}: ", 1)[-1])
