"""How much of the requested time was analysed, and whether that is enough."""

from collections.abc import Sequence

import polars as pl

from dante.errors import DanteError
from dante.strain.checks import LIMITS, NOISE_STEP
from dante.strain.files import StrainFile
from dante.strain.spans import Span

MOST_BAD_DATA = 0.2
"""Of science time. Past this, the input is more likely wrong than the detector."""

SECONDS = pl.col("end") - pl.col("start")
ANALYSED = pl.col("status") == "analysed"
_BAD = pl.col("reason").is_in([limit.name for limit in LIMITS])
_SCIENCE = ANALYSED | _BAD | pl.col("reason").is_in(["edge", "short_stretch", NOISE_STEP])


def seconds(windows: pl.DataFrame, which: pl.Expr = ANALYSED) -> float:
    return float(windows.filter(which).select(SECONDS.sum()).item())


def skipped_seconds(windows: pl.DataFrame) -> dict[str, float]:
    """By reason, longest first."""
    totals = windows.filter(~ANALYSED).group_by("reason").agg(seconds=SECONDS.sum())
    return dict(totals.sort("seconds", "reason", descending=True).iter_rows())


def require_enough_good_time(windows: pl.DataFrame, files: Sequence[StrainFile]) -> None:
    bad, science = seconds(windows, _BAD), seconds(windows, _SCIENCE)
    if bad > MOST_BAD_DATA * science:
        raise DanteError(
            f"{bad / science:.0%} of science time fails the quality checks, and the limit is "
            f"{MOST_BAD_DATA:.0%}: {_culprits(windows.filter(_BAD), files)}"
        )
    if not seconds(windows):
        faults = windows.filter(pl.col("reason") != "no_data")
        raise DanteError(f"no strain could be analysed: {_culprits(faults, files)}")


def _culprits(skipped: pl.DataFrame, files: Sequence[StrainFile]) -> str:
    """The files that hold most of `skipped`, each with its reason."""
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
