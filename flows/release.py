"""The main flow leads from a source of strain to a published release."""

from pathlib import Path

from prefect import flow
from prefect.runtime import deployment, flow_run

from dante import progress
from dante.flows.scan import scan_here, scan_on_gpu_pool
from dante.pipeline.catalogue import catalogue_lock
from dante.pipeline.job import Job
from dante.pipeline.plan import closing_mark
from dante.pipeline.request import Request, takes_fields_of
from dante.tasks.artifacts import show_release
from dante.tasks.steps import build_catalogue, check, freeze_plan, mirror_releases, publish_release


@flow(name="dante-release")
@takes_fields_of(Request)
def release(request: Request) -> Path:
    """Publish the catalogue of a source's noise transients, and give the release's folder."""
    if deployment.id:
        request.require_absolute_paths()
    job = Job.parse(request)
    calibrate_and_scan = scan_on_gpu_pool if deployment.id else scan_here

    with job.store.working():
        plan = freeze_plan(job, flow_run.id)
        calibrate_and_scan(job, plan)
        with catalogue_lock(job, plan):
            with progress.stage("Finding families"):
                catalogue = build_catalogue(job, plan)
            with progress.stage("Checking and publishing"):
                held = check(plan, catalogue)
                folder = publish_release(job, plan, catalogue)
        closing_mark(job.store, plan).mkdir(parents=True, exist_ok=True)

    show_release(folder, held, request.publish_to)
    if request.publish_to:
        mirror_releases(job.store, request.publish_to)
    return folder
