"""The closing summary of a run or a scan, on standard error."""

from collections.abc import Mapping

import polars as pl
from rich import box
from rich.table import Table

from dante.cli.terminal import printable
from dante.detect.calibration import Threshold
from dante.progress import console
from dante.release.coverage import ANALYSED, seconds, skipped_seconds
from dante.release.read import Release
from dante.report.text import duration, figure

FAMILIES_SHOWN = 12


def print_release(release: Release, is_new: bool) -> None:
    state = "Published" if is_new else "Nothing has changed since"
    console.print(printable(f"\n{state} {release.name}"), style="bold")
    thresholds = {ifo: release.calibration(ifo).threshold for ifo in release.thresholds}
    print_detectors(release.windows, release.events, thresholds)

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
    console.print(f"Report: {release.path / 'report' / 'index.html'}", soft_wrap=True)


def print_detectors(
    windows: pl.DataFrame, events: pl.DataFrame, thresholds: Mapping[str, Threshold]
) -> None:
    table = _table("Detector", "Analysed", "Events", "From noise", "Calibration", "False alarms")
    for ifo, made in thresholds.items():
        own = windows.filter(pl.col("ifo") == ifo)
        rate = (
            f"{made.false_alarm_rate:.1%} nominal"
            if made.nominal
            else f"{made.held_out_rate:.1%} measured"
        )
        table.add_row(
            ifo,
            duration(seconds(own)),
            f"{(events['ifo'] == ifo).sum():,}",
            f"about {figure(made.false_alarm_rate * len(own.filter(ANALYSED)))}",
            "Gaussian" if made.nominal else "native",
            rate,
        )
    console.print(table)
    skipped = skipped_seconds(windows)
    if absent := skipped.pop("no_data", 0):
        console.print(f"No data: {duration(absent)} between and around the strain.")
    if skipped:
        reasons = (f"{duration(length)} {reason}" for reason, length in skipped.items())
        console.print(f"Skipped: {', '.join(reasons)}.")
    if any(made.nominal for made in thresholds.values()):
        console.print(
            "Gaussian: the threshold comes from simulated noise, and real noise passes it more "
            "often than the nominal share of windows. A run on enough quiet time makes its own."
        )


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
