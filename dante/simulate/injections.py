"""Placing injections so that no two share a window, and the blocks that show them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from dante.profile import FULL_RATE, ScanSettings
from dante.simulate.glitches import Glitch, inject
from dante.simulate.noise import Noise
from dante.simulate.waveforms import Samples
from dante.strain.spans import Span, hull, subtract
from dante.strain.stretches import Stretch
from dante.strain.windows import Block, plan_blocks

CELL = 32
"""Injections are kept apart, and false alarms counted, in GPS cells of this many seconds."""
SCENE = 256
"""The cells of this many seconds receive their injections together."""
GUARD = 2
"""Whitening and long tiles spread an injection over this many seconds."""
CHEAP_GAP = 8
"""Encoding this many windows that are not needed costs as much as rendering a block again."""


class Room:
    """Hands out quiet cells to injections."""

    def __init__(self, cells: Iterable[Span]) -> None:
        self._free = list(cells)
        self._taken: list[Span] = []

    def place(self, waveform: Samples, offset: float) -> float | None:
        """Start `waveform` `offset` seconds into the first cell with room; give its middle's time.

        It may run on into the next cell, if that is free. None if there is no such place.
        """
        seconds = len(waveform) / FULL_RATE
        for cell in self._free:
            span = Span(0, seconds).shifted(cell.start + offset)
            felt = span.padded(GUARD)
            if not subtract(span, self._free) and not any(map(felt.overlaps, self._taken)):
                self._taken += filter(span.overlaps, self._free)
                self._free = [other for other in self._free if not other.overlaps(felt)]
                return span.start + seconds / 2
        return None


def blocks_showing(
    spans: Sequence[Span],
    stretches: Iterable[Stretch],
    glitches: Sequence[Glitch],
    scan: ScanSettings,
    noise: Noise | None = None,
) -> Iterator[Block]:
    """Yield the windows that overlap `spans`, as a scan would see them with `glitches` added."""
    whole = hull(hull(spans).cells(scan.window))
    near = (s.crop(whole.padded(scan.reach)) for s in stretches if s.span.overlaps(whole))
    gap = 0 if scan.rendering == "paper" else CHEAP_GAP
    for block in plan_blocks((inject(s, glitches, noise) for s in near), whole, scan):
        needed = np.flatnonzero([any(map(window.overlaps, spans)) for window in block.windows])
        for run in np.split(needed, np.flatnonzero(np.diff(needed) > gap + 1) + 1):
            if len(run):
                yield replace(block, windows=block.windows[run[0] : run[-1] + 1])
