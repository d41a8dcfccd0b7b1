"""Sorting events into families, and summing each family up."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dante.families.cluster import NO_FAMILY, cluster, stability
from dante.profile import FamilySettings
from dante.release.read import Release
from dante.release.schema import conform

EXEMPLARS = 6


def find_families(
    events: pl.DataFrame, descriptors: NDArray[Any], live_hours: float, settings: FamilySettings
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The events with their `family_id`, and the families, largest first."""
    labels = cluster(descriptors, settings)
    stabilities = stability(descriptors, labels, settings)
    sizes = np.bincount(labels[labels != NO_FAMILY])
    ids, rows = {}, []
    for rank, label in enumerate(np.argsort(-sizes, kind="stable").tolist(), start=1):
        ids[label] = f"F{rank:03d}"
        members = events.filter(labels == label)
        cosines = _cosines_to_mean(descriptors[labels == label])
        rows.append(
            {
                "family_id": ids[label],
                "status": "baseline",
                "size": len(members),
                "rate_per_hour": len(members) / live_hours,
                "frequency": members["frequency"].median(),
                "duration": (members["tend"] - members["tstart"]).median(),
                "snr": members["snr"].median(),
                "cohesion": float(cosines.mean()),
                "stability": stabilities[label],
                "exemplars": " ".join(members["event_id"][np.argsort(-cosines)[:EXEMPLARS]]),
            }
        )
    family_ids = pl.Series([ids.get(label) for label in labels.tolist()], dtype=pl.String)
    return events.with_columns(family_id=family_ids), conform(pl.DataFrame(rows), "families")


def assign(events: pl.DataFrame, descriptors: NDArray[Any], release: Release) -> pl.DataFrame:
    """Put each event into the release's nearest family, if it is as close as the members are."""
    known = np.asarray(release.array("descriptors")[:])
    family_ids = np.full(len(events), None)
    best = np.zeros(len(events))
    for family in release.families["family_id"]:
        members = known[(release.events["family_id"] == family).fill_null(False).to_numpy()]
        cosines = descriptors.astype(np.float32) @ _mean_direction(members)
        joins = (cosines >= _cosines_to_mean(members).min()) & (cosines > best)
        family_ids[joins], best[joins] = family, cosines[joins]
    return events.with_columns(family_id=pl.Series(family_ids.tolist(), dtype=pl.String))


def _mean_direction(descriptors: NDArray[Any]) -> NDArray[np.float32]:
    mean = descriptors.mean(0, dtype=np.float32)
    return np.asarray(mean / np.linalg.norm(mean))


def _cosines_to_mean(descriptors: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(descriptors.astype(np.float32) @ _mean_direction(descriptors))
