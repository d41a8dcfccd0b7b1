"""Pulses: short glitches that stand out from the half second on each side of them.

The ratios were set on the tuning seeds of benchmarks/storms.py, and on the twelve benchmark shapes.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from dante.events.closeup import COLUMNS_PER_SECOND, Closeup, Map
from dante.strain.spans import Span, hull, runs

LONGEST_TILE = 0.04
"""A pulse is sought in tiles whose deviation in time is at most these seconds."""
CORE = 0.08
"""A pulse lies within these seconds of its peak."""
FLANK = Span(0.15, 0.55)
"""These seconds on each side of its peak show what else is going on."""
LEAST_CONTRAST = 15.0
"""A pulse's tile over the mean of its louder flank. In quiet noise that is SNR 5.3."""
TRAIN_SECONDS = 3.0
"""A row's usual contrast is measured for these seconds around the excess power."""
USUAL_CONTRAST = 4.0
"""A twentieth of the columns of noise reach this, at most."""
LEAST_RISE = 5.0
"""The power in a pulse's core over that in its flanks, from a little below its frequency up."""
BELOW = 1.4
"""That band starts this factor below the pulse, so that a storm further down does not count."""
ABOVE = 2.0
"""For a broadband pulse, that band may end this factor above it."""
HIGHEST_STORM = 100.0
"""Most scattering lies below these hertz. A narrow pulse must be alone down to here."""
LIT = 9.0
"""The contrast of the tiles that give a pulse its duration and its band."""


class Pulse(NamedTuple):
    """Times count from the frame's start."""

    row: int
    column: int
    contrast: float
    span: Span
    flanks: Map
    """The mean energy of each row's louder flank, at least 1."""


def find_pulses(closeup: Closeup, span: Span) -> list[Pulse]:
    """Find the pulses that peak in `span`, in order of time."""
    around = closeup.columns(span.padded(TRAIN_SECONDS))
    flanks = np.maximum(np.maximum(*_flanks(closeup.mean[:, around])), 1)
    loudest = closeup.loudest[:, around]
    contrast = loudest / flanks * (closeup.durations <= LONGEST_TILE)[:, None]
    # Fast scattering is a train of pulses, of which none stands out from the rest.
    usual = np.quantile(contrast, 0.95, axis=1, keepdims=True)
    contrast /= np.maximum(usual / USUAL_CONTRAST, 1)
    is_peak = (contrast >= LEAST_CONTRAST) & closeup.inside(span)[around]
    is_peak &= loudest == ndimage.maximum_filter1d(loudest, 5)
    rows, columns = np.nonzero(is_peak)
    if not len(rows):
        return []
    alone = _stand_alone(closeup, around, rows, columns)
    rows, columns = rows[alone], columns[alone]

    pulses: list[Pulse] = []
    apart = FLANK.start * COLUMNS_PER_SECOND
    while len(rows):
        best = int(contrast[rows, columns].argmax())
        column = columns[best]
        # Its peak is its loudest tile that is not a storm's, and may lie in the storm's band.
        near = slice(max(column - 1, 0), column + 2)
        own = loudest[:, near] * (contrast[:, near] >= max(LIT, contrast[rows[best], column] / 3))
        row, offset = divmod(int(own.argmax()), own.shape[1])
        place = around.start + near.start + offset
        extent = _extent(closeup, row, place, flanks[:, column])
        pulses.append(Pulse(row, place, contrast[rows[best], column], extent, flanks[:, column]))
        others = np.abs(columns - column) > apart
        rows, columns = rows[others], columns[others]
    return sorted(pulses, key=lambda pulse: pulse.column)


def _flanks(values: Map) -> tuple[Map, Map]:
    """Give the means over the flank before and the flank after each column: [row, column]."""
    near, far = (round(edge * COLUMNS_PER_SECOND) for edge in FLANK)
    sums = np.pad(values, ((0, 0), (far + 1, far))).cumsum(1, dtype=np.float64)
    means = ((sums[:, far - near :] - sums[:, : near - far]) / (far - near)).astype(np.float32)
    return means[:, : values.shape[1]], means[:, -values.shape[1] :]


