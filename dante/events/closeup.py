"""A flagged window's tiles at a finer step than its image has, for telling its events apart."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from dante.signal.frames import Frames
from dante.strain.spans import Span

COLUMNS_PER_SECOND = 56
PROFILE_Q = 11.0
"""The plane nearest this Q follows power in time: it resolves an arch's height and its ends."""

Map = NDArray[np.float32]
Values = NDArray[np.float64]


@dataclass(frozen=True)
class Closeup:
    """Energy over the noise's, [row of any plane, column]. Times count from the frame's start."""

    frame: Frames
    span: Span
    loudest: Map
    """The loudest tile in each column, less what an uncertain median may add."""
    mean: Map

    @classmethod
    def of(cls, frame: Frames, span: Span) -> "Closeup":
        """Pool the tiles of a single frame over `span`, which counts whole seconds."""
        columns, planes = round(span.duration * COLUMNS_PER_SECOND), range(len(frame.tiling.qs))
        loudest, mean = (
            torch.cat([frame.pooled(plane, pooling, span, columns)[0] for plane in planes])
            for pooling in ("max", "mean")
        )
        loudest /= frame.median_corrections[:, None]
        return cls(frame, span, loudest.cpu().numpy(), mean.cpu().numpy())

    @property
    def frequencies(self) -> Values:
        return self.frame.tiling.row_frequencies

    @property
    def qs(self) -> Values:
        return self.frame.tiling.row_qs

    @cached_property
    def durations(self) -> Values:
        """Give the deviation in time of each row's tiles, in seconds."""
        return self.qs / (4 * math.pi * self.frequencies)

    @cached_property
    def times(self) -> Values:
        """Give the middle of each column."""
        return self.span.start + (np.arange(self.mean.shape[1]) + 0.5) / COLUMNS_PER_SECOND

    @cached_property
    def profile_rows(self) -> slice:
        """Give the rows of the plane that follows power in time."""
        qs = np.array(self.frame.tiling.qs)
        return self.frame.tiling.plane_rows(int(np.abs(np.log(qs / PROFILE_Q)).argmin()))

    @cached_property
    def profile_hertz(self) -> Values:
        """Give the band that each of those rows stands for. Energy times it is energy a second."""
        shares = self.frame.shares[0, self.profile_rows].cpu().numpy()
        return np.asarray(np.gradient(self.frequencies[self.profile_rows]) * (shares > 0.5))

    def columns(self, span: Span) -> slice:
        """Give the columns that `span` touches."""
        first, last = ((edge - self.span.start) * COLUMNS_PER_SECOND for edge in span & self.span)
        return slice(math.floor(first + 1e-6), math.ceil(last - 1e-6))

    def inside(self, *spans: Span) -> NDArray[np.bool_]:
        """Mark the columns that one of `spans` touches."""
        marked = np.zeros(len(self.times), bool)
        for span in spans:
            marked[self.columns(span)] = span.overlaps(self.span)
        return marked

    def tiles(self, row: int, span: Span) -> tuple[Values, Values]:
        """Give the times and the energies of a row's own tiles in `span`, and one on each side."""
        group, inside = self.frame.tiling.group_of(row)
        rate, energies = self.frame.tiling.rows[group].rate, self.frame.energies[group][0, inside]
        first = max(math.floor(span.start * rate) - 1, 0)
        own = energies[first : math.ceil(span.end * rate) + 2] / self.frame.means[0, row]
        return (first + np.arange(len(own))) / rate, own.double().cpu().numpy()

    def peak(self, row: int, column: int) -> tuple[float, float]:
        """Give the time of a column's loudest tile, finer than the tiles lie, and its energy."""
        middle = float(self.times[column])
        times, energies = self.tiles(row, Span(middle, middle).padded(0.5 / COLUMNS_PER_SECOND))
        step = times[1] - times[0]
        near = np.abs(times - middle) <= max(0.5 / COLUMNS_PER_SECOND, step) + 1e-9
        top = int(np.where(near, energies, -1).argmax())
        if not 0 < top < len(times) - 1:
            return float(times[top]), float(energies[top])
        # Near its peak a pulse is a Gaussian, so its logarithm is a parabola.
        before, at, after = np.log(energies[top - 1 : top + 2] + 1e-9)
        shift = (after - before) / max(2 * (2 * at - before - after), 1e-9)
        return float(times[top] + step * np.clip(shift, -0.5, 0.5)), float(energies[top])
