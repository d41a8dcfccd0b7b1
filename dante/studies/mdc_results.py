"""The tables and the figure of the mock data challenge."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from dante.shares import wilson
from dante.simulate.waveforms import SHAPES
from dante.studies.mdc import Challenge, Outcome
from dante.studies.output import panels, print_table, write_study
from dante.studies.recall import LADDER, geometric_mean, snr50
from dante.studies.thresholds import FEWEST_ALARMS

MEAN = "geometric mean"
"""The row of this name averages SNR50 over the benchmark set."""


def report_challenge(out: Path, challenge: Challenge, outcomes: Mapping[str, Outcome]) -> None:
    recall = recall_table(outcomes, challenge.injections)
    write_study(out, "mdc", recall, recall_figure(recall))
    summaries = {
        "mdc_snr50": snr50_table(outcomes, challenge.injections),
        "mdc_false_alarms": false_alarm_table(outcomes, challenge.false_alarms),
    }
    for name, table in summaries.items():
        write_study(out, name, table)
        print_table(table)


def recall_table(outcomes: Mapping[str, Outcome], injected: int) -> pl.DataFrame:
    rows = [
        (search, shape, snr, injected, found, *wilson(found, injected))
        for search, outcome in outcomes.items()
        for shape, curve in outcome.curves.items()
        for snr, found in sorted(curve.items())
    ]
    names = ["search", "shape", "snr", "injected", "found", "recall", "recall_low", "recall_high"]
    return pl.DataFrame(rows, names, orient="row")


def snr50_table(outcomes: Mapping[str, Outcome], injected: int) -> pl.DataFrame:
    rows: list[tuple[object, ...]] = []
    for search, outcome in outcomes.items():
        halves = {}
        for shape, curve in outcome.curves.items():
            halves[shape] = snr50({snr: wilson(found, injected) for snr, found in curve.items()})
            rows.append((shape, search, curve[LADDER[-1]] / injected, *halves[shape]))
        if halves.keys() >= SHAPES.keys():
            rows.append((MEAN, search, None, *geometric_mean([halves[shape] for shape in SHAPES])))
    figures = dict.fromkeys(["recall_at_400", "snr50", "snr50_low", "snr50_high"], float)
    table = pl.DataFrame(rows, {"shape": str, "search": str, **figures, "note": str}, orient="row")
    return pl.concat(table.partition_by("shape"))


def false_alarm_table(outcomes: Mapping[str, Outcome], rate: float) -> pl.DataFrame:
    rows = []
    for search, outcome in outcomes.items():
        threshold, background, held_out, measured, basis = outcome.point
        few = min(background, held_out) * rate < FEWEST_ALARMS
        note = "too few quiet windows to know the rate well" if few else None
        figures = (rate, *(measured or [None] * 3), threshold)
        rows.append((search, *figures, background, held_out, basis, note))
    floats = dict.fromkeys(["nominal", "rate", "rate_low", "rate_high", "threshold"], float)
    rest = {"background": int, "held_out": int, "basis": str, "note": str}
    return pl.DataFrame(rows, {"search": str, **floats, **rest}, orient="row")


def recall_figure(recall: pl.DataFrame) -> Figure:
    shapes = recall.partition_by("shape")
    figure, axes = panels(len(shapes), columns=4)
    for panel, shape in zip(axes, shapes, strict=True):
        panel.axhline(0.5, color="0.8", linewidth=0.8)
        for curve in shape.partition_by("search"):
            (line,) = panel.plot(curve["snr"], curve["recall"], "o-", label=curve["search"][0])
            bounds = curve["recall_low"], curve["recall_high"]
            panel.vlines(curve["snr"], *bounds, color=line.get_color(), alpha=0.5)
        panel.set(title=shape["shape"][0], xscale="log", xlim=(3.5, 450), ylim=(-0.03, 1.03))
        panel.set_xticks([5, 10, 20, 50, 100, 400], ["5", "10", "20", "50", "100", "400"])
        panel.xaxis.set_minor_formatter(NullFormatter())
    axes[0].legend(loc="lower right")
    figure.supxlabel("Optimal SNR")
    figure.supylabel("Recall, with 95% Wilson interval")
    return figure
