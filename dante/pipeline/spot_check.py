"""A few injections into each shard's quiet time measure a release's sensitivity."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple

import numpy as np

from dante.scanner import Scanner
from dante.simulate.glitches import Glitch
from dante.simulate.injections import CELL, SCENE, Room, blocks_showing
from dante.simulate.waveforms import SHAPES
from dante.strain.ingest import ShardStrain
from dante.strain.plan import SHARD_SECONDS
from dante.strain.spans import Span, merge
from dante.strain.windows import Window

CHECKED_SHAPES = ("Blip", "NoiseBlob", "ScatteredLight", "Whistle")
"""These shapes are, in turn, short, broadband, long and low, and swept."""
CHECKED_SNRS = (8.0, 16.0, 32.0)
FEWEST_SCENES = 14
"""A shard needs this many scenes, so that the one scanned again is at most 7% of it."""


class InjectionResult(NamedTuple):
    ifo: str
    shape: str
    snr: float
    found: bool


def spot_check(
    scanner: Scanner,
    strain: ShardStrain,
    windows: Sequence[Window],
    computing: AbstractContextManager[object],
) -> list[InjectionResult]:
    """Make about six injections where the shard's scanned `windows` were not flagged.

    They depend only on the detector and on GPS time, and are made in every second shard. None
    are made in one that is too small to pay for them, or that has no quiet window.
    `computing` is entered only while the scanner works.
    """
    if windows[0].span.start // SHARD_SECONDS % 2 == 0:
        return []
    scan = scanner.profile.scan
    scene, cell = max(SCENE, scan.context), max(CELL, scan.window)
    analysed = [window for window in windows if window.reason is None]
    if sum(window.span.duration for window in analysed) < FEWEST_SCENES * scene:
        return []
    calm = merge(window.span for window in analysed if not window.flagged)
    quiet = [part for span in calm for part in span.split(cell) if part.duration == cell]
    if not quiet:
        return []

    random = np.random.default_rng([int(windows[0].span.start), *scanner.ifo.encode()])
    (chosen,) = quiet[random.integers(len(quiet))].cells(scene)
    glitches = _fill(list(filter(chosen.overlaps, quiet)), random)
    stretches = {block.stretch.span: block.stretch for block in strain.blocks}.values()
    blocks = list(blocks_showing([glitch.span for glitch in glitches], stretches, glitches, scan))
    with computing:
        again = scanner.scan(ShardStrain(blocks, []), described=False)
    flagged = [window.span for window in again.windows if window.flagged]
    return [
        InjectionResult(
            scanner.ifo, glitch.shape, glitch.snr, any(map(glitch.span.overlaps, flagged))
        )
        for glitch in glitches
    ]


def _fill(cells: list[Span], random: np.random.Generator) -> list[Glitch]:
    """Fill `cells` with each shape at most twice, so that none biases the noise estimate."""
    room = Room(cells)
    glitches: list[Glitch] = []
    while not glitches:  # a lone cell has no room for a waveform that crosses its end
        for shape in 2 * random.permutation(CHECKED_SHAPES).tolist():
            waveform = SHAPES[shape](random)
            if (time := room.place(waveform, random.uniform(0, cells[0].duration))) is not None:
                glitches.append(Glitch(shape, time, float(random.choice(CHECKED_SNRS)), waveform))
    return glitches
