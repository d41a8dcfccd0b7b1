"""These tasks see which releases are due or under way, and start runs of the deployments."""

from dataclasses import asdict
from pathlib import Path
from typing import cast

from prefect import get_client, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.deployments import run_deployment

from dante.errors import DanteError, DiskFull, Transient
from dante.hashing import value_hash
from dante.pipeline.job import GWOSC_PREFIX, Job
from dante.pipeline.survey import News, followed_runs, survey
from dante.profile_file import load_profile
from dante.release.read import Release
from dante.store.store import Store
from dante.tasks.retries import PERSISTENT

RELEASE_DEPLOYMENT = "dante-release/release"
UNDER_WAY = ["SCHEDULED", "PENDING", "RUNNING", "PAUSED", "CANCELLING"]
EMBED_DEPLOYMENT = "dante-embed/embed"
SECONDS_BETWEEN_LOOKS = 2

compare = task(name="Compare", task_run_name="Compare {run} with its release", **PERSISTENT)(survey)


@task(name="List GWOSC's runs", **PERSISTENT)
def list_runs(store: Store, follow: list[str]) -> list[str]:
    return followed_runs(store, follow, get_run_logger().warning)


def release_under_way(store: Store, run: str) -> FlowRun | None:
    """Find an unfinished flow run that is to publish all of GWOSC's `run`."""
    with get_client(sync_client=True) as client:
        deployment = client.read_deployment_by_name(RELEASE_DEPLOYMENT)
        flow_runs = client.read_flow_runs(
            deployment_filter=DeploymentFilter.model_validate({"id": {"any_": [deployment.id]}}),
            flow_run_filter=FlowRunFilter.model_validate({"state": {"type": {"any_": UNDER_WAY}}}),
        )
    for flow_run in flow_runs:
        given = flow_run.parameters
        if (
            given["source"].removeprefix(GWOSC_PREFIX).casefold() == run.casefold()
            and given.get("store") == str(store.root)
            and not any(given.get(name) for name in ("detectors", "start", "end"))
        ):
            return flow_run
    return None


@task(name="Launch", task_run_name="Launch the release of {news.run}", cache_policy=NO_CACHE)
def launch_release(store: Store, news: News) -> FlowRun:
    """Start a flow run or, if the same job was launched before, give that one in any state."""
    with get_client(sync_client=True) as client:
        defaults = client.read_deployment_by_name(RELEASE_DEPLOYMENT).parameters
    profile = defaults.get("profile", "default")
    if news.version:
        published = Release(store.releases / news.run / news.version).provenance["profile"]
        if value_hash(published) != value_hash(load_profile(profile)):
            raise DanteError(
                f"{news.run}: has new files, but was not published with the profile {profile}; "
                "make its profile the release deployment's default, or start it from the form"
            )
    flow_run = run_deployment(
        RELEASE_DEPLOYMENT,
        parameters={
            "source": GWOSC_PREFIX + news.run,
            "store": str(store.root),
            "exclude": news.exclude,
        },
        flow_run_name=f"Release {news.run}",
        idempotency_key=news.key,
        # It outlasts the poll, and is retried by itself.
        as_subflow=False,
        timeout=0,
    )
    return cast(FlowRun, flow_run)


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
