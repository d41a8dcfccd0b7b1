"""Sort a release's events into families, give those their ids, and sum each one up."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dante.families.cluster import EDGE_RATIO, EventFeatures, group, join, stability
from dante.families.landmarks import NO_FAMILY, Descriptors, Labels, Landmarks
from dante.families.lineage import inherit, numbered_id
from dante.families.novelty import Knowledge
from dante.profile import FamilySettings
from dante.release.read import Release
from dante.release.schema import conform, polars_schema

EXEMPLARS = 6
NEW_BELOW = 0.05
"""The median novelty_p of a new family."""


@dataclass(frozen=True)
class History:
    """Earlier releases hand this down to the present one."""

    knowledge: Knowledge | None = None
    """This is what the reference release knows."""
    families: pl.DataFrame = field(default_factory=polars_schema("families").to_frame)
    """The predecessor's families."""
    family_ids: pl.Series | None = None
    """Each event's family in the predecessor."""
    ids_given: int = 0
    """The highest number in any id so far, so that none is used twice."""


@dataclass(frozen=True)
class FamilyTables:
    events: pl.DataFrame
    families: pl.DataFrame
    changes: pl.DataFrame
    """This lists the families that appeared, vanished or merged."""
    ids_given: int


@dataclass(frozen=True)
class Sorter:
    """Sorts events into families by density. `dante.method.make_sorter` follows a profile."""

    settings: FamilySettings

    def sort(self, events: EventFeatures, known: Landmarks) -> tuple[Labels, dict[int, float]]:
        """Give each event a `known` family, a new one or none, and each family its stability."""
        labels = group(events, known, self.settings)
        return labels, stability(events, known, self.settings, labels)

    def place(self, descriptors: Descriptors, known: Landmarks) -> Labels:
        """Give each event a `known` family or none, and found no family."""
        labels = np.full(len(descriptors), NO_FAMILY)
        join(labels, descriptors, known, EDGE_RATIO)
        return labels

    def further_tables(
        self, events: pl.DataFrame, descriptors: Descriptors, windows: pl.DataFrame
    ) -> dict[str, pl.DataFrame]:
        """Give the release's tables that only some ways of sorting fill, by name."""
        return {"taxonomy": polars_schema("taxonomy").to_frame()}


def find_families(
    events: pl.DataFrame,
    descriptors: Descriptors,
    clear: NDArray[np.bool_],
    live_hours: float,
    history: History,
    sorter: Sorter,
) -> FamilyTables:
    """Sort events into families and sum those up. `clear` events outscore every quiet window."""
    knowledge = history.knowledge or Knowledge.nothing(descriptors.shape[1])
    features = EventFeatures(descriptors, clear, events["frequency"].to_numpy())
    labels, stabilities = sorter.sort(features, knowledge.landmarks)
    ids, merged, ids_given = _identify(labels, knowledge, history)
    events = events.with_columns(
        family_id=_id_column(labels, ids),
        novelty_p=pl.Series(knowledge.novelty_p(descriptors), nan_to_null=True),
    )

    known, handed_down = (_by_id(table) for table in (knowledge.families, history.families))
    rows = []
    for label in sorted(set(labels.tolist()) - {NO_FAMILY}):
        inside, family_id = labels == label, ids[label]
        members = events.filter(inside)
        earlier = known.get(family_id) or handed_down.get(family_id, {})
        if family_id in known:
            status = "noise" if earlier["status"] == "noise" else "known"
        else:
            status = _status(members, clear[inside], earlier.get("status"), history)
        rows.append(
            {
                "family_id": family_id,
                "status": status,
                "first_release": earlier.get("first_release"),
                "rate_per_hour": len(members) / live_hours,
                "stability": stabilities.get(label),
                **_typical(members, descriptors[inside]),
            }
        )
    families = conform(pl.DataFrame(rows, infer_schema_length=None), "families")
    families = families.sort("size", "family_id", descending=[True, False])
    return FamilyTables(events, families, _changes(families, merged, history), ids_given)


def assign(
    events: pl.DataFrame, descriptors: Descriptors, release: Release, sorter: Sorter
) -> pl.DataFrame:
    """Give the events their family, label and novelty in `release`, and found no family."""
    knowledge = Knowledge.of(release)
    labels = sorter.place(descriptors, knowledge.landmarks)
    return events.with_columns(
        family_id=_id_column(labels, dict(enumerate(release.families["family_id"]))),
        label=_id_column(labels, dict(enumerate(release.families["label"]))),
        novelty_p=pl.Series(knowledge.novelty_p(descriptors), nan_to_null=True),
    )


def _identify(
    labels: Labels, knowledge: Knowledge, history: History
) -> tuple[dict[int, str], dict[str, str], int]:
    """Give ids by label, the ids that earlier families merged into, and the highest number."""
    ids, merged = dict(enumerate(knowledge.families["family_id"])), {}
    if history.family_ids is not None:
        inherited = inherit(pl.Series(labels).replace(NO_FAMILY, None), history.family_ids, ids)
        ids, merged = inherited.ids, inherited.merged
    sizes = np.bincount(labels[labels != NO_FAMILY])
    unnamed = [n for n in np.argsort(-sizes, kind="stable").tolist() if sizes[n] and n not in ids]
    ids |= {label: numbered_id(n) for n, label in enumerate(unnamed, start=history.ids_given + 1)}
    return ids, {old: ids[label] for old, label in merged.items()}, history.ids_given + len(unnamed)


def _status(
    members: pl.DataFrame, clear: NDArray[np.bool_], was: str | None, history: History
) -> str:
    """Give the status of a family that the reference does not have."""
    if clear.mean() < 0.5:
        return "noise"
    if history.knowledge is None:
        return "baseline"
    # A reference with too few events to judge by knows no shape.
    strange = np.median(members["novelty_p"].fill_null(0).to_numpy()) < NEW_BELOW
    return "new" if strange or was == "new" else "known"


def _typical(members: pl.DataFrame, descriptors: Descriptors) -> dict[str, Any]:
    mean = descriptors.mean(0, dtype=np.float32)
    cosines = np.einsum("ij,j->i", descriptors, mean / np.linalg.norm(mean), dtype=np.float32)
    return {
        "size": len(members),
        "frequency": members["frequency"].median(),
        "duration": (members["tend"] - members["tstart"]).median(),
        "snr": members["snr"].median(),
        "cohesion": float(cosines.mean()),
        "exemplars": " ".join(members["event_id"][np.argsort(-cosines)[:EXEMPLARS]]),
    }


def _changes(families: pl.DataFrame, merged: dict[str, str], history: History) -> pl.DataFrame:
    """List the changes against the reference or, without one, against the predecessor."""
    if history.knowledge is None and history.family_ids is None:
        return polars_schema("changes").to_frame()
    before = set((history.knowledge or history).families["family_id"])
    now = set(families["family_id"])
    rows = [
        *((family_id, "appeared", None) for family_id in sorted(now - before)),
        *((family_id, "vanished", None) for family_id in sorted(before - now - set(merged))),
        *((family_id, "merged", into) for family_id, into in sorted(merged.items())),
    ]
    columns = dict.fromkeys(("family_id", "change", "merged_into"), pl.String)
    return conform(pl.DataFrame(rows, columns, orient="row"), "changes")


def _id_column(labels: Labels, ids: dict[int, str]) -> pl.Series:
    return pl.Series([ids.get(label) for label in labels.tolist()], dtype=pl.String)


def _by_id(families: pl.DataFrame) -> dict[str, dict[str, Any]]:
    return {family["family_id"]: family for family in families.iter_rows(named=True)}
