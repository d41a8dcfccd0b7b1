"""From a window that passed the threshold to the parts of events that it holds."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.detect.score import Background
from dante.events.bursts import find_bursts
from dante.events.closeup import COLUMNS_PER_SECOND, Closeup, Values
from dante.events.event import Part
from dante.events.extents import Extent, find_extents, patch_columns
from dante.events.portraits import Framing
from dante.events.pulses import LIT
from dante.events.regions import HIGHEST_ARCH, Region, find_regions
from dante.profile import JOINING_GAP
from dante.signal.images import Rendered, window_in_frame
from dante.strain.bands import Band
from dante.strain.spans import Span, runs

MARGIN = 2
"""A window looks these seconds beyond its ends, so that it cuts events as its neighbours do."""
BAND_FLOOR = 14.0
"""The significance of the tiles that set an event's frequency range; noise seldom reaches it."""
NEAREST_TILES = 0.4
"""A faint event's peak is sought at least this far from it, in the logarithm of frequency."""
OWN_PEAK = 20.0
"""The energy that a part's own peak needs, if its loudest tile is spill from elsewhere."""
FLAT_TOP = 0.75
"""An arch that keeps half its peak's energy for these seconds is timed by its middle."""
SKIRT_SPILL, SKIRT_SECONDS = 0.1, 0.15
"""Whitening gives a glitch skirts of up to this share of its energy, which fade in this time."""
FILTER_SPILL = 0.003
"""The share of a glitch's energy that the whitening filter can put into one tile nearby."""


class Found(NamedTuple):
    """This is a part of an event, in the window of its batch that has this `number`."""

    number: int
    part: Part
    framing: Framing


