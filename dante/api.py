"""Scan one's own files, without Prefect."""

import logging
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from dante import progress
from dante.annotate.mergers import known_gw, listed_until, read_mergers
from dante.detect.calibration import Calibration
from dante.detect.encoder import Encoder, choose_device
from dante.errors import DanteError
from dante.events.event import join_parts
from dante.families.find import assign
from dante.method import gaussian_reference, make_scanner, make_sorter
from dante.profile import DEFAULT, Profile
from dante.release.coverage import require_enough_good_time
from dante.release.read import Release, open_release
from dante.release.tables import event_table, line_table, window_table
from dante.report.findings import beyond_mergers
from dante.sources.folder import LocalSource
from dante.sources.mergers import distinct, shipped_mergers
from dante.store.shards import all_windows
from dante.strain.files import Selection
from dante.strain.ingest import read_ahead
from dante.strain.lines import Line
from dante.strain.plan import make_plan

PathLike = str | os.PathLike[str]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scan:
    """This is the result of a scan. Its tables have the columns of a release's."""

    events: pl.DataFrame
    windows: pl.DataFrame
    calibrations: dict[str, Calibration]
    """This maps each detector to the calibration that scored it."""
    lines: pl.DataFrame
    mergers_listed_until: float
    """No table gave mergers after this GPS time, so `known_gw` is empty from then on."""


def scan(
    *paths: PathLike,
    release: Release | PathLike | None = None,
    profile: Profile | None = None,
    mergers: PathLike | None = None,
    device: str = "auto",
    weights: PathLike | None = None,
) -> Scan:
    """Find the events in strain files, and in the strain files below folders.

    With `release`, its profile, indexes and thresholds are used and events are assigned to its
    families; without, the Gaussian reference is. `mergers` is a table that adds to the shipped one.
    Input that cannot be used raises DanteError.
    """
    if not paths:
        raise DanteError("name at least one strain file or folder")
    if release is not None and not isinstance(release, Release):
        release = open_release(release)
    profile = profile or (release.profile if release else DEFAULT)
    if release:
        if profile.scan_hash != release.provenance["scan_hash"]:
            raise DanteError(f"{release.path}: made with another profile or version of the method")
        release.array("descriptors")  # a download of the tables alone is refused before the scan
    own_mergers = read_mergers(mergers) if mergers else []
    source = LocalSource(*map(Path, paths), hashed=False)
    plan = make_plan(source, Selection(), profile.scan)
    calibrations = {ifo: release.calibration(ifo) for ifo in plan.detectors} if release else {}
    for ifo, calibration in calibrations.items():
        calibration.require_fit(profile, ifo, plan.top_rate(ifo))

    encoder = Encoder(choose_device(device), Path(weights) if weights else None)
    if not release:
        calibrations = dict.fromkeys(plan.detectors, gaussian_reference(profile, lambda: encoder))
    scanners = {
        ifo: make_scanner(ifo, profile, encoder, made) for ifo, made in calibrations.items()
    }
    readers = 1 if encoder.device.type == "cpu" else None  # one keeps a CPU busy
    scanned, parts, descriptors = [], [], []
    lines: dict[str, list[Line]] = {ifo: [] for ifo in plan.detectors}
    with progress.stage("Scanning", sum(shard.science_seconds for shard in plan.shards)) as advance:
        for shard, strain in read_ahead(source, plan, profile.scan, readers):
            findings = scanners[shard.ifo].scan(strain, described=bool(release), on_scanned=advance)
            scanned.append(window_table(shard.ifo, findings.windows))
            parts += findings.events
            lines[shard.ifo] += findings.lines
            if release:
                descriptors.append(findings.descriptions["descriptors"])

    windows = all_windows(plan, scanned)
    require_enough_good_time(windows, plan.files)
    joined = join_parts(parts)
    events = event_table([event for _, event in joined])
    events = events.with_columns(known_gw(events, distinct([*own_mergers, *shipped_mergers()])))
    until = listed_until(own_mergers)
    if warning := beyond_mergers(windows, until):
        logger.warning(warning)
    if release:
        loudest = np.concatenate(descriptors)[[row for row, _ in joined]]
        events = assign(events, loudest, release, make_sorter(release.profile.families))
    return Scan(events, windows, calibrations, line_table(lines), until)
