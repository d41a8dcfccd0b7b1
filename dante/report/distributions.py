"""Draw histograms of scores and of a family's parameters, and the detectors' spectra."""

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from dante.release.arrays import take
from dante.release.read import Release
from dante.report.chart import Axis, Chart, linear_axis, log_axis
from dante.report.colours import detector_colour
from dante.report.text import figure

PARAMETERS = {
    "Peak frequency (Hz)": pl.col("frequency"),
    "Duration (s)": pl.col("tend") - pl.col("tstart"),
    "SNR": pl.col("snr"),
}
LINEAR_SCORES = 4
"""Scores are drawn linearly up to about this, where quiet noise lies, and then logarithmically."""
MOST_SPECTRA = 200
SPECTRUM_POINTS = 700


def score_chart(analysed: pl.DataFrame, ifo: str, threshold: float) -> Chart:
    scores = _squeezed(analysed["score"])
    low, high = _squeezed([-4, 20])
    low, high = scores.min(initial=low), 1.03 * scores.max(initial=high)
    values = (-10, -2, 0, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
    ticks = [(float(_squeezed(v)), str(v)) for v in values if low <= _squeezed(v) <= high]
    axis = Axis("Window score (deviations of quiet noise)", low, high, ticks)
    chart = _histogram(scores, axis, "Windows", detector_colour(ifo), bins=60, log=True)
    chart.rule(float(_squeezed(threshold)), f"threshold {threshold:.2f}")
    return chart


def whitening_chart(analysed: pl.DataFrame, ifo: str) -> Chart:
    values = analysed["whitened_rms"].drop_nulls().to_numpy()
    axis = linear_axis("Whitened RMS", values.min(initial=0.7), values.max(initial=1.3))
    return _histogram(values, axis, "Windows", detector_colour(ifo), bins=60, log=True)


def parameter_charts(members: pl.DataFrame, colour: str) -> list[Chart]:
    charts = []
    for label, parameter in PARAMETERS.items():
        values = members.select(parameter.clip(1e-3)).to_series().to_numpy()
        axis = log_axis(label, values.min() / 1.6, values.max() * 1.6)
        bins = int(np.clip(2 * np.sqrt(len(values)), 12, 40))
        chart = _histogram(values, axis, "Events", colour, bins=bins, size=(290, 160))
        chart.rule(float(np.median(values)), f"median {figure(float(np.median(values)))}")
        charts.append(chart)
    return charts


def spectrum_chart(release: Release, frequency: Axis) -> Chart | None:
    """Draw each detector's median spectrum, and the band that holds 80% of its shards' spectra."""
    spectra, shards = release.array("spectra"), release.table("shards").with_row_index()
    hertz = np.arange(spectra.shape[1]) / release.settings["scan"]["fft_length"]
    edges = np.geomspace(frequency.low, frequency.high, SPECTRUM_POINTS)
    firsts = np.unique(np.searchsorted(hertz, edges))
    curves = {}
    for (ifo,), own in shards.sort("ifo").group_by("ifo", maintain_order=True):
        rows = take(spectra, own["index"].gather_every(-(-len(own) // MOST_SPECTRA)))
        # The maximum keeps a narrow line that a mean would dilute.
        peaks = np.maximum.reduceat(rows[:, : firsts[-1]], firsts[:-1], axis=1)
        if (known := (peaks > 0).any(0)).any():
            levels = np.nanquantile(peaks[:, known], (0.1, 0.5, 0.9), axis=0)
            curves[ifo] = hertz[firsts[:-1]][known], levels
    if not curves:
        return None
    lowest = min(float(levels[levels > 0].min()) for _, levels in curves.values()) / 1.5
    chart = Chart(frequency, log_axis("Strain / √Hz", lowest, 3e3 * lowest), 1040, 300)
    for ifo, (x, (low, median, high)) in curves.items():
        chart.band(x, low, high, detector_colour(ifo))
        chart.line(x, median, detector_colour(ifo))
        chart.legend[ifo] = detector_colour(ifo)
    return chart


def _squeezed(scores: ArrayLike) -> np.ndarray:
    return np.arcsinh(np.asarray(scores, np.float64) / LINEAR_SCORES)


def _histogram(
    values: ArrayLike,
    x: Axis,
    counted: str,
    colour: str,
    *,
    bins: int,
    log: bool = False,
    size: tuple[int, int] = (480, 220),
) -> Chart:
    edges = (np.geomspace if x.log else np.linspace)(x.low, x.high, bins + 1)
    counts = np.histogram(values, edges)[0]
    most = max(int(counts.max()), 4)
    y = log_axis(counted, 0.6, 2.5 * most) if log else linear_axis(counted, 0, 1.25 * most)
    chart = Chart(x, y, *size)
    chart.bars(edges[:-1][counts > 0], edges[1:][counts > 0], counts[counts > 0], colour)
    return chart
