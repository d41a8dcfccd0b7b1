"""The main job: from a source of strain to a published release."""

from pathlib import Path

from prefect import flow
from prefect.futures import as_completed
from prefect.runtime import flow_run
from prefect.task_runners import ThreadPoolTaskRunner

from dante import progress
from dante.tasks.calibrate import calibrate_detector
from dante.tasks.catalogue import build_catalogue, check, publish_release
from dante.tasks.job import Job
from dante.tasks.plan import freeze_plan, read_plan
from dante.tasks.scan import scan_shard


# Two threads: one reads the next shard while the other computes.
@flow(name="dante-release", task_runner=ThreadPoolTaskRunner(max_workers=2))
def release(
    source: str,
    store: str = "store",
    detectors: list[str] | None = None,
    start: str | None = None,
    end: str | None = None,
    profile: str = "default",
    exclude: list[str] | None = None,
    recalibrate: bool = False,
    device: str = "auto",
    weights: str | None = None,
    reference: str | None = None,
    labels: str | None = None,
    names: str | None = None,
) -> Path:
    """Publish the catalogue of a source's noise transients, and give the release's folder."""
    job = Job.parse(
        source,
        store,
        detectors,
        start,
        end,
        profile,
        exclude,
        recalibrate,
        device,
        weights,
        reference,
        labels,
        names,
    )
    plan = freeze_plan(job, flow_run.id)
    calibrate_and_scan(job, plan)
    with progress.stage("Finding families"):
        catalogue = build_catalogue(job, plan)
    with progress.stage("Checking and publishing"):
        check(catalogue)
        return publish_release(job, plan, catalogue)


def calibrate_and_scan(job: Job, plan_folder: Path) -> None:
    """Put all of the plan's shards into the store. One that fails does not stop the others."""
    frozen = read_plan(plan_folder)
    plan = frozen.plan
    calibrations = {ifo: calibrate_detector(job, plan_folder, ifo) for ifo in plan.detectors}
    seconds = {
        scan_shard.submit(
            job, shard, calibrations[shard.ifo], frozen.reference
        ): shard.science_seconds
        for shard in plan.shards
    }
    with progress.stage("Scanning", sum(seconds.values())) as advance:
        for scan in as_completed(list(seconds)):
            advance(seconds[scan])
        for scan in seconds:
            scan.result()
