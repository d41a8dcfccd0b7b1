"""Count how much of the requested time was analysed, and judge whether that is enough."""

from collections.abc import Sequence

import polars as pl

from dante.errors import DanteError
from dante.strain.files import StrainFile
from dante.strain.quality import LIMITS, NOISE_STEP
from dante.strain.spans import Span, merge, subtract_merged

MOST_BAD_DATA = 0.2
"""The input is likely wrong if more of its science time is in files with no good strain."""

SECONDS = pl.col("end") - pl.col("start")
ANALYSED = pl.col("status") == "analysed"
_BAD = pl.col("reason").is_in([limit.name for limit in LIMITS])
# Strain that cannot be whitened is a failing detector's, whereas a wrong scale is the file's.
_WRONG = pl.col("reason").is_in([one.name for one in LIMITS if one.statistic != "whitened_rms"])
_SCIENCE = ANALYSED | _BAD | pl.col("reason").is_in(["edge", "short_stretch", NOISE_STEP])


def seconds(windows: pl.DataFrame, which: pl.Expr = ANALYSED) -> float:
    return float(windows.filter(which).select(SECONDS.sum()).item())


def skipped_seconds(windows: pl.DataFrame) -> dict[str, float]:
    """Give the skipped seconds by reason, longest first."""
    totals = windows.filter(~ANALYSED).group_by("reason").agg(seconds=SECONDS.sum())
    return dict(totals.sort("seconds", "reason", descending=True).iter_rows())


def require_enough_good_time(windows: pl.DataFrame, files: Sequence[StrainFile]) -> None:
    """Refuse input of which nothing was analysed, or in which too many whole files are bad.

    Bad time in a file that also has good strain is a failing detector's, and is only skipped.
    """
    bad, science, spoilt = 0.0, seconds(windows, _SCIENCE), []
    for (ifo,), own in windows.partition_by("ifo", as_dict=True).items():
        analysed, failed = _spans(own.filter(ANALYSED)), _spans(own.filter(_WRONG))
        unused = [file for file in files if file.ifo == ifo and not _overlap(file.span, analysed)]
        bad += sum(_overlap(span, failed) for span in merge(file.span for file in unused))
        spoilt += unused
    if bad > MOST_BAD_DATA * science:
        raise DanteError(
            f"{bad / science:.0%} of science time fails the quality checks, in files without any "
            f"good strain, and the limit is {MOST_BAD_DATA:.0%}: "
            f"{_culprits(windows.filter(_WRONG), spoilt)}"
        )
    if not seconds(windows):
        faults = windows.filter(pl.col("reason") != "no_data")
        raise DanteError(f"no strain could be analysed: {_culprits(faults, files)}")


def _spans(windows: pl.DataFrame) -> list[Span]:
    return merge(map(Span, windows["start"], windows["end"]))


def _overlap(span: Span, merged: Sequence[Span]) -> float:
    """Give the seconds of `span` that lie in `merged`."""
    return span.duration - sum(rest.duration for rest in subtract_merged(span, merged))


def _culprits(skipped: pl.DataFrame, files: Sequence[StrainFile]) -> str:
    """Name the files that hold most of `skipped`, each with its reason."""
    lost: dict[str, float] = {}
    for file in files:
        inside = skipped.filter(
            pl.col("ifo") == file.ifo,
            pl.col("start") < file.span.end,
            pl.col("end") > file.span.start,
        )
        for start, end, reason in inside.select("start", "end", "reason").iter_rows():
            culprit = f"{file.name} ({reason})"
            lost[culprit] = lost.get(culprit, 0.0) + (Span(start, end) & file.span).duration
    worst = sorted(lost, key=lambda culprit: -lost[culprit])
    return ", ".join(worst[:3]) + (f" and {len(worst) - 3} more" if len(worst) > 3 else "")
