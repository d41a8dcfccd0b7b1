"""What each study leaves: NAME.csv, NAME.png and the table on standard output."""

from pathlib import Path

import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from rich import box
from rich.console import Console
from rich.table import Column, Table

from dante.release.tables import write_table

PANEL_INCHES = (4.4, 3.2)

Results = tuple[dict[str, pl.DataFrame], Figure]
"""A study gives its tables by name, and one figure."""


def panels(count: int = 1, columns: int = 3) -> tuple[Figure, list[Axes]]:
    """Make a figure with `count` panels, in rows of at most `columns`."""
    columns = min(columns, count)
    rows = -(-count // columns)
    size = (PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows)
    figure = Figure(figsize=size, layout="constrained")
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def write_study(out: Path, name: str, table: pl.DataFrame, figure: Figure | None = None) -> None:
    """Write `out`/`name`.csv and, with a figure, `out`/`name`.png."""
    out.mkdir(parents=True, exist_ok=True)
    write_table(table, out / f"{name}.csv")
    if figure:
        figure.savefig(out / f"{name}.png", dpi=130)


def print_table(table: pl.DataFrame) -> None:
    columns = [
        Column(name, justify="right" if kind.is_numeric() else "left")
        for name, kind in table.schema.items()
    ]
    shown = Table(*columns, box=box.SIMPLE_HEAD)
    for row in table.iter_rows():
        shown.add_row(*map(_cell, row))
    # Wider than any table, since a figure that is cut short or wrapped would mislead.
    Console(width=1000, markup=False, highlight=False, emoji=False).print(shown)


def report(out: Path, tables: dict[str, pl.DataFrame], figure: Figure) -> None:
    """Write and print the tables. The first is the study's own, and the others STUDY_NAME.csv."""
    (study, own), *others = tables.items()
    write_study(out, study, own, figure)
    print_table(own)
    for name, table in others:
        write_study(out, f"{study}_{name}", table)
        print_table(table)


def _cell(value: object) -> str:
    if value is None:
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value)
