"""Summarise each detector's results, and test whether its noise changed since the reference."""

from dataclasses import dataclass

import polars as pl
from scipy.special import bdtrc

from dante.release.coverage import ANALYSED, seconds, skipped_seconds
from dante.release.read import Release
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


class Detector:
    def __init__(self, release: Release, ifo: str) -> None:
        windows, events = release.windows.filter(ifo=ifo), release.events.filter(ifo=ifo)
        analysed = windows.filter(ANALYSED)
        self.ifo, self.band = ifo, analysed_band(windows)
        self.seconds = seconds(windows)
        """This is the analysed time, in seconds."""
        self.skipped = skipped_seconds(windows)
        """This maps each reason for skipping time to the seconds skipped."""
        self.events = len(events)
        self.clear, self.faint = clear_and_faint(events, release.thresholds)
        self.threshold = stated = release.thresholds.get(ifo)
        """This is the record in `thresholds.json`, or None without strain to calibrate on."""
        self.shift = noise_shift(analysed, stated["false_alarm_rate"]) if stated else None
        self.scores = score_chart(analysed, ifo, stated["threshold"]) if stated else None
        self.whitening = whitening_chart(analysed, ifo)


def detectors(release: Release) -> list[Detector]:
    return [Detector(release, ifo) for ifo in release.windows["ifo"].unique().sort()]


def noise_shift(analysed: pl.DataFrame, false_alarm_rate: float) -> NoiseShift | None:
    old = analysed.filter(pl.col("p_value") > false_alarm_rate)["reference_p_value"].drop_nulls()
    flagged = int((old <= false_alarm_rate).sum())
    return NoiseShift(len(old), flagged, false_alarm_rate) if len(old) else None
