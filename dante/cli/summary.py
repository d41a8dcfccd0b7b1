"""Print the summary of a run or a scan, and lists of events."""

from collections.abc import Mapping

import polars as pl
from rich import box
from rich.console import Console
from rich.table import Table

from dante.cli.terminal import printable
from dante.detect.calibration import Threshold
from dante.progress import console
from dante.release.coverage import skipped_seconds
from dante.release.provenance import threshold_record
from dante.release.read import Release
from dante.report import findings
from dante.report.text import duration, figure

FAMILIES_SHOWN = 12
LINES_SHOWN = 8


def print_release(release: Release, is_new: bool) -> None:
    state = "Published" if is_new else "Nothing has changed since"
    console.print(printable(f"\n{state} {release.name}"), style="bold")
    thresholds = {ifo: release.calibration(ifo).threshold for ifo in release.thresholds}
    print_detectors(release.windows, release.events, thresholds)
    print_lines(release.lines)

    table = _table("Family", "Status", "Events", "Per hour", "Hz", "Seconds", "SNR", "Stability")
    for family in release.families.head(FAMILIES_SHOWN).iter_rows(named=True):
        figures = ("rate_per_hour", "frequency", "duration", "snr", "stability")
        cells = (figure(family[each]) for each in figures)
        name = printable(family["family_id"])
        table.add_row(name, family["status"], f"{family['size']:,}", *cells)
    if table.rows:
        console.print(table)
    unassigned = release.events["family_id"].null_count()
    console.print(f"Families: {len(release.families)}. Events in none: {unassigned:,}.")
    if reference := release.provenance["reference"]:
        new = release.families.filter(status="new")["family_id"]
        console.print(printable(f"New since {reference['name']}: {', '.join(new) or 'no family'}."))
    console.print(_sensitivity(release.table("sensitivity")))
    print_warning(findings.merger_warning(release))
    console.print(f"Report: {release.path / 'report' / 'index.html'}", soft_wrap=True)


def print_detectors(
    windows: pl.DataFrame, events: pl.DataFrame, thresholds: Mapping[str, Threshold]
) -> None:
    records = {ifo: threshold_record(t, windows.filter(ifo=ifo)) for ifo, t in thresholds.items()}
    table = _table(*findings.DETECTOR_HEADINGS)
    for row in findings.detector_rows(windows, events, records):
        table.add_row(*row)
    console.print(table)
    console.print(findings.CLEAR_AND_FAINT)
    for ifo, stated in records.items():
        if not stated["nominal"]:
            console.print(
                f"{ifo}: about {figure(stated['expected_noise_events'])} false alarms are "
                f"expected; {stated['held_out_rate']:.1%} of held-out quiet windows passed."
            )
    skipped = skipped_seconds(windows)
    if absent := skipped.pop("no_data", 0):
        console.print(f"No data: {duration(absent)} between and around the strain.")
    if skipped:
        reasons = (f"{duration(length)} {reason}" for reason, length in skipped.items())
        console.print(f"Skipped: {', '.join(reasons)}.")
    if any(made.nominal for made in thresholds.values()):
        console.print(findings.GAUSSIAN)


def print_lines(lines: pl.DataFrame) -> None:
    if not lines.is_empty():
        table = _table(*findings.LINE_HEADINGS)
        for row in findings.line_rows(lines, LINES_SHOWN):
            table.add_row(*row)
        console.print(table)
        console.print(findings.count_lines(lines, LINES_SHOWN))


def print_warning(warning: str | None) -> None:
    if warning:
        console.print(printable(f"Warning: {warning}"), style="bold")


def _sensitivity(table: pl.DataFrame) -> str:
    if table.is_empty():
        return "Sensitivity: not measured, as the run has too little quiet time to pay for it."
    totals = table.group_by("snr").agg(pl.sum("found", "injected")).sort("snr")
    points = (f"{found} of {made} at SNR {snr:g}" for snr, found, made in totals.iter_rows())
    return f"Injections found: {', '.join(points)}."


def _table(first: str, *others: str) -> Table:
    table = Table(first, box=box.SIMPLE_HEAD)
    for heading in others:
        table.add_column(heading, justify="right")
    return table


def print_events(release: Release, events: pl.DataFrame, heading: str, values: list[str]) -> None:
    """Print events, with `values` in a column under `heading`. Empty columns are left out."""
    noise, novelty = zip(
        *(findings.p_values(e, release) for e in events.iter_rows(named=True)), strict=True
    )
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
