"""Events as a table on standard output."""

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table

from dante.cli.terminal import printable
from dante.release.read import Release
from dante.report.findings import p_values
from dante.report.text import figure


def print_events(release: Release, events: pl.DataFrame, heading: str, values: list[str]) -> None:
    """`values` fill a column of the command's own. Columns that are all empty are left out."""
    noise, novelty = zip(*(p_values(e, release) for e in events.iter_rows(named=True)), strict=True)
    columns = {
        "Event": events["event_id"].to_list(),
        heading: values,
        "Hz": [figure(value) for value in events["frequency"]],
        "Seconds": [figure(value) for value in events["tend"] - events["tstart"]],
        "SNR": [f"{value:.1f}" for value in events["snr"]],
        "Family": events["family_id"].fill_null("none").to_list(),
        "Noise p": noise,
        "Novelty p": novelty,
        "Coincidence": events["coincidence"].to_list(),
        "Episode": events["episode_id"].to_list(),
        "Merger": events["known_gw"].to_list(),
        "Label": events["label"].to_list(),
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    table = Table(*filled, box=box.SIMPLE_HEAD, pad_edge=False)
    for cells in zip(*filled.values(), strict=True):
        table.add_row(*(printable(cell or "") for cell in cells))
    # Wide enough that an id is never cut short, whatever the terminal.
    Console(markup=False, highlight=False, emoji=False, width=400).print(table)
