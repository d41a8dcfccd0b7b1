"""The quiet time in a study's strain, and where each injection of the mock data challenge goes."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, cycle, groupby, islice, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.stats import gamma

from dante.errors import DanteError
from dante.profile import FULL_RATE
from dante.simulate.glitches import Glitch
from dante.simulate.injections import CELL, SCENE, Room
from dante.simulate.waveforms import ALL_SHAPES
from dante.strain.plan import Shard, spread
from dante.strain.spans import Span, merge
from dante.studies.testbed import Testbed

OCTAVES = 12.5 * 2.0 ** np.arange(7)
"""Octave bands begin at these frequencies (Hz), and the last reaches 1,600 Hz."""
LONGEST_BOX = 4
"""A box lasts at most this many seconds."""
QUIET_LIMIT = 20.0
"""A quiet cell's `box_excess` is lower. A blip of SNR 8 reaches it, and Gaussian noise seldom."""
SURVEYED_SCENES = 50


class Scene(NamedTuple):
    """A scene is the quiet cells of one shard in one cell of the scene grid."""

    shard: Shard
    cells: tuple[Span, ...]


class Visit(NamedTuple):
    """A visit is injections of different shapes that are made together, with SNR still unset."""

    scene: Scene
    glitches: list[Glitch]


def box_excess(white: NDArray[np.floating]) -> float:
    """Give minus the log of the least p-value of the power in any box of an octave and up to 4 s.

    This takes whitened samples at the full rate, and shares no Q tile or image with a search.
    """
    seconds = len(white) / FULL_RATE
    spectrum = fft.rfft(white.astype(float))
    excess = 0.0
    for low in OCTAVES:
        power = np.abs(fft.ifft(spectrum[round(low * seconds) : round(2 * low * seconds)])) ** 2
        sums = np.cumsum(power / np.median(power) * np.log(2))
        sizes = 2 ** np.arange(int(np.log2(LONGEST_BOX * low)) + 1)
        largest = [np.max(sums[size:] - sums[:-size]) for size in sizes]
        excess = max(excess, -np.log(max(gamma.sf(largest, sizes).min(), 1e-300)))
    return excess


def quiet_scenes(testbed: Testbed, quiet_cells: Callable[[Shard], list[Span]]) -> Iterator[Scene]:
    """Yield scenes spread over all time, however few are taken, and outside calibration time."""
    reserved = {shard for ifo in testbed.detectors for shard in testbed.calibration_shards(ifo)}
    for shard in spread([shard for shard in testbed.shards if shard not in reserved]):
        cells = quiet_cells(shard) if testbed.source else shard.span.cells(CELL)
        for _, together in groupby(cells, key=lambda cell: cell.start // SCENE):
            yield Scene(shard, tuple(together))


def lay_out(scenes: Iterator[Scene], shapes: Sequence[str], trials: int, seed: int) -> list[Visit]:
    """Place `trials` injections of each shape at random times. More trials move no earlier one.

    A small source's scenes are visited again and again. Injections cross the ends of cells
    as often as chance has it, unless no two quiet cells touch.
    """
    first = list(islice(scenes, SURVEYED_SCENES))
    if not first:
        raise DanteError(f"the source has no whole, quiet window of {CELL} s")
    crossing = any(len(merge(scene.cells)) < len(scene.cells) for scene in first)
    coming = cycle(chain(first, scenes))
    visits: list[Visit] = []
    room = Room([])
    for trial, shape in product(range(trials), shapes):
        random = np.random.default_rng([seed, trial, *shape.encode()])
        waveform = ALL_SHAPES[shape](random)
        offset = random.uniform(0, CELL if crossing else CELL - len(waveform) / FULL_RATE)
        if visits and any(glitch.shape == shape for glitch in visits[-1].glitches):
            room = Room([])
        while (time := room.place(waveform, offset)) is None:
            visits.append(Visit(next(coming), []))
            room = Room(visits[-1].scene.cells)
        visits[-1].glitches.append(Glitch(shape, time, 0.0, waveform))
    return [visit for visit in visits if visit.glitches]