def _stand_alone(
    closeup: Closeup, around: slice, rows: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Tell which of these tiles are pulses, and not where a sweep or an arch crosses their row."""
    energy = closeup.mean[closeup.profile_rows, around]
    # What is steady in a row, such as a line, is that row's noise for now.
    width = round(2 * FLANK.end * COLUMNS_PER_SECOND)
    steady = ndimage.minimum_filter1d(ndimage.uniform_filter1d(energy, 5), width)
    hertz = closeup.profile_hertz[:, None]
    power = np.pad(hertz * (energy / np.maximum(steady, 1) - 1), ((0, 1), (0, 0)))
    above, widths = (np.cumsum(each[::-1], axis=0)[::-1] for each in (power, np.append(hertz, 0)))
    sums = (
        ndimage.uniform_filter1d(above, 2 * round(CORE * COLUMNS_PER_SECOND) + 1),
        *_flanks(above),
    )

    # A track is loudest in a narrow tile, and a broadband pulse in a wide one.
    energies, frequencies = closeup.loudest[:, around][:, columns], closeup.frequencies[rows]
    is_narrow = closeup.qs > closeup.qs[closeup.profile_rows.start]
    beside = np.abs(np.log(closeup.frequencies[:, None] / frequencies)) < math.log(BELOW)
    narrow, wide = (
        (energies * beside)[which].max(0, initial=0) for which in (is_narrow, ~is_narrow)
    )
    bottom = np.where(
        narrow > wide, np.minimum(frequencies / BELOW, HIGHEST_STORM), frequencies / BELOW
    )
    profile_frequencies = closeup.frequencies[closeup.profile_rows]
    first = np.searchsorted(profile_frequencies, bottom).clip(max=len(above) - 2)

    def is_alone(last: np.ndarray) -> np.ndarray:
        """Test the band from the row `first` up to the row before `last`."""
        core, before, after = (each[first, columns] - each[last, columns] for each in sums)
        scatter = np.sqrt((widths[first] - widths[last]) / FLANK.duration)
        return np.asarray(core + scatter > LEAST_RISE * (np.maximum(before, after) - scatter))

    # What is broadband is no sweep, so it may also have something else going on above it.
    nearby = np.searchsorted(profile_frequencies, ABOVE * frequencies).clip(first + 1)
    return np.asarray(
        is_alone(np.full_like(first, len(above) - 1)) | (is_alone(nearby) & (wide > narrow))
    )


def _extent(closeup: Closeup, row: int, column: int, flanks: Map) -> Span:
    """Give the time for which a pulse keeps a hundredth of its power, as far as noise shows it."""
    time, _ = closeup.peak(row, column)
    near = slice(max(column - 1, 0), column + 2)
    contrasts = closeup.loudest[:, near].max(1) / flanks
    # The lowest Q has the shortest tiles, and those above a storm see the pulse alone.
    best = int(np.argmax(contrasts / np.maximum(flanks / 3, 1) * (closeup.qs == closeup.qs.min())))
    best = best if contrasts[best] >= min(2 * LIT, contrasts[row]) else row
    fall = min(max(contrasts[best] / (0.7 * LIT), 2), 100)
    middle = Span(time, time).padded(closeup.durations[best] / 2)
    times, tiles = closeup.tiles(best, middle.padded(FLANK.end))
    step = times[1] - times[0]
    lit = runs(tiles > flanks[best] * contrasts[best] / fall, times[0] - step / 2, step)
    seen = hull([middle, *filter(middle.padded(step).overlaps, lit)])
    # The tile's own length adds to the pulse's in quadrature.
    blur = 2 * math.sqrt(2 * math.log(fall)) * closeup.durations[best]
    excess = seen.duration - math.sqrt(max(seen.duration**2 - blur**2, seen.duration**2 / 3))
    return hull([middle, seen.padded(-excess / 2)])
