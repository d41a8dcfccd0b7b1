"""The task that makes one detector's index and threshold."""

from pathlib import Path

from prefect import get_run_logger, task

from dante.detect.calibration import Calibration
from dante.pipeline.calibrate import ensure_calibration
from dante.pipeline.job import Job
from dante.pipeline.plan import read_plan
from dante.tasks.retries import PERSISTENT


@task(name="Calibrate", task_run_name="Calibrate {ifo}", **PERSISTENT)
def calibrate_detector(job: Job, plan_folder: Path, ifo: str) -> Path:
    folder = ensure_calibration(job, read_plan(plan_folder), ifo)
    made = Calibration.load(folder).threshold
    get_run_logger().info("%s: %s background, threshold %.2f", ifo, made.background, made.threshold)
    return folder
