"""Summarise each detector's results, and test whether its noise changed since the reference."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from scipy.special import bdtrc

from dante.release.coverage import ANALYSED, seconds, skipped_seconds
from dante.release.read import Release
from dante.report.chart import Chart
from dante.report.distributions import score_chart, whitening_chart
from dante.report.findings import analysed_band, clear_and_faint

TOLERATED_EXCESS = 2
"""The noise has changed if the reference flags significantly more than this multiple of its
false-alarm rate. The margin allows for the reference's threshold being itself an estimate."""
SIGNIFICANCE = 1e-3
"""The excess is significant if its one-sided binomial p-value lies below this."""


@dataclass(frozen=True)
class NoiseShift:
    """A shift counts the windows that the reference's index flags, though quiet by this run's."""

    quiet: int
    flagged: int
    false_alarm_rate: float

    @property
    def share(self) -> float:
        return self.flagged / self.quiet

    @property
    def changed(self) -> bool:
        tolerated = TOLERATED_EXCESS * self.false_alarm_rate
        return bool(bdtrc(self.flagged - 1, self.quiet, tolerated) < SIGNIFICANCE)


@dataclass(frozen=True)
class Detector:
    ifo: str
    seconds: float
    """This is the analysed time, in seconds."""
    skipped: dict[str, float]
    """This maps each reason for skipping time to the seconds skipped."""
    band: str
    events: int
    clear: int
    """This counts the events that score above every quiet window."""
    faint: int
    threshold: dict[str, Any] | None
    """This is the record in `thresholds.json`, or None if there was no strain to calibrate on."""
    shift: NoiseShift | None
    scores: Chart | None
    whitening: Chart


def detectors(release: Release) -> list[Detector]:
    return [_detector(release, ifo) for ifo in release.windows["ifo"].unique().sort()]


def noise_shift(analysed: pl.DataFrame, false_alarm_rate: float) -> NoiseShift | None:
    old = analysed.filter(pl.col("p_value") > false_alarm_rate)["reference_p_value"].drop_nulls()
    flagged = int((old <= false_alarm_rate).sum())
    return NoiseShift(len(old), flagged, false_alarm_rate) if len(old) else None


def _detector(release: Release, ifo: str) -> Detector:
    windows, events = release.windows.filter(ifo=ifo), release.events.filter(ifo=ifo)
    analysed, threshold = windows.filter(ANALYSED), release.thresholds.get(ifo)
    return Detector(
        ifo,
        seconds(windows),
        skipped_seconds(windows),
        analysed_band(windows),
        len(events),
        *clear_and_faint(events, release.thresholds),
        threshold,
        noise_shift(analysed, threshold["false_alarm_rate"]) if threshold else None,
        score_chart(analysed, ifo, threshold["threshold"]) if threshold else None,
        whitening_chart(analysed, ifo),
    )
