"""Lines and bands whose spectrum changed against the reference: what whitening hides."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import ndimage

from dante.annotate.observing import Observing, read_observing
from dante.profile import DEFAULT
from dante.release.read import Release
from dante.release.schema import polars_schema

LINE_CHANGE = math.log(1.5)
BAND_CHANGE = math.log(2.0)
"""Smaller changes are not reported. All levels are logarithms of amplitude spectra."""
OVERALL_DRIFT = math.log(1.25)
BEYOND_ORDINARY = math.log(1.25)
ORDINARY = (0.05, 0.95)
"""The reference's spectrum counts as ordinary between these quantiles of its shards."""

SCATTER = 0.9
"""A bin's level scatters by this, over the root of the seconds that it was estimated from."""
DEVIATIONS = 6.0
FEWEST_SECONDS = 16.0
CONTINUUM_BINS = 33
"""A running median over this many bins passes under lines, which are at most half as wide."""
CONTINUUM_SCATTER = 0.35
"""The continuum scatters by this share of one bin's scatter."""
NARROWEST_BAND = CONTINUUM_BINS // 2 + 1
WANDER_BANDS_PER_OCTAVE = 32
NYQUIST_SHARE = 0.83
"""Anti-aliasing filters set in above this share of the Nyquist frequency."""

Levels = NDArray[np.float32]


class _Spectra(NamedTuple):
    """Holds the shards that are long enough. Levels are [shard, frequency], and NaN if unknown."""

    spans: NDArray[np.float64]
    seconds: NDArray[np.float64]
    level: Levels
    continuum: Levels

    @property
    def lines(self) -> Levels:
        return np.asarray(np.maximum(self.level - self.continuum, 0))


def spectrum_changes(catalogue: Release, reference: Release) -> pl.DataFrame:
    """Make the table `spectrum_changes`, for the detectors and frequencies of both releases."""
    now, before = read_observing(catalogue), read_observing(reference)
    rows = [
        (ifo, *change)
        for ifo in now.keys() & before.keys()
        for change in _changes(_spectra(now[ifo]), _spectra(before[ifo]), now[ifo].frequencies)
    ]
    table = pl.DataFrame(rows, polars_schema("spectrum_changes"), orient="row")
    return table.sort("ifo", "fstart", "kind", "ratio")


def _spectra(observing: Observing) -> _Spectra:
    seconds = observing.seconds(observing.starts, observing.ends)
    enough = seconds >= FEWEST_SECONDS
    level = np.log(observing.spectra[enough])
    continuum = np.full_like(level, np.nan)
    frequencies, (lowest, highest) = observing.frequencies, DEFAULT.scan.band
    for own, smooth in zip(level, continuum, strict=True):
        if (known := np.isfinite(own)).any():
            # Outside the band, filters and not the detector shape the spectrum.
            top = min(highest, NYQUIST_SHARE * frequencies[known][-1])
            known &= (frequencies >= lowest) & (frequencies <= top)
            smooth[known] = ndimage.median_filter(own[known], CONTINUUM_BINS, mode="nearest")
    level[np.isnan(continuum)] = np.nan
    spans = np.column_stack([observing.starts, observing.ends])
    return _Spectra(spans[enough], seconds[enough], level, continuum)


def _changes(
    now: _Spectra, before: _Spectra, frequencies: NDArray[np.float64]
) -> Iterator[tuple[str, float, float, float, float, float, float]]:
    """Yield one detector's rows of the table, without the column that names the detector."""
    if not len(now.level) or not len(before.level):
        return
    scatter = SCATTER * np.sqrt(1 / now.seconds + 1 / np.median(before.seconds))
    noise = (DEVIATIONS * scatter[:, None]).astype(np.float32)
    half_bin = frequencies[1] / 2
    for kind, sign, change, shown in (
        *_line_changes(now, before, noise, frequencies),
        *_band_changes(now, before, noise),
    ):
        for bins in _runs(
            np.flatnonzero(shown.any(axis=0)), gap=NARROWEST_BAND if kind == "band" else 0
        ):
            shards = shown[:, bins].any(axis=1)
            sizes = np.where(shown[shards, bins], sign * change[shards, bins], np.nan)
            size = np.nanmedian(sizes) if kind == "band" else np.median(np.nanmax(sizes, axis=1))
            spans, band = now.spans[shards], frequencies[bins]
            ratio, hours = math.exp(sign * size), float(np.diff(spans).sum()) / 3600
            start, end = float(spans.min()), float(spans.max())
            yield kind, band[0] - half_bin, band[-1] + half_bin, ratio, start, end, hours


