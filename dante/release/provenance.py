"""These records say what a release was made from, and what its thresholds mean."""

import platform
from collections.abc import Mapping
from dataclasses import asdict
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import polars as pl

from dante.detect import weights
from dante.detect.calibration import Threshold
from dante.hashing import file_hash, value_hash
from dante.profile import CATALOGUE_VERSION, SCAN_VERSION, Profile
from dante.release.coverage import ANALYSED
from dante.strain.plan import Plan

PACKAGES = (
    "dante-gw",
    "great-expectations",
    "h5py",
    "numpy",
    "polars",
    "prefect",
    "scikit-learn",
    "scipy",
    "torch",
    "transformers",
    "zarr",
)

Thresholds = Mapping[str, Mapping[str, Any]]
"""This maps each detector to its `threshold_record`."""


def provenance_record(
    plan: Plan,
    profile: Profile,
    fingerprint: str,
    devices: list[str],
    flow_run: str,
    planned: datetime,
    reference: dict[str, str] | None,
) -> dict[str, Any]:
    return {
        "dataset": plan.dataset,
        "restricted": plan.restricted,
        "fingerprint": fingerprint,
        "profile": asdict(profile),
        "profile_hash": profile.hash,
        "scan_hash": profile.scan_hash,
        "seeds": {"calibration": profile.calibration.seed, "families": profile.families.seed},
        "weights": {
            "repository": weights.REPOSITORY,
            "revision": weights.REVISION,
            "sha256": weights.SHA256,
        },
        "method_version": SCAN_VERSION,
        "catalogue_version": CATALOGUE_VERSION,
        "code_hash": code_hash(),
        "packages": {"python": platform.python_version(), **{p: version(p) for p in PACKAGES}},
        "devices": devices,
        "reference": reference,
        "flow_run": flow_run,
        "planned": planned.isoformat(timespec="microseconds"),
        "inputs": [asdict(file) for file in plan.files],
    }


def code_hash() -> str:
    """Hash DANTE's source, to tell apart two installations with the same version number."""
    package = Path(__file__).parents[1]
    sources = sorted([*package.glob("*.py"), *package.glob("*/*.py")])
    return value_hash({path.relative_to(package).as_posix(): file_hash(path) for path in sources})


def threshold_record(threshold: Threshold, windows: pl.DataFrame) -> dict[str, Any]:
    """Record a threshold, with what it means for one detector's `windows`."""
    analysed = windows.filter(ANALYSED)
    return {
        **asdict(threshold),
        "nominal": threshold.nominal,
        "analysed_windows": len(analysed),
        "all_time_rate": (analysed["score"] > analysed["threshold"]).mean(),
        "expected_noise_events": threshold.false_alarm_rate * len(analysed),
    }


def at_floor(events: pl.DataFrame, thresholds: Thresholds) -> pl.Series:
    """Mark the events that score above every quiet window of their detector's calibration."""
    sizes = {ifo: stated["background_windows"] for ifo, stated in thresholds.items()}
    size = pl.col("ifo").replace_strict(sizes, return_dtype=pl.Int64)
    return events.select(pl.col("p_value") * (size + 1) < 1.5).to_series()