class Localiser:
    """Finds the events in the window `number` of `rendered`. Times count from its frame's start."""

    def __init__(self, ifo: str, rendered: Rendered, number: int) -> None:
        self.ifo, self.rendered, self.number = ifo, rendered, number
        self.frame = rendered.frames.only(number)
        self.scan, self.origin = self.frame.scan, float(self.frame.starts[0])
        self.window = rendered.windows[number].shifted(-self.origin)
        self.band = self.frame.whiteners[0].noise.passband.band
        seen = window_in_frame(self.scan).padded(min(MARGIN, self.scan.padding))
        self.closeup = Closeup.of(self.frame, seen)

    def find(self, patches: Tensor, background: Background) -> list[Found]:
        """Give the window's parts in order of time. `patches` [row, column] are its scores."""
        (bursts,) = find_bursts(self.frame, self.closeup.span)
        extents = find_extents(self.rendered, self.number, bursts, patches, background)
        regions = [
            (region, extent)
            for extent in extents
            if extent.span.overlaps(self.window)
            for region in find_regions(self.closeup, extent.span)
            if region.span.overlaps(self.window)
        ]
        scale = background.scale(self.rendered.live[self.number])
        lit = [extent.span for extent in extents]
        found = []
        for region, extent in regions:
            # An event is not to borrow the score of a louder one in the same window.
            own = patch_columns([extent.span & region.span.padded(0.3)], self.scan)
            hidden = patch_columns(lit, self.scan) & ~own
            score = float(scale.score(torch.where(hidden, background.typical, patches)))
            part = self._part(region, extent, score, scale.p_value(score))
            found.append(Found(self.number, part, self._framing(region, part)))
        return sorted(found, key=lambda each: each.part.time)

    def _part(self, region: Region, extent: Extent, score: float, p_value: float) -> Part:
        closeup, span = self.closeup, region.span & self.window
        own = closeup.inside(span) & ~closeup.inside(*region.crossed_by)
        own = own if own.any() else closeup.inside(span)
        row, column, is_tail = self._loudest_tile(region, extent, own)
        time, energy = closeup.peak(row, column)
        # A window's end is the next one's start. The allowance covers a GPS time's rounding.
        is_tail |= not self.window.start <= time < self.window.end - 1e-6
        frequency, q = float(closeup.frequencies[row]), float(closeup.qs[row])
        if frequency < HIGHEST_ARCH and not region.pulse:
            time = self._middle_of_top(own, row, column) or time
        time = min(max(time, span.start), span.end)
        # A box shows only roughly how long a faint event lasts, so it may go on in the next window.
        seen = region.span
        if extent.width and not self.window.padded(-JOINING_GAP).covers(seen):
            seen = seen.padded(JOINING_GAP) & region.room
        return Part(
            self.ifo,
            self.origin + time,
            *span.shifted(self.origin),
            frequency,
            *self._band(region, extent, own, row),
            q,
            math.sqrt(max(2 * energy - 2, 0)),  # as Omicron defines it
            score,
            p_value,
            seen_from=self.origin + seen.start,
            seen_until=self.origin + seen.end,
            in_storm=region.pulse is not None,
            is_tail=is_tail,
        )

    def _loudest_tile(
        self, region: Region, extent: Extent, own: NDArray[np.bool_]
    ) -> tuple[int, int, bool]:
        """Give the row and column of a part's peak in its `own` columns, and if it is a tail."""
        closeup, rows = self.closeup, np.arange(len(self.closeup.qs))
        columns = np.flatnonzero(own)[closeup.loudest[:, own].argmax(1)]
        energies = closeup.loudest[rows, columns]
        allowed = (closeup.frequencies >= self.band.low) & (closeup.frequencies <= self.band.high)
        if region.pulse:
            allowed &= rows == region.pulse.row
        elif extent.frequency:
            distances = np.abs(np.log(closeup.frequencies / extent.frequency))
            allowed &= distances < max(2 * extent.width, NEAREST_TILES)
        if not region.pulse and (energies * allowed).max() < OWN_PEAK:
            # No tile stands out from noise, so only rows with an excess over all the time count.
            tiles = np.maximum(own.sum() / COLUMNS_PER_SECOND / closeup.durations / 3.5, 1)
            excess = np.maximum((closeup.mean[:, own].mean(1) - 1) * np.sqrt(tiles), 0) * allowed
            allowed &= excess >= 0.6 * excess.max()
        loudest = int(np.argmax(energies * allowed))
        is_own = energies >= self._spill(columns, own, of_neighbours=not region.pulse)
        best = int(np.argmax(energies * (allowed & is_own)))
        if (allowed & is_own)[best] and (
            best == loudest or energies[best] >= min(OWN_PEAK, 0.7 * energies[loudest])
        ):
            return best, int(columns[best]), False
        return loudest, int(columns[loudest]), True

    def _middle_of_top(self, own: NDArray[np.bool_], row: int, column: int) -> float | None:
        """Give the middle of a flat-topped arch, whose loudest tile may lie anywhere along it."""
        closeup = self.closeup
        is_high = own & (closeup.loudest.max(0) > max(closeup.loudest[row, column] / 2, OWN_PEAK))
        for first, last in runs(is_high, 0, 1, shortest=round(FLAT_TOP * COLUMNS_PER_SECOND)):
            if first <= column < last:
                return float(closeup.times[int(first) : int(last)].mean())
        return None

    def _spill(
        self, columns: NDArray[np.intp], own: NDArray[np.bool_], of_neighbours: bool
    ) -> Values:
        """Give the most energy that what lies outside can leave in each row's tile at `columns`."""
        closeup, times = self.closeup, self.closeup.times[columns]
        outside = ~own if of_neighbours else ~closeup.inside(self.window)
        # A bisquare's sidelobes fall as the sixth power of time, from about four deviations on.
        offsets = np.abs(closeup.times[outside] - times[:, None]) / closeup.durations[:, None]
        shares = np.minimum(1, (4.0 / np.maximum(offsets, 1e-3)) ** 6)
        spill: Values = (closeup.loudest[:, outside] * shares).max(1, initial=0)
        if of_neighbours:
            beyond = ~closeup.inside(self.window)
            gaps = np.abs(closeup.times[beyond] - times[:, None])
            skirts = closeup.loudest[:, beyond].max(0, initial=0) * np.exp(-gaps / SKIRT_SECONDS)
            spill = np.maximum(spill, SKIRT_SPILL * skirts.max(1, initial=0))
        for near, energy in self.frame.whiteners[0].spoiled_energies(self.origin):
            inside = (times >= near.start - self.origin) & (times <= near.end - self.origin)
            spill = np.maximum(spill, inside * FILTER_SPILL * energy)
        return spill

    def _band(self, region: Region, extent: Extent, own: NDArray[np.bool_], row: int) -> Band:
        """Give the band that the loudest tile, the lit tiles and a faint event's box cover."""
        closeup, frequency = self.closeup, float(self.closeup.frequencies[row])
        half_band = math.sqrt(math.pi) * frequency / float(closeup.qs[row])
        tiles = np.maximum(closeup.frequencies / closeup.qs / 2, 1)  # in a seventh of a second
        floors = BAND_FLOOR + np.log(tiles)
        if region.pulse:
            floors = np.maximum(floors, LIT * region.pulse.flanks)
        lit = closeup.loudest[:, own].max(1) > floors
        edges = [frequency - half_band, frequency + half_band, *closeup.frequencies[lit]]
        if extent.frequency and extent.width and not region.pulse:
            edges += [extent.frequency * math.exp(side * extent.width) for side in (-1, 1)]
        return Band(*np.clip([min(edges), max(edges)], *self.band).tolist())

    def _framing(self, region: Region, part: Part) -> Framing:
        peak, seen = part.time - self.origin, self.closeup.span
        room = Span(
            region.room.start if region.room.start > seen.start else -math.inf,
            region.room.end if region.room.end < seen.end else math.inf,
        )
        return Framing(
            region.span.shifted(-peak),
            room.shifted(-peak),
            goes_on=not seen.padded(-JOINING_GAP / 2).covers(region.span),
            in_storm=part.in_storm,
            crossed_by=tuple(span.shifted(-peak) for span in region.crossed_by),
            top=part.fend,
        )
