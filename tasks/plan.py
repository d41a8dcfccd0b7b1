"""This task freezes a run's plan, so that a retry does the same work."""

from pathlib import Path

from prefect import get_run_logger, task

from dante.pipeline.job import Job, describe_size
from dante.pipeline.plan import read_plan, write_plan
from dante.tasks.retries import PERSISTENT


@task(name="Plan", **PERSISTENT)
def freeze_plan(job: Job, run_id: str) -> Path:
    folder, log = job.store.plan(run_id), get_run_logger()
    job.store.ensure(folder, lambda staged: write_plan(job, staged, log.warning))
    log.info("%s", describe_size(read_plan(folder).plan))
    return folder
