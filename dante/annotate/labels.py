"""Gravity Spy's labels and scientists' names, for events and families."""

import logging
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from dante.annotate.matching import best_peaks, match_events, peaks_inside
from dante.errors import DanteError
from dante.release.read import Release
from dante.release.schema import conform
from dante.spreadsheets import cell_number, cell_time, read_sheet
from dante.strain.formats import DETECTORS

LABEL_COLUMNS = {
    "ifo": ("ifo", "detector"),
    "time": ("event_time", "GPStime", "GPS", "time", "UTC"),
    "label": ("ml_label", "label"),
}
SURE = {("ml_confidence", "confidence"): 0.95, ("snr",): 7.5}
"""A sure label has at least these values in the columns so headed, if the table has them."""
NAME_COLUMNS = {"family_id": ("family_id", "family"), "name": ("name",)}
LABELS = pl.Schema({"ifo": pl.String, "time": pl.Float64, "label": pl.String})

FEWEST_TO_RELABEL = 3
"""Fewer labelled members may be chance matches, so they do not overrule an inherited label."""

logger = logging.getLogger(__name__)


def read_labels(path: str | os.PathLike[str], *, only_sure: bool = False) -> pl.DataFrame:
    """Read a Gravity Spy table as `ifo`, `time` (GPS) and `label`, without its unlabelled rows.

    Labels that differ only in letter case all take the commonest spelling.
    """
    rows, limits = [], SURE if only_sure else {}
    for place, (ifo, time, label, *cells) in read_sheet(Path(path), LABEL_COLUMNS, limits):
        if ifo.upper() not in DETECTORS:
            raise DanteError(f"{place}: {ifo!r} is none of the detectors {', '.join(DETECTORS)}")
        gps = cell_time(time, place)
        pairs = zip(cells, limits.values(), strict=True)
        if label and all(not cell or cell_number(cell, place) >= least for cell, least in pairs):
            rows.append((ifo.upper(), gps, label))
    if not rows:
        logger.warning("%s holds no label", path)
    spellings = Counter(label for *_, label in rows).most_common()
    usual = {label.casefold(): label for label, _ in reversed(spellings)}
    rows = [(ifo, gps, usual[label.casefold()]) for ifo, gps, label in rows]
    return pl.DataFrame(rows, LABELS, orient="row").sort(LABELS.names())


def read_names(path: str | os.PathLike[str]) -> dict[str, str]:
    """Read names by family id from the columns `family_id` and `name`, skipping unnamed rows."""
    names: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for place, (family_id, name) in read_sheet(Path(path), NAME_COLUMNS):
        if not name:
            continue
        if not family_id:
            raise DanteError(f"{place}: the name {name!r} has no family_id")
        family_id = spellings.setdefault(family_id.casefold(), family_id)
        if names.setdefault(family_id, name) != name:
            raise DanteError(f"{place}: {family_id} is already named {names[family_id]!r}")
    return names


def apply_labels(
    events: pl.DataFrame,
    families: pl.DataFrame,
    labels: pl.DataFrame | None,
    names: Mapping[str, str] | None,
    reference: Release | None,
    predecessor: Release | None,
    renumbered: Mapping[str, str] | None = None,
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Add `label` to the events, and `label`, `label_purity` and `name` to the families.

    What `labels` and `names` leave open comes from the predecessor, and then from the reference.
    `renumbered` gives the present ids of those of the predecessor's families that had to change.
    """
    matched = [] if labels is None else [_matched(events, labels)]
    if predecessor:
        matched.append(match_events(events, predecessor.events)["label"])
    events = events.with_columns(label=pl.coalesce(*matched, pl.lit(None, pl.String)))

    earlier = [conform(old.families, "families") for old in (predecessor, reference) if old]
    if renumbered:
        earlier[0] = earlier[0].with_columns(pl.col("family_id").replace(renumbered))
    votes = _votes(events)
    firm = pl.col("labelled") >= FEWEST_TO_RELABEL
    given = _given_names(families, names or {})
    return events, families.with_columns(
        *_first_known(families, [votes.filter(firm), *earlier, votes], "label", "label_purity"),
        *_first_known(families, [given, *earlier], "name"),
    )


def _matched(events: pl.DataFrame, labels: pl.DataFrame) -> pl.Series:
    """Give each label to the event around it that peaks nearest, and each event its nearest."""
    rows = best_peaks(peaks_inside(events, labels), pl.col("apart"), len(events))
    return labels["label"].gather(rows)


def _votes(events: pl.DataFrame) -> pl.DataFrame:
    """Give each family's commonest label, its share, and the number of labelled members."""
    return (
        events.drop_nulls(["family_id", "label"])
        .group_by("family_id", "label")
        .len()
        .with_columns(labelled=pl.col("len").sum().over("family_id"))
        .with_columns(label_purity=pl.col("len") / pl.col("labelled"))
        .sort("len", "label", descending=[True, False])
        .unique("family_id", keep="first")
    )


def _given_names(families: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
    ids = {family_id.casefold(): family_id for family_id in families["family_id"]}
    if unknown := [family_id for family_id in names if family_id.casefold() not in ids]:
        logger.warning("No family of this release has the named ids %s", ", ".join(unknown))
    rows = [(ids.get(family_id.casefold()), name) for family_id, name in names.items()]
    return pl.DataFrame(rows, {"family_id": pl.String, "name": pl.String}, orient="row")


def _first_known(
    families: pl.DataFrame, sources: list[pl.DataFrame], *columns: str
) -> pl.DataFrame:
    """Give each family `columns` from the first source that has a value in the first column."""
    known = pl.concat(source.select("family_id", *columns) for source in sources)
    first = known.drop_nulls(columns[0]).unique("family_id", keep="first")
    ids = families.select("family_id")
    return ids.join(first, on="family_id", how="left", maintain_order="left").select(columns)
