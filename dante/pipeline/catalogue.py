"""Make a catalogue of the finished shards, and publish it as a release."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
from filelock import Timeout

from dante import progress
from dante.annotate.mergers import listed_until
from dante.families.novelty import novelty_floor
from dante.hashing import file_hash, value_hash
from dante.paper.labelled import load_calibration
from dante.pipeline.interpret import ExternalInputs, interpret
from dante.pipeline.job import Job
from dante.pipeline.plan import PLAN_FILE, FrozenPlan, read_plan
from dante.pipeline.scan import shard_folders
from dante.release.checksums import problems
from dante.release.coverage import require_enough_good_time
from dante.release.exports import write_exports
from dante.release.listing import latest, versions
from dante.release.provenance import provenance_record, threshold_record
from dante.release.publish import write_record
from dante.release.read import INDEXES, LINEAGE, THRESHOLDS, Release
from dante.release.reference import reference_record
from dante.release.schema import FORMAT_VERSION
from dante.report.site import write_report
from dante.sources.gwosc import GwoscSource
from dante.sources.mergers import Merger, distinct, fetch_mergers, shipped_mergers
from dante.store.releases import publish
from dante.store.shards import FinishedShards
from dante.strain.plan import Plan

MERGERS_AROUND = 60.0
"""Mergers within this many seconds of the strain count, as their inspiral or margin is in it."""


@contextmanager
def catalogue_lock(job: Job, plan_folder: Path) -> Iterator[None]:
    """Make the runs of one dataset take turns, since publishing uses up the catalogue."""
    dataset = read_plan(plan_folder).plan.dataset
    lock = job.store.lock(f"dataset-{dataset}")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        with progress.stage(f"Waiting for another run of {dataset}"):
            held = lock.acquire()
    with held:
        yield


def ensure_catalogue(job: Job, plan_folder: Path) -> Path:
    """Build all of a release that does not depend on its version, and give its folder.

    If nothing has changed since the latest release, give that release's folder.
    """
    frozen = read_plan(plan_folder)
    plan, folders = frozen.plan, shard_folders(job, frozen, frozen.plan.shards)
    previous = _latest_intact(job.store.releases / plan.dataset)
    labels, names = job.read_annotations()
    inputs = ExternalInputs(
        reference=Release(frozen.reference) if frozen.reference else None,
        predecessor=Release(previous) if previous else None,
        mergers=_mergers(job, plan),
        labels=labels,
        names=names,
    )
    reference = inputs.reference.provenance["fingerprint"] if inputs.reference else None
    fingerprint = value_hash(
        (FORMAT_VERSION, job.profile.hash, plan.dataset, plan.skips, reference, inputs.mergers),
        [(file.name, file.checksum) for file in plan.files],
        [folder.name for folder in folders],
        [file_hash(path) if path else None for path in (job.labels, job.names)],
        _mergers_until(job, plan),
    )
    is_same = previous and Release(previous).provenance["fingerprint"] == fingerprint
    if previous and is_same and previous == latest(previous.parent):
        return previous

    def write(folder: Path) -> None:
        shards = FinishedShards(plan, folders)
        require_enough_good_time(shards.windows, plan.files)
        shards.write(folder)
        _write_calibrations(folder, job, frozen, shards.windows)
        tables, ids_given = interpret(Release(folder), inputs, job.profile)
        for name, table in tables.items():
            table.write_parquet(folder / f"{name}.parquet")
        write_exports(folder, tables["events"], tables["families"], shards.windows, inputs.mergers)
        write_record({"fingerprint": fingerprint, "ids_given": ids_given}, folder / LINEAGE)

    folder = job.store.catalogues / (f"{fingerprint}-{previous.name}" if previous else fingerprint)
    job.store.ensure(folder, write)
    return folder


def _latest_intact(dataset: Path) -> Path | None:
    newest_first = (dataset / version for version in reversed(versions(dataset)))
    return next((folder for folder in newest_first if not problems(folder)), None)


def _mergers(job: Job, plan: Plan) -> list[Merger]:
    """List the mergers in and around the plan's time. A run on a folder needs no network."""
    span = plan.span.padded(MERGERS_AROUND)
    public = fetch_mergers(span) if isinstance(job.source, GwoscSource) else shipped_mergers()
    mergers = distinct([*job.own_mergers(), *public])
    return [merger for merger in mergers if span.start <= merger.time <= span.end]


def _mergers_until(job: Job, plan: Plan) -> float | None:
    """Give the GPS time at which the tables of mergers end, if the plan's strain goes on."""
    until = listed_until(job.own_mergers())
    return None if isinstance(job.source, GwoscSource) or plan.span.end <= until else until


def _write_calibrations(folder: Path, job: Job, frozen: FrozenPlan, windows: pl.DataFrame) -> None:
    thresholds = {}
    for ifo, key in frozen.calibrations.items():
        calibration = load_calibration(job.store.calibration(key))
        calibration.save_arrays(folder / INDEXES / ifo)
        thresholds[ifo] = threshold_record(calibration.threshold, windows.filter(ifo=ifo))
    write_record(thresholds, folder / THRESHOLDS)


def publish_catalogue(job: Job, plan_folder: Path, catalogue: Path) -> Path:
    frozen = read_plan(plan_folder)
    reference = reference_record(job.store.releases, frozen.reference) if frozen.reference else None
    devices = Release(catalogue).table("shards")["device"].unique().sort().to_list()
    fingerprint = Release(catalogue).record(LINEAGE)["fingerprint"]
    planned = datetime.fromtimestamp((plan_folder / PLAN_FILE).stat().st_mtime, UTC)
    provenance = provenance_record(
        frozen.plan, job.profile, fingerprint, devices, plan_folder.name, planned, reference
    ) | {
        "mergers_listed_until": _mergers_until(job, frozen.plan),
        "novelty_p_floor": novelty_floor(Release(frozen.reference)) if frozen.reference else None,
    }
    return publish(job.store, catalogue, provenance, write_report)
