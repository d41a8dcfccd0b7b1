"""Freezing a run's plan, so that a retry does the same work."""

from dataclasses import dataclass
from pathlib import Path

from prefect import get_run_logger, task
from pydantic import TypeAdapter

from dante.hashing import file_hash
from dante.paper.examples import choose_examples
from dante.paper.labelled import Example
from dante.pipeline.job import Job, describe_size
from dante.pipeline.labelled import labelled_key
from dante.release.reference import choose_reference
from dante.store.calibrations import choose_calibration
from dante.store.store import Store
from dante.strain.plan import Plan, make_plan
from dante.tasks.retries import PERSISTENT

PLAN_FILE = "plan.json"


@dataclass(frozen=True)
class FrozenPlan:
    plan: Plan
    calibrations: dict[str, str]
    """For each detector, the key of its calibration in the store."""
    reference: Path | None
    profile_hash: str
    examples: list[Example]
    """The labelled times that make the labelled index."""


_JSON = TypeAdapter(FrozenPlan)


@task(name="Plan", **PERSISTENT)
def freeze_plan(job: Job, run_id: str) -> Path:
    def write(folder: Path) -> None:
        job.check_side_inputs()
        plan = make_plan(job.source, job.selection, job.profile.scan)
        warn = get_run_logger().warning
        reference = choose_reference(job.store, plan, job.profile, job.reference, warn)
        examples = _examples(job, plan)
        labelled, anew = (
            labelled_key(examples, plan, reference, job.profile),
            job.request.recalibrate,
        )
        keys = {
            ifo: choose_calibration(job.store, plan, ifo, job.profile, anew, labelled)
            for ifo in plan.detectors
        }
        frozen = FrozenPlan(plan, keys, reference, job.profile.hash, examples)
        (folder / PLAN_FILE).write_bytes(_JSON.dump_json(frozen))
        get_run_logger().info("%s", describe_size(plan))

    folder = job.store.plan(run_id)
    job.store.ensure(folder, write)
    return folder


def _examples(job: Job, plan: Plan) -> list[Example]:
    if not (job.labels and job.profile.calibration.class_windows):
        return []
    examples = choose_examples(job.labels, plan, job.profile)
    if not examples:
        get_run_logger().warning("%s: no sure label lies in this source's time", job.labels)
    return examples


def read_plan(folder: Path) -> FrozenPlan:
    return _JSON.validate_json((folder / PLAN_FILE).read_bytes())


def close_plan(store: Store, folder: Path) -> None:
    """Record that the plan is published. That also closes an equal plan of a run that died."""
    _mark(store, folder).mkdir(parents=True, exist_ok=True)


def is_closed(store: Store, folder: Path) -> bool:
    return _mark(store, folder).exists()


def _mark(store: Store, folder: Path) -> Path:
    return store.closed_plans / file_hash(folder / PLAN_FILE)
