"""Windows and their context, both fixed on the GPS grid so that file cuts change nothing."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from dante.profile import ScanSettings
from dante.strain.spans import Span, subtract
from dante.strain.stretches import Stretch

SHORTEST_STRETCH = 8
"""A stretch of fewer seconds gives no usable spectrum."""


class Window(NamedTuple):
    """A window is time that was analysed or, if there is a `reason`, skipped."""

    span: Span
    reason: str | None
    score: float | None = None
    threshold: float | None = None
    p_value: float | None = None
    whitened_rms: float | None = None
    reference_p_value: float | None = None
    fstart: float | None = None
    """The analysed band begins at this frequency, in hertz."""
    fend: float | None = None

    @property
    def flagged(self) -> bool:
        return self.score is not None and self.threshold is not None and self.score > self.threshold


@dataclass(frozen=True)
class Block:
    """A block is consecutive windows of one stretch that share a spectrum and row medians."""

    stretch: Stretch
    windows: tuple[Span, ...]
    """Each span to analyse is a cell of the window grid, or part of one."""
    context: Span
    """The noise is estimated from this time, which includes the windows."""


def plan_blocks(stretches: Iterable[Stretch], span: Span, scan: ScanSettings) -> list[Block]:
    """Cover each instant of `span` that whitening leaves usable with exactly one window."""
    blocks = []
    taken: list[Span] = []
    # Where files of different rates overlap, the wider band goes first, and then the longer.
    for stretch in sorted(stretches, key=lambda s: (-s.rate, -s.span.duration)):
        if stretch.span.duration < SHORTEST_STRETCH:
            continue
        usable = stretch.span.padded(-scan.edge)
        for free in subtract(usable & span, taken):
            for cell in free.cells(scan.context):
                windows = tuple((cell & free).split(scan.window))
                blocks.append(Block(stretch, windows, _slide_inside(cell, usable, scan.window)))
        taken.append(usable)
    return sorted(blocks, key=lambda block: block.windows[0])


def _slide_inside(cell: Span, usable: Span, step: int) -> Span:
    """Move `cell` by whole windows into `usable`, so that a stretch's ends get a full context."""
    first = math.floor(usable.start / step) * step
    last = math.ceil(usable.end / step) * step
    start = max(first, min(cell.start, last - cell.duration))
    return Span(start, start + cell.duration) & usable
