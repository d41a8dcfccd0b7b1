"""A previewed outline becomes its own request's plan, and a dataset's runs take turns."""

from contextlib import contextmanager

import pytest
from helpers import write_strain

from dante.pipeline.catalogue import catalogue_lock
from dante.pipeline.job import Job
from dante.pipeline.plan import PLAN_FILE, previewed, read_plan, write_plan
from dante.pipeline.request import Request


def job_on(folder):
    write_strain(folder, 0, 16)
    return Job.parse(Request(str(folder), str(folder.parent / "store")))


def test_a_plan_dates_from_when_its_files_were_listed(tmp_path):
    job = job_on(tmp_path / "mine")
    with previewed(job.outline()._replace(listed=1e9)):
        write_plan(job, tmp_path, pytest.fail)
    assert (tmp_path / PLAN_FILE).stat().st_mtime == 1e9


def test_another_requests_outline_is_not_frozen(tmp_path):
    with previewed(job_on(tmp_path / "other").outline()):
        write_plan(job_on(tmp_path / "mine"), tmp_path, pytest.fail)
    assert read_plan(tmp_path).plan.dataset == "mine"


def test_a_run_that_waits_for_another_says_so(tmp_path, monkeypatch):
    job, stages = job_on(tmp_path / "mine"), []
    write_plan(job, tmp_path, pytest.fail)
    other = job.store.lock("dataset-mine")

    @contextmanager
    def stage(name):
        stages.append(name)
        other.release()
        yield

    monkeypatch.setattr("dante.progress.stage", stage)
    with catalogue_lock(job, tmp_path):
        assert not stages
    other.acquire()
    with catalogue_lock(job, tmp_path):
        assert stages == ["Waiting for another run of mine"]
