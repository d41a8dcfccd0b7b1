"""Recall and its interval, which SNRs to measure it at, and where it passes a half."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import NamedTuple

from dante.shares import Share

LADDER = (4, 5, 6.3, 8, 10, 12.5, 16, 20, 25, 32, 40, 50, 70, 100, 140, 200, 280, 400)
"""Recall is measured only at these optimal SNRs."""
FIRST = LADDER.index(16)
TOP = len(LADDER) - 1


def next_snr(recalls: Mapping[float, float]) -> float | None:
    """Choose the SNR to measure after those in `recalls`, or None when the curve is complete.

    After the top, strides grow until a half is bracketed, and then bisect. The neighbours of
    the bracket follow, unless recall is already near 0 or 1.
    """
    rungs = {LADDER.index(snr): recall for snr, recall in recalls.items()}
    high = min((rung for rung, recall in rungs.items() if recall >= 0.5), default=TOP)
    low = max((rung for rung in rungs if rung < high), default=-1)
    wanted = [TOP, FIRST]
    if high - low > 1 and low >= FIRST:
        wanted.append(min(low + max(2, low - FIRST), (low + high + 1) // 2))
    elif high - low > 1:
        wanted.append(max(high - 2, (low + high) // 2))
    if low > 0 and rungs[low] > 0.1:
        wanted.append(low - 1)
    if high < TOP and rungs[high] < 0.9:
        wanted.append(high + 1)
    return next((float(LADDER[rung]) for rung in wanted if rung not in rungs), None)


def half_point(recalls: Mapping[float, float]) -> float | None:
    """Interpolate in log SNR where recall first reaches a half; give None if that is unmeasured."""
    points = sorted(recalls.items())
    if points[0][1] >= 0.5:
        return None
    for (weaker, fewer), (louder, more) in pairwise(points):
        if more >= 0.5:
            return weaker * math.pow(louder / weaker, (0.5 - fewer) / (more - fewer))
    return None


class Snr50(NamedTuple):
    snr50: float | None
    low: float | None
    high: float | None
    note: str | None = None


def snr50(curve: Mapping[float, Share]) -> Snr50:
    """Find SNR50 from recall by SNR. Its interval ends where the bounds of recall pass a half."""
    value, high, low = (half_point({snr: s[n] for snr, s in curve.items()}) for n in range(3))
    if value is not None:
        return Snr50(value, low, high)
    weakest = min(curve)
    note = f"below {weakest:g}" if curve[weakest].value >= 0.5 else f"above {max(curve):g}"
    return Snr50(None, None, None, note)


def geometric_mean(shapes: list[Snr50]) -> Snr50:
    """Average SNR50 geometrically over independent shapes; give no value unless each has one."""
    values = [shape.snr50 for shape in shapes if shape.snr50]
    if len(values) < len(shapes):
        return Snr50(None, None, None, f"no SNR50 for {len(shapes) - len(values)} of the shapes")
    mean = math.exp(sum(map(math.log, values)) / len(values))
    widths = [math.log(shape.high / shape.low) / 2 for shape in shapes if shape.low and shape.high]
    if len(widths) < len(shapes):
        return Snr50(mean, None, None)
    factor = math.exp(math.hypot(*widths) / len(widths))
    return Snr50(mean, mean / factor, mean * factor)
