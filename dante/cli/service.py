"""`dante deploy` and `dante prune` are the operator's commands."""

import json
import os
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from dante.cli.options import PublishTo, Store


def deploy(
    store: Annotated[
        Path | None,
        Option(metavar="DIR", help="The store, as every worker sees it. At first ./store."),
    ] = None,
    device: Annotated[
        str | None, Option(help="For calibration and scan: cuda (at first), cuda:N, cpu or auto.")
    ] = None,
    publish_to: PublishTo = None,
    follow: Annotated[
        list[str] | None,
        Option(metavar="RUN", help="Also publish this run that GWOSC has now; may be repeated."),
    ] = None,
    poll_minutes: Annotated[
        float | None, Option(min=0.1, help="Time between polls. At first 60.")
    ] = None,
    notify: Annotated[
        str | None, Option(metavar="TYPE/NAME", help="A notification block to tell of failures.")
    ] = None,
    gpu_jobs: Annotated[
        int | None, Option(min=1, help="Jobs that the GPU pool runs at once. At first 1.")
    ] = None,
    gpu_pool_type: Annotated[
        Literal["process", "docker", "kubernetes"] | None, Option(help="At first process.")
    ] = None,
    gpu_job_template: Annotated[
        Path | None, Option(metavar="FILE", help="The GPU pool's base job template, as JSON.")
    ] = None,
) -> None:
    """Set up work pools and deployments on the Prefect server that PREFECT_API_URL names.

    This is safe to repeat: an option that is left out keeps its value.
    """
    from dante.flows.local import NO_TELEMETRY

    os.environ.update(NO_TELEMETRY)
    from dante.flows import deploy as service

    # Workers have other working folders than this command.
    if publish_to and "://" not in publish_to:
        publish_to = str(Path(publish_to).resolve())
    parameters = {
        "store": str(store.resolve()) if store else None,
        "device": device,
        "publish_to": publish_to,
        "follow": follow,
    }
    setup = service.Setup(
        parameters, poll_minutes, notify, gpu_pool_type, gpu_job_template, gpu_jobs
    )
    for name, values in service.deploy(setup).items():
        print(f"{name}: {json.dumps(values, ensure_ascii=False)}")


def prune(
    store: Store = Path("store"),
    abandon_failed: Annotated[
        bool, Option("--abandon-failed", help="Also remove the work of runs that never finished.")
    ] = False,
) -> None:
    """Remove working data that no release or open run needs. Releases are never removed."""
    from dante.pipeline import prune as pruning
    from dante.store.store import Store as WorkingStore

    pruned = pruning.prune(WorkingStore(store.resolve()), abandon_failed)
    print(f"Freed {pruned.freed / 1e6:,.1f} MB.")
    if pruned.open_runs:
        print(f"Unfinished runs, whose work is kept unless --abandon-failed: {pruned.open_runs}.")
