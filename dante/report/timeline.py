"""Draw the analysed time, the event rates and the events themselves against time."""

import numpy as np
import polars as pl

from dante.release.coverage import ANALYSED
from dante.report.chart import Axis, Chart, Mark, linear_axis
from dante.report.colours import SKIPPED, UNASSIGNED, detector_colour
from dante.report.time_axis import HAS_STRAIN, TimeAxis, calendar, covered, joined

WIDTH = 1040
COLUMNS = 520
LANE_HEIGHT = 30
MOST_DOTS = 6000
LEAST_LIVE_SHARE = 0.05
"""A bin with less analysed time than this share of its length shows no rate."""


def coverage_chart(time: TimeAxis, windows: pl.DataFrame) -> Chart:
    """Draw a lane for each detector, with columns filled by the shares analysed and skipped."""
    chart = _chart(time, _lanes(time), LANE_HEIGHT * len(time.analysed))
    bins = time.bins(COLUMNS)
    (left, right), lengths = time.position(bins).T, bins[:, 1] - bins[:, 0]
    skipped = windows.filter(~ANALYSED, HAS_STRAIN)
    for (middle, ifo), spans in zip(chart.y.ticks, time.analysed.values(), strict=True):
        bottom = np.full(len(bins), middle - 0.36)
        kinds = ((spans, detector_colour(ifo)), (joined(skipped.filter(ifo=ifo)), SKIPPED))
        for part, colour in kinds:
            top = bottom + 0.72 * covered(part, *bins.T) / lengths
            chart.marks.append(Mark("area", chart.rectangles(left, right, bottom, top), colour))
            bottom = top
        chart.legend[f"{ifo} analysed"] = detector_colour(ifo)
    chart.legend |= {"skipped": SKIPPED, "no data": "#fff"}
    return chart


def calendar_chart(time: TimeAxis) -> Chart:
    """Draw analysed time on an uncut axis. A column is filled if any of it was analysed."""
    start, end = time.pieces[0, 0], time.pieces[-1, 1]
    axis = Axis("UTC", start, end, calendar(start, end, end - start))
    chart = Chart(axis, _lanes(time), WIDTH, LANE_HEIGHT * len(time.analysed))
    edges = np.linspace(start, end, COLUMNS + 1)
    for (middle, ifo), spans in zip(chart.y.ticks, time.analysed.values(), strict=True):
        live = covered(spans, edges[:-1], edges[1:]) > 0
        path = chart.rectangles(edges[:-1][live], edges[1:][live], middle - 0.36, middle + 0.36)
        chart.marks.append(Mark("area", path, detector_colour(ifo)))
    return chart


def rate_chart(time: TimeAxis, events: pl.DataFrame) -> Chart:
    """Draw events per analysed hour, detectors side by side. Time not analysed has no bar."""
    bins = time.bins(int(np.clip(len(events) / 4, 10, 60)))
    series = {}
    for ifo, spans in time.analysed.items():
        live = covered(spans, *bins.T)
        shown = live > LEAST_LIVE_SHARE * (bins[:, 1] - bins[:, 0])
        counts = np.diff(np.searchsorted(events.filter(ifo=ifo)["time"].sort(), bins))[:, 0]
        series[ifo] = time.position(bins[shown]), 3600 * counts[shown] / live[shown]
    highest = max(rates.max(initial=0) for _, rates in series.values())
    chart = _chart(time, linear_axis("Events per analysed hour", 0, 1.1 * highest), 190)
    for slot, (ifo, (places, rates)) in enumerate(series.items()):
        width = (places[:, 1] - places[:, 0]) / len(series)
        left = places[:, 0] + slot * width
        chart.bars(left, left + width, rates, detector_colour(ifo))
        chart.legend[ifo] = detector_colour(ifo)
    return chart


def glitchgram(
    time: TimeAxis, events: pl.DataFrame, frequency: Axis, colours: dict[str | None, str]
) -> Chart:
    chart = _chart(time, frequency, 300)
    shown = events.sample(min(len(events), MOST_DOTS), seed=0).sort("family_id")
    for (family,), members in shown.group_by("family_id", maintain_order=True):
        places = time.position(members["time"])
        chart.dots(places, members["frequency"], colours[family], family or "In no family")
    return chart


def _lanes(time: TimeAxis) -> Axis:
    lanes = len(time.analysed)
    return Axis("", 0, lanes, [(lanes - 0.5 - n, ifo) for n, ifo in enumerate(time.analysed)])


def _chart(time: TimeAxis, y: Axis, height: int) -> Chart:
    chart = Chart(time.axis, y, WIDTH, height)
    cuts = chart.rectangles(time.places[:-1, 1], time.places[1:, 0], y.low, y.high)
    chart.marks.append(Mark("cut", cuts, UNASSIGNED))
    return chart
