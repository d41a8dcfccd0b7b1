"""The first paper's taxonomy: clusters in each observing stretch, and transitivity."""

import numpy as np
import polars as pl

from dante.families.landmarks import Descriptors
from dante.families.linkage import nearest_within
from dante.families.mixture import mixture_clusters
from dante.profile import FamilySettings
from dante.release.schema import conform

NOT_OBSERVING = ("no_data", "cbc_cat1")
"""Time that is skipped for these reasons ends a stretch. A gate or an injection does not."""


def taxonomy(
    events: pl.DataFrame, descriptors: Descriptors, windows: pl.DataFrame, settings: FamilySettings
) -> pl.DataFrame:
    """The table of that name, with a row for each of `events`, which have their `coincidence`."""
    starts = stretch_starts(windows).sort("stretch")
    peaks = events.select("ifo", "time").with_row_index("row").sort("time")
    placed = peaks.join_asof(
        starts, left_on="time", right_on="stretch", by="ifo", check_sortedness=False
    ).sort("row")
    clusters, stabilities = np.zeros(len(events), np.int64), np.full(len(events), np.nan)
    for members in placed.partition_by("ifo", "stretch"):
        rows = members["row"].to_numpy()
        clusters[rows], stabilities[rows] = mixture_clusters(descriptors[rows], settings.seed)
    columns = {
        "event_id": events["event_id"],
        "stretch": placed["stretch"],
        "cluster": clusters,
        "stability": pl.Series(stabilities, nan_to_null=True),
        "resolved_by": _resolved_by(events, descriptors, settings.linkage_distance),
    }
    return conform(pl.DataFrame(columns), "taxonomy")


def stretch_starts(windows: pl.DataFrame) -> pl.DataFrame:
    """`ifo` and `stretch`: the GPS start of each unbroken run of observing time."""
    observing = windows.filter(~pl.col("reason").fill_null("").is_in(NOT_OBSERVING))
    after_gap = pl.col("start").ne_missing(pl.col("end").shift().over("ifo"))
    return observing.sort("ifo", "start").filter(after_gap).select("ifo", stretch="start")


def _resolved_by(events: pl.DataFrame, descriptors: Descriptors, distance: float) -> pl.Series:
    """For each unverifiable event, the id of the nearest local one within `distance`."""
    doubtful, local = (
        np.flatnonzero(events["coincidence"] == verdict) for verdict in ("unverifiable", "local")
    )
    nearest = nearest_within(descriptors[doubtful], descriptors[local], distance)
    found = nearest >= 0
    ids = events["event_id"]
    return ids.clear(len(ids)).scatter(doubtful[found], ids.gather(local[nearest[found]]))
