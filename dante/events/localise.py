"""From the windows that passed the threshold to their events."""

import math

import numpy as np
import torch
from torch import Tensor

from dante.detect.score import Background
from dante.events.bursts import column_excess
from dante.events.event import Event
from dante.events.extents import Extent, find_extents, patch_columns
from dante.signal.images import Rendered
from dante.signal.render import loudest_tiles, pixel_frequencies
from dante.strain.spans import Span

EXTENT_FLOOR = 12.0
"""Significance of the pixels that set an event's frequency range; noise seldom reaches it."""
NEAREST_TILES = 0.4
"""In the logarithm of frequency: how far at least from a faint event its peak is sought."""


class Localiser:
    """Finds the events in the windows of `rendered`, cut off at each window's ends."""

    def __init__(self, ifo: str, rendered: Rendered, background: Background) -> None:
        self.ifo, self.rendered, self.background = ifo, rendered, background
        self.scan = rendered.frames.scan
        self.excess = column_excess(rendered.significance, rendered.frames.tiling, self.scan)
        self.tiles = loudest_tiles(rendered.frames)
        self.lit = (rendered.significance.amax(1) > EXTENT_FLOOR).cpu().numpy()

    def events(self, number: int, patches: Tensor) -> list[Event]:
        """Of the window `number`, whose patch scores [row, column] are `patches`."""
        rendered, background, scan = self.rendered, self.background, self.scan
        scale = background.scale(rendered.live[number])
        extents = find_extents(rendered, number, self.excess[number], patches, background)
        origin = float(rendered.frames.starts[number]) + scan.padding
        events = []
        for extent in extents:
            # An event is not to borrow the score of a louder one in the same window.
            others = patch_columns([other.columns for other in extents if other != extent], scan)
            hidden = others & ~patch_columns([extent.columns], scan)
            score = float(scale.score(torch.where(hidden, background.typical, patches)))

            span = Span(*(origin + edge * scan.window / scan.image_size for edge in extent.columns))
            span &= rendered.windows[number]
            time, frequency, q, snr = self._loudest_tile(number, extent)
            time = min(max(time, span.start), span.end)
            band = self._band(number, extent, frequency, q)
            events.append(
                Event(self.ifo, time, *span, frequency, *band, q, snr, score, scale.p_value(score))
            )
        return events

    def _loudest_tile(self, number: int, extent: Extent) -> tuple[float, float, float, float]:
        """Its GPS time, frequency, Q and SNR, as Omicron defines it."""
        frames, scan = self.rendered.frames, self.scan
        first, last = map(int, extent.columns)
        tiles = self.tiles[number, :, first:last].cpu().numpy()
        if extent.frequency:
            distances = np.abs(np.log(frames.tiling.row_frequencies / extent.frequency))
            tiles = tiles * (distances < max(2 * extent.width, NEAREST_TILES))[:, None]
        row, column = divmod(int(tiles.argmax()), last - first)

        group, inside = frames.tiling.group_of(row)
        rows = frames.tiling.rows[group]
        each = round(rows.rate * scan.window / scan.image_size)
        before = round(rows.rate * scan.padding) + (first + column) * each
        energy, tile = frames.energies[group][number, inside, before : before + each].max(0)
        time = float(frames.starts[number]) + (before + int(tile)) / float(rows.rate)
        snr = math.sqrt(max(2 * float(energy / frames.means[number, row]) - 2, 0))
        return time, float(rows.frequencies[inside]), rows.q, snr

    def _band(self, number: int, extent: Extent, frequency: float, q: float) -> tuple[float, float]:
        """Hertz: what the loudest tile, the lit pixels and the event's box cover."""
        half_band = math.sqrt(math.pi) * frequency / q
        lit = self.lit[number, :, slice(*map(int, extent.columns))].any(1)
        edges = [frequency - half_band, frequency + half_band]
        edges += pixel_frequencies(self.scan.band, self.scan.image_size)[lit].tolist()
        if extent.frequency and extent.width:
            box = extent.frequency * np.exp([-extent.width, extent.width])
            edges += box.clip(*self.rendered.frames.tiling.band).tolist()
        return min(edges), max(edges)
