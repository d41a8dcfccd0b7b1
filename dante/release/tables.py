"""Turn the scan's results into tables, and tables into files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import polars as pl

from dante.errors import DanteError
from dante.events.event import Event, Part
from dante.release.schema import conform, polars_schema
from dante.strain.lines import Line, join_lines
from dante.strain.windows import Window

TABLE_SUFFIXES = (".csv", ".parquet")


def window_table(ifo: str, windows: Iterable[Window]) -> pl.DataFrame:
    rows = [(ifo, *w.span, "skipped" if w.reason else "analysed", *w[1:]) for w in windows]
    return pl.DataFrame(rows, polars_schema("windows"), orient="row")


def event_table(events: Sequence[Part]) -> pl.DataFrame:
    """Tabulate events that are in no family yet, and not yet compared with a partner detector."""
    columns = {name: [getattr(event, name) for event in events] for name in Event.__slots__}
    for name in events[0].details if events else ():
        columns[name] = [event.details[name] for event in events]
    ids = [event.id for event in events]
    table = conform(pl.DataFrame({"event_id": ids, **columns}), "events")
    return table.with_columns(coincidence=pl.lit("unverifiable"))


def line_table(parts: Mapping[str, Sequence[Line]]) -> pl.DataFrame:
    """Join each detector's parts, and list the lines that begin, end or drift."""
    lines = ((ifo, line) for ifo in sorted(parts) for line in join_lines(parts[ifo]))
    rows = [{"ifo": ifo, **line._asdict()} for ifo, line in lines if line.changes]
    return conform(pl.DataFrame(rows), "lines")


def require_table_path(path: Path) -> None:
    if path.suffix.lower() not in TABLE_SUFFIXES:
        raise DanteError(f"{path}: the name must end in {' or '.join(TABLE_SUFFIXES)}")


def write_table(table: pl.DataFrame, path: Path) -> None:
    require_table_path(path)
    if path.suffix.lower() == ".parquet":
        table.write_parquet(path)
    else:
        # A spreadsheet would run text that starts like a formula.
        table.with_columns(pl.col(pl.String).str.replace(r"^([=+\-@\t\r])", "'$1")).write_csv(path)
