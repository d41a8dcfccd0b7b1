"""From finished shards to a published release."""

from pathlib import Path

import numpy as np
import polars as pl
from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from dante.detect.calibration import Calibration
from dante.expectations.release import check_catalogue
from dante.families.catalogue import find_families
from dante.hashing import value_hash
from dante.release.arrays import write_array
from dante.release.coverage import require_enough_good_time, seconds
from dante.release.provenance import provenance_record, threshold_record
from dante.release.publish import publish, write_record
from dante.release.read import INDEXES, THRESHOLDS, Release
from dante.release.reference import reference_record
from dante.release.schema import FORMAT_VERSION, TABLES, polars_schema
from dante.release.shards import EVENT_ARRAYS, FinishedShards
from dante.report.site import write_report
from dante.tasks.job import Job
from dante.tasks.plan import read_plan
from dante.tasks.scan import shard_folders


@task(name="Find families", cache_policy=NO_CACHE)
def build_catalogue(job: Job, plan_folder: Path) -> Path:
    """A folder with all of a release that does not depend on its version, named by fingerprint."""
    frozen = read_plan(plan_folder)
    plan, folders = frozen.plan, shard_folders(job, frozen)

    def write(folder: Path) -> None:
        shards = FinishedShards(plan, folders)
        require_enough_good_time(shards.windows, plan.files)
        descriptors = np.concatenate(list(shards.rows("descriptors")))
        live_hours = seconds(shards.windows) / 3600
        events, families = find_families(
            shards.events, descriptors, live_hours, job.profile.families
        )

        tables = {
            "windows": shards.windows,
            "shards": shards.table,
            "events": events,
            "families": families,
        }
        for name in TABLES:
            tables.get(name, polars_schema(name).to_frame()).write_parquet(
                folder / f"{name}.parquet"
            )
        for name in (*EVENT_ARRAYS, "spectra"):
            write_array(folder, name, shards.rows(name))
        thresholds = {}
        for ifo, key in frozen.calibrations.items():
            calibration = Calibration.load(job.store.calibration(key))
            calibration.save_arrays(folder / INDEXES / ifo)
            own = shards.windows.filter(pl.col("ifo") == ifo)
            thresholds[ifo] = threshold_record(calibration.threshold, own)
        write_record(thresholds, folder / THRESHOLDS)

    inputs = [(file.name, file.checksum) for file in plan.files]
    keys = [folder.name for folder in folders]
    fingerprint = value_hash(
        FORMAT_VERSION, job.profile.hash, plan.dataset, plan.skips, inputs, keys
    )
    folder = job.store.catalogue(fingerprint)
    job.store.ensure(folder, write)
    return folder


@task(name="Check the catalogue", cache_policy=NO_CACHE)
def check(catalogue: Path) -> list[str]:
    return check_catalogue(Release(catalogue))


@task(name="Publish", cache_policy=NO_CACHE)
def publish_release(job: Job, plan_folder: Path, catalogue: Path) -> Path:
    frozen = read_plan(plan_folder)
    reference = reference_record(job.store, frozen.reference) if frozen.reference else None
    devices = Release(catalogue).table("shards")["device"].unique().sort().to_list()
    provenance = provenance_record(
        frozen.plan, job.profile, catalogue.name, devices, plan_folder.name, reference
    )
    folder = publish(job.store, catalogue, provenance, write_report)
    get_run_logger().info("The release is %s", folder)
    return folder
