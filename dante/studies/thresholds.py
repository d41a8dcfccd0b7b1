"""Each search's threshold at one rate of false alarms, and that rate on held-out time."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dante import progress
from dante.errors import DanteError
from dante.profile import Profile
from dante.shares import Share, wilson
from dante.signal.images import render_blocks
from dante.simulate.injections import CELL
from dante.studies.scenes import quiet_scenes
from dante.studies.searches import Bench, Probe, Search

FEWEST_ALARMS = 5
"""If fewer false alarms are expected, a threshold and its measured rate are rough."""


class OperatingPoint(NamedTuple):
    """Holds a threshold and its false alarms. Sizes count cells of 32 s, and rates are shares."""

    threshold: float
    background: int
    held_out: int
    rate: Share | None
    basis: str


def operating_point(
    bench: Bench, name: str, search: Search, rate: float, size: int
) -> OperatingPoint:
    """Set a threshold from the Gaussian reference if that will do, or from `size` quiet cells."""
    if search and not bench.testbed.source and (stored := _stored(bench, search, rate)):
        return stored
    scenes, cells = [], 0
    for scene in quiet_scenes(bench.testbed, bench.quiet_cells):
        scenes.append(scene)
        cells += len(scene.cells)
        if cells >= 2 * size:
            break
    require_background(cells, rate, "the source has")

    groups = []
    with progress.stage(f"Background of {name}", len(scenes)) as advance:
        for scene in scenes:
            groups.append(bench.scores(search, scene.shard, list(map(Probe, scene.cells))))
            advance(1)
    if cells < 2 * size:
        return cross_validated(groups, rate)
    scores = list(chain(*groups))
    return split(scores[:size], scores[size : 2 * size], rate, "held out")


def require_background(cells: int, rate: float, origin: str) -> None:
    if (cells + 1) * rate < 1:
        raise DanteError(
            f"false alarms of {100 * rate:g}% need at least {math.ceil(1 / rate - 1)} quiet "
            f"windows of {CELL} s, and {origin} {cells}; raise --false-alarms"
        )


def split(
    background: Sequence[float], held_out: Sequence[float], rate: float, basis: str
) -> OperatingPoint:
    threshold = empirical_threshold(background, rate)
    alarms = wilson(sum(score > threshold for score in held_out), len(held_out))
    return OperatingPoint(threshold, len(background), len(held_out), alarms, basis)


def cross_validated(groups: Sequence[Sequence[float]], rate: float) -> OperatingPoint:
    """Set a threshold on all scores, and measure its rate on each group with the others' one."""
    scores = list(chain(*groups))
    if len(groups) == 1:
        return OperatingPoint(empirical_threshold(scores, rate), len(scores), 0, None, "nominal")
    alarms = 0
    for number, group in enumerate(groups):
        others = empirical_threshold(list(chain(*groups[:number], *groups[number + 1 :])), rate)
        alarms += sum(score > others for score in group)
    measured = wilson(alarms, len(scores))
    return OperatingPoint(
        empirical_threshold(scores, rate), len(scores), len(scores), measured, "cross-validated"
    )


def empirical_threshold(scores: ArrayLike, rate: float) -> float:
    """Give the level that a new score passes with the chance `rate`, using Weibull's ranks."""
    return float(np.quantile(np.asarray(scores), 1 - rate, method="weibull"))


def _stored(bench: Bench, profile: Profile, rate: float) -> OperatingPoint | None:
    """Take the reference's threshold at its own rate, and split its background for another."""
    ifo, block = next(bench.testbed.blocks(profile))
    scorer = bench.scanner(profile, ifo).scorer
    made, each = scorer.calibration.threshold, CELL // profile.scan.window
    cells = made.background_windows // each
    if math.isclose(made.false_alarm_rate * each, rate):
        alarms = wilson(round(made.held_out_rate * made.held_out_windows), made.held_out_windows)
        measured = Share(*(each * share for share in alarms))
        held_out = made.held_out_windows // each
        return OperatingPoint(made.threshold, cells, held_out, measured, "reference")
    if cells // 2 * rate < FEWEST_ALARMS:
        return None
    live = render_blocks([block], profile.scan, bench.encoder.device).live[0]
    scores = (
        scorer.background.scale(live).in_order[: cells * each].reshape(-1, each).max(1).tolist()
    )
    return split(scores[: cells // 2], scores[cells // 2 :], rate, "reference")
