"""Freezing a run's plan, so that a retry does the same work."""

from dataclasses import dataclass
from pathlib import Path

from prefect import task
from prefect.cache_policies import NO_CACHE
from pydantic import TypeAdapter

from dante.release.calibrations import choose_calibration
from dante.release.reference import choose_reference
from dante.strain.plan import Plan, make_plan
from dante.tasks.job import Job

PLAN_FILE = "plan.json"


@dataclass(frozen=True)
class FrozenPlan:
    plan: Plan
    calibrations: dict[str, str]
    """For each detector, the key of its calibration in the store."""
    reference: Path | None


_JSON = TypeAdapter(FrozenPlan)


@task(name="Plan", cache_policy=NO_CACHE)
def freeze_plan(job: Job, run_id: str) -> Path:
    def write(folder: Path) -> None:
        plan = make_plan(job.source, job.selection, job.profile.scan)
        keys = {
            ifo: choose_calibration(job.store, plan, ifo, job.profile, job.recalibrate)
            for ifo in plan.detectors
        }
        reference = choose_reference(job.store, plan, job.profile, job.reference)
        (folder / PLAN_FILE).write_bytes(_JSON.dump_json(FrozenPlan(plan, keys, reference)))

    folder = job.store.plan(run_id)
    job.store.ensure(folder, write)
    return folder


def read_plan(folder: Path) -> FrozenPlan:
    return _JSON.validate_json((folder / PLAN_FILE).read_bytes())
