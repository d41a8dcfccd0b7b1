"""A release's sensitivity table, from the injections of its shards."""

import polars as pl

from dante.release.schema import polars_schema
from dante.wilson import wilson

INJECTIONS = pl.Schema(
    {"ifo": pl.String, "shape": pl.String, "snr": pl.Float64, "found": pl.Boolean}
)


def sensitivity_table(injections: pl.DataFrame) -> pl.DataFrame:
    """Recall by detector, shape and SNR; no rows where a run was too small for injections."""
    point = ["ifo", "shape", "snr"]
    counts = injections.group_by(point).agg(pl.len(), pl.sum("found")).sort(point)
    rows = [(*at, made, found, *wilson(found, made)) for *at, made, found in counts.iter_rows()]
    return pl.DataFrame(rows, polars_schema("sensitivity"), orient="row")
