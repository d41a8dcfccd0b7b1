"""Calibrate and scan a plan's shards, in this process or in groups on the GPU pool."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Thread
from typing import Any

import joblib
from prefect import flow, get_run_logger
from prefect.futures import PrefectFuture, as_completed
from prefect.task_runners import ThreadPoolTaskRunner
from prefect.utilities.annotations import quote

from dante.errors import DanteError, DiskFull
from dante.pipeline.job import Job
from dante.pipeline.plan import plan_of
from dante.pipeline.request import Request
from dante.pipeline.scan import unfinished_shards
from dante.release.checksums import problems
from dante.sources.folder import LocalSource
from dante.strain.files import StrainFile
from dante.strain.ingest import MOST_READERS
from dante.strain.plan import Shard
from dante.tasks.artifacts import shown_progress
from dante.tasks.launch import on_gpu_pool
from dante.tasks.steps import calibrate_detector, scan_shard

MOST_FAILURES = 20
"""This many failures in a row mean that the source is down, and the rest would fail slowly too."""
FEWEST_THREADS = 2
"""One thread reads the next shard while the other computes."""
JOBS_IN_QUEUE = 32
"""One release queues at most this many jobs. The pool's own limit says how many of them run."""

Work = dict[PrefectFuture[Any], list[Shard]]
"""This maps each submitted task to the shards that it is to finish."""


@flow(name="dante-embed")
def embed(request: Request, plan: str, shards: list[str]) -> None:
    """Calibrate, and scan one group of shards. A release dispatches this; retry the release.

    Args:
        request: The parameters of the release.
        plan: The id of the release's flow run, under which its plan is stored.
        shards: Labels of the shards to scan. Empty to calibrate only.
    """
    job = Job.parse(request)
    job.require_device()
    with job.store.working():
        scan_here(job, job.store.plans / plan, shards)


def scan_here(job: Job, plan_folder: Path, labels: list[str] | None = None) -> None:
    """Calibrate, and scan the plan's shards, or only those with `labels`, into the store."""
    frozen = plan_of(job, plan_folder)
    calibrations = {ifo: calibrate_detector(job, plan_folder, ifo) for ifo in frozen.calibrations}
    shards = unfinished_shards(job, frozen, labels)
    files = (file for shard in shards for file in _files_read_by(shard, job))
    with _left_behind_on_interrupt() as stack:
        stack.enter_context(job.source.prefetch(files))
        threads = stack.enter_context(ThreadPoolTaskRunner[Any](_threads(job, shards)))
        # Quoted, or Prefect searches every setting and veto for futures, several times a shard.
        shared = {"job": quote(job), "reference": frozen.reference}
        scans: Work = {
            threads.submit(
                scan_shard,
                {**shared, "shard": quote(shard), "calibration": calibrations[shard.ifo]},
            ): [shard]
            for shard in shards
        }
        _finish(scans)


def scan_on_gpu_pool(job: Job, plan_folder: Path) -> None:
    """Have the pool's workers calibrate, and scan the plan's shards into the store."""
    frozen = plan_of(job, plan_folder)
    if any(problems(job.store.calibration(key)) for key in frozen.calibrations.values()):
        on_gpu_pool(job, plan_folder, [], f"Calibrate {', '.join(frozen.calibrations)}")
    shards, size = unfinished_shards(job, frozen), job.request.shards_per_job
    with ThreadPoolTaskRunner[Any](JOBS_IN_QUEUE) as threads:
        jobs: Work = {}
        for group in (shards[first : first + size] for first in range(0, len(shards), size)):
            labels, title = [s.label for s in group], f"Scan {len(group)} from {group[0].label}"
            parameters = {"job": job, "plan_folder": plan_folder, "shards": labels, "title": title}
            jobs[threads.submit(on_gpu_pool, parameters)] = group
        _finish(jobs)


def _finish(work: Work) -> None:
    """Wait for all of `work`: a bad file stops nothing else, and then each culprit is named."""
    get_run_logger().info("Shards to scan: %d", sum(map(len, work.values())))
    seconds = {future: sum(s.science_seconds for s in shards) for future, shards in work.items()}
    with shown_progress("Scanning", sum(seconds.values())) as advance:
        causes: list[str] = []
        failures_in_a_row = 0
        for future in as_completed(list(work)):
            try:
                future.result()
            except DiskFull:
                raise
            except (DanteError, OSError) as error:
                causes += str(error).splitlines()
                failures_in_a_row += 1
                if failures_in_a_row == MOST_FAILURES:
                    break
            else:
                advance(seconds[future])
                failures_in_a_row = 0
        if causes:
            raise DanteError("\n".join(sorted(set(causes))[:MOST_FAILURES]))


@contextmanager
def _left_behind_on_interrupt() -> Iterator[ExitStack]:
    """Let Ctrl-C leave without waiting for a download or a shard: the store outlasts a kill."""
    with ExitStack() as stack:
        try:
            yield stack
        except KeyboardInterrupt:
            Thread(target=stack.pop_all().close).start()
            raise


def _threads(job: Job, shards: Sequence[Shard]) -> int:
    """Choose how many threads scan, each of which holds a shard in memory.

    Only a GPU that waits for no download keeps more than two busy.
    """
    if shards and isinstance(job.source, LocalSource) and job.encoder().device.type == "cuda":
        return max(min(joblib.cpu_count() - 1, MOST_READERS), FEWEST_THREADS)
    return FEWEST_THREADS


def _files_read_by(shard: Shard, job: Job) -> list[StrainFile]:
    context = shard.span.padded(job.profile.scan.reach)
    return [file for file in shard.files if any(map(context.overlaps, file.science))]