_Finding = tuple[str, int, Levels, NDArray[np.bool_]]
"""A finding is a kind, a direction, the change in level and where it counts: [shard, frequency]."""


def _line_changes(
    now: _Spectra, before: _Spectra, noise: Levels, frequencies: NDArray[np.float64]
) -> Iterator[_Finding]:
    least = np.maximum(noise, LINE_CHANGE)
    change = now.level - _quantiles(before.level, 0.5)
    lines, (steady, occasional) = now.lines, _quantiles(before.lines, ORDINARY)
    # A line must change both in strain and in its height over the continuum.
    yield "line", 1, change, (change > least) & _stands_out(lines, occasional, least, frequencies)
    yield "line", -1, change, (-change > least) & _stands_out(steady, lines, least, frequencies)


def _stands_out(
    lines: Levels, others: Levels, least: Levels, frequencies: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """Mark where `lines` exceed `others` by `least`, unless one of `others` has merely moved."""
    lines, others = (np.nan_to_num(levels) for levels in (lines, others))
    left_behind = np.where(others - _widened(lines) > least / 2, others, 0)
    octaves = np.log2(np.maximum(frequencies, 1))
    _, firsts, band = np.unique(
        np.floor(WANDER_BANDS_PER_OCTAVE * octaves), return_index=True, return_inverse=True
    )
    nearby = _widened(np.maximum.reduceat(left_behind, firsts, axis=-1))[..., band]
    return np.asarray(lines - np.maximum(_widened(others), nearby) > least)


def _band_changes(now: _Spectra, before: _Spectra, noise: Levels) -> Iterator[_Finding]:
    low, typical, high = _quantiles(before.continuum, (ORDINARY[0], 0.5, ORDINARY[1]))
    change = now.continuum - typical
    least = np.maximum(BAND_CHANGE, BEYOND_ORDINARY + CONTINUUM_SCATTER * noise)
    # A brief reference shows no drift of its own, so some of the whole spectrum's is forgiven.
    overall = _quantiles(change.T, 0.5).clip(-OVERALL_DRIFT, OVERALL_DRIFT)[:, None]
    for sign, ordinary in ((1, high), (-1, low)):
        unusual = sign * (now.continuum - ordinary) > BEYOND_ORDINARY
        size = sign * change - np.maximum(sign * overall, 0)
        # On the steep seismic wall a running median smooths nothing, so a band must be wide.
        cores = ndimage.grey_opening(unusual & (size > least), (1, NARROWEST_BAND))
        # Its shoulders belong to it, or noise would cut a band near the limit into pieces.
        shoulders = unusual & (size > least - BEYOND_ORDINARY)
        yield "band", sign, change, ndimage.binary_propagation(cores, np.ones((1, 3)), shoulders)


def _quantiles(levels: Levels, shares: float | tuple[float, ...]) -> Levels:
    """Give the quantiles `shares` of each column's known values."""
    ordered = np.sort(levels, axis=0)  # NaN goes last; np.nanquantile is far slower
    last = np.maximum(np.isfinite(levels).sum(axis=0) - 1, 0)
    return np.asarray(
        ordered[np.rint(np.multiply.outer(shares, last)).astype(int), np.arange(len(last))]
    )


def _widened(levels: Levels) -> Levels:
    return np.asarray(ndimage.maximum_filter1d(levels, 3, axis=-1))


def _runs(bins: NDArray[np.intp], gap: int) -> list[slice]:
    """Find the runs in rising `bins`, bridging up to `gap` missing ones."""
    parts = np.split(bins, np.flatnonzero(np.diff(bins) > gap + 1) + 1)
    return [slice(part[0], part[-1] + 1) for part in parts if len(part)]
