"""A run freezes its plan in the store, so that a retry does the same work."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter

from dante.errors import DanteError
from dante.hashing import file_hash
from dante.paper.examples import choose_examples
from dante.paper.labelled import Example
from dante.pipeline.job import Job, Outline
from dante.pipeline.labelled import labelled_key
from dante.release.checksums import problems
from dante.store.calibrations import choose_calibration
from dante.store.store import Store
from dante.strain.plan import Plan

PLAN_FILE = "plan.json"


@dataclass(frozen=True)
class FrozenPlan:
    plan: Plan
    calibrations: dict[str, str]
    """This maps each detector to the key of its calibration in the store."""
    reference: Path | None
    profile_hash: str
    examples: list[Example]
    """These labelled times make the labelled index."""


_JSON = TypeAdapter(FrozenPlan)
_previewed: ContextVar[Outline | None] = ContextVar("previewed", default=None)


@contextmanager
def previewed(outline: Outline) -> Iterator[None]:
    """Have a flow inside this block freeze `outline` and not plan again, if it has its request.

    The outline cannot be an argument, because a flow's parameters are its form in Prefect's UI.
    """
    token = _previewed.set(outline)
    try:
        yield
    finally:
        _previewed.reset(token)


def write_plan(job: Job, folder: Path, warn: Callable[[str], object]) -> None:
    outline = _previewed.get()
    if not outline or outline.request != job.request:
        outline = job.outline()
    _, listed, plan, reference, warnings = outline
    for warning in warnings:
        warn(warning)
    examples = []
    if job.labels and job.profile.calibration.class_windows:
        examples = choose_examples(job.labels, plan, job.profile)
        if not examples:
            warn(f"{job.labels}: no sure label lies in this source's time")
    labelled = labelled_key(examples, plan, reference, job.profile)
    keys = {
        ifo: choose_calibration(
            job.store, plan, ifo, job.profile, job.request.recalibrate, labelled
        )
        for ifo in plan.detectors
    }
    frozen = FrozenPlan(plan, keys, reference, job.profile.hash, examples)
    (folder / PLAN_FILE).write_bytes(_JSON.dump_json(frozen))
    # This becomes the release's `planned`. Inside the file, it would make equal plans differ.
    os.utime(folder / PLAN_FILE, (listed, listed))


def read_plan(folder: Path) -> FrozenPlan:
    return _JSON.validate_json((folder / PLAN_FILE).read_bytes())


def plan_of(job: Job, folder: Path) -> FrozenPlan:
    """Read the plan on a worker, and refuse one that is missing or has another profile."""
    if problems(folder):
        raise DanteError(f"{folder}: the plan is not there; do all workers share the store?")
    frozen = read_plan(folder)
    if frozen.profile_hash != job.profile.hash:
        raise DanteError(
            f"{job.request.profile}: this profile, or DANTE's version, is not the one that the "
            "run was planned with; start a new run"
        )
    return frozen


def closing_mark(store: Store, folder: Path) -> Path:
    """Give the folder that exists once this plan, or an equal one of another run, is published."""
    return store.closed_plans / file_hash(folder / PLAN_FILE)
