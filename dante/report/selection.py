"""Choose the events that the report pictures. Their number does not grow with the release."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from dante.release.arrays import blocks, take
from dante.release.read import Release

STRANGEST = 500
SIGNALS = 48
SHEET_SAMPLE = 12
"""A family's page shows this many members besides exemplars, or fewer to keep to ALL_SAMPLES."""
ALL_SAMPLES = 600


@dataclass(frozen=True)
class PicturedEvents:
    """The pictured events are given by their rows in the events table."""

    strangest: list[int]
    signals: list[int]
    """Catalogued mergers come first, and then the loudest coincident events."""
    exemplars: dict[str, list[int]]
    samples: dict[str, list[int]]
    """Each family's sample of other members runs from the faintest to the loudest."""

    @property
    def rows(self) -> list[int]:
        sheets = (*self.exemplars.values(), *self.samples.values())
        return sorted({*self.strangest, *self.signals}.union(*sheets))


def select(release: Release) -> PicturedEvents:
    events = release.events.with_row_index("row")
    named = {
        family: ids.split()
        for family, ids in release.families.select("family_id", "exemplars").iter_rows()
    }
    is_exemplar = pl.col("event_id").is_in([name for names in named.values() for name in names])
    rows = dict(events.filter(is_exemplar).select("event_id", "row").iter_rows())
    exemplars = {family: [rows[name] for name in names] for family, names in named.items()}

    quota = min(SHEET_SAMPLE, ALL_SAMPLES // max(len(named), 1))
    others = events.filter(~is_exemplar).select("family_id", "snr", "row").drop_nulls().sort("snr")
    samples: dict[str, list[int]] = {family: [] for family in named}
    for (family,), members in others.group_by("family_id"):
        ranks = np.linspace(0, len(members) - 1, min(quota, len(members))).round().astype(int)
        samples[family] = members["row"].gather(ranks).to_list()

    merger = pl.col("known_gw").is_not_null()
    signals = events.filter(merger | (pl.col("coincidence") == "coincident"))
    signals = signals.sort(merger, "snr", descending=True).head(SIGNALS)
    return PicturedEvents(
        _strangest(release, exemplars), signals["row"].to_list(), exemplars, samples
    )


def ranking(release: Release) -> str:
    """Name what ranks the strangest events: `novelty`, `distance` from all families, or `snr`."""
    if release.events["novelty_p"].count():
        return "novelty"
    return "distance" if len(release.families) else "snr"


def _strangest(release: Release, exemplars: dict[str, list[int]]) -> list[int]:
    familiarity = release.events["novelty_p"]
    if ranking(release) == "distance":
        descriptors = release.array("descriptors")
        centres = np.stack(
            [take(descriptors, rows).mean(0, dtype=np.float32) for rows in exemplars.values()]
        )
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
        cosines = [(block @ centres.T).max(1) for block in blocks(descriptors)]
        familiarity = pl.Series(np.concatenate(cosines))
    events = release.events.select("snr", familiarity=familiarity).with_row_index("row")
    ranked = events.sort("familiarity", -pl.col("snr"), "row", nulls_last=True)
    return ranked["row"].head(STRANGEST).to_list()
