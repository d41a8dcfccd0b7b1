"""Lines: what lasts longer than a window at one frequency, or drifts slowly.

A line that is always there is part of the spectrum, and whitening hides it. One that comes, goes
or drifts is tracked here in the spectrogram, so that it can be notched out and listed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from dante.profile import LINE_SECONDS, ScanSettings
from dante.strain.bands import Band
from dante.strain.line import Line
from dante.strain.spans import Span

STEP_SECONDS = 4
"""A line is sought in means of twice this many seconds, taken this far apart."""
FAINTEST = 2.6
"""A line's power over the noise's. Noise reaches it in about one such mean in a thousand."""
NEIGHBOURS = Band(2.0, 5.0)
"""Hertz from a line, on both sides. Scattering fills these too, even if it repeats exactly."""
CONTRAST = 1.6
"""A line's power over the highest of its neighbours."""
LEAST_DUTY = 0.8
"""The share of its time for which a line is on. Less is a train of glitches."""
STEADY_CONTRAST = 2.0
"""The amplitude over the spectrum around it, for a line that is on throughout."""


@dataclass(frozen=True)
class Spectrogram:
    """The Welch segments around a block."""

    times: NDArray[np.float64]
    """The GPS time at the middle of each segment."""
    power: Tensor
    """Squared strain per hertz: [segment, frequency], every 1 / fft_length Hz from zero."""


class Track(NamedTuple):
    """A line that changes, with a value for each segment in which it is on."""

    span: Span
    times: NDArray[np.float64]
    frequencies: NDArray[np.float64]
    amplitudes: NDArray[np.float64]
    stands_out: bool
    """Whether whitening would leave it visible."""

    def during(self, span: Span) -> Line | None:
        """Give the part of the line in `span`, if there is one."""
        if not self.span.overlaps(span):
            return None
        middle = np.abs(self.times - sum(span) / 2)
        near = middle <= max(span.duration / 2 + 1, middle.min())
        hertz, amplitude = self.frequencies[near], float(np.median(self.amplitudes[near]))
        band = float(hertz.min()), float(hertz.max())
        mean = float(hertz.mean().clip(*band))
        return Line(*(self.span & span), mean, *band, amplitude, changes=True)


def find_tracks(
    spectrogram: Spectrogram, asd: Tensor, band: Band, scan: ScanSettings
) -> list[Track]:
    """Find the lines in `band` that begin, end or move within the spectrogram."""
    hop = scan.fft_length / 2
    each = round(STEP_SECONDS / hop)
    if len(spectrogram.times) * hop <= LINE_SECONDS:
        return []
    relative = (spectrogram.power / asd.square()).float()
    steps = functional.avg_pool1d(relative.mT, each).mT
    # A line that is on for most of the context is in `asd` too, and shows against its off time.
    quietest = steps.unfold(0, 3, 1).mean(-1).amin(0)
    noise = (6 * quietest).clamp(1e-12, 1)
    means = (steps[:-1] + steps[1:]) / 2 / noise
    lit = ((means > FAINTEST) & (means > CONTRAST * _neighbours(means, scan))).cpu().numpy()
    hertz = np.arange(lit.shape[1]) / scan.fft_length
    lit &= (hertz >= band.low) & (hertz <= band.high)

    # A loud glitch hides a line for two means, so gaps of that length are bridged.
    bridged = lit.copy()
    bridged[1:] |= lit[:-1]
    bridged[:-1] |= lit[1:]
    bridged[:, 1:] |= bridged[:, :-1].copy()
    labels, _ = ndimage.label(bridged, np.ones((3, 3)))
    tracks: list[Track] = []
    for label, (rows, bins) in enumerate(ndimage.find_objects(labels), start=1):
        if (rows.stop - rows.start) * STEP_SECONDS >= LINE_SECONDS:
            bins = slice(max(bins.start - 2, 0), bins.stop + 2)
            own = means[:, bins].cpu().numpy() * (lit[:, bins] & (labels[:, bins] == label))
            seen = np.flatnonzero(own.any(1))
            segments = np.arange(seen[0] * each, min((seen[-1] + 3) * each, len(relative)))
            ridge = np.interp(segments, (seen + 1) * each - 0.5, bins.start + own[seen].argmax(1))
            tracks += _follow(
                spectrogram, relative, noise, segments, ridge.round().astype(int), scan
            )
    return tracks


def _neighbours(means: Tensor, scan: ScanSettings) -> Tensor:
    """Give the highest value among each bin's neighbours: [step, frequency]."""
    near, far = (round(hertz * scan.fft_length) for hertz in NEIGHBOURS)
    highest = functional.max_pool1d(functional.pad(means, (far, far)), far - near + 1, stride=1)
    return torch.maximum(highest[:, : means.shape[1]], highest[:, -means.shape[1] :])


def _follow(
    spectrogram: Spectrogram,
    relative: Tensor,
    noise: Tensor,
    segments: NDArray[np.int64],
    ridge: NDArray[np.int64],
    scan: ScanSettings,
) -> Iterator[Track]:
    """Measure a candidate along its `ridge` of bins, and yield it if it lasts and is steady."""
    bins = (ridge[:, None] + np.arange(-2, 3)).clip(0, len(noise) - 1)
    cells = torch.from_numpy(segments)[:, None], torch.from_numpy(bins)
    power, whitened, floor = (
        values.cpu().numpy()
        for values in (spectrogram.power[cells], relative[cells], noise[cells[1]])
    )
    level = ndimage.median_filter((whitened / floor)[:, 1:4].max(1), 3, mode="nearest")
    on = np.flatnonzero(level > max(1.5 * FAINTEST, np.median(level) / 10))
    if not len(on):
        return
    own = slice(on[0], on[-1] + 1)
    times = spectrogram.times[segments][own]
    span = Span(float(times[0]), float(times[-1])).padded(scan.fft_length / 4)
    # Segments blur each end by up to a second, and what just fills a window is still a glitch.
    if (
        span.duration > LINE_SECONDS + scan.fft_length
        and (level[own] > FAINTEST).mean() > LEAST_DUTY
    ):
        hertz = (power * bins).sum(1) / power.sum(1) / scan.fft_length
        hertz = ndimage.median_filter(hertz[own], 7, mode="reflect")
        amplitudes = np.sqrt(2 * power[own].sum(1) / scan.fft_length)
        stands_out = np.quantile(whitened[own].max(1), 0.75) > 1.5 * FAINTEST
        yield Track(span, times, hertz, amplitudes, bool(stands_out))


def lines_during(
    span: Span, tracks: list[Track], asd: NDArray[np.float64], band: Band, scan: ScanSettings
) -> list[Line]:
    """List the parts of `tracks` in `span`, and the steady lines that may continue one."""
    around = ndimage.median_filter(asd, 8 * scan.fft_length + 1)
    peaks = (asd > STEADY_CONTRAST * around) & (asd == ndimage.maximum_filter1d(asd, 5))
    lines = [line for track in tracks if (line := track.during(span))]
    for peak in np.flatnonzero(peaks[:-2]).tolist():
        hertz = float(peak / scan.fft_length)
        tracked = any(np.abs(track.frequencies - hertz).min() <= 1 for track in tracks)
        if band.low <= hertz <= band.high and not tracked:
            bins = np.arange(max(peak - 2, 0), peak + 3)
            hertz = float(np.average(bins, weights=asd[bins] ** 2) / scan.fft_length)
            amplitude = float(np.sqrt(2 * np.sum(asd[bins] ** 2) / scan.fft_length))
            lines.append(Line(*span, hertz, hertz, hertz, amplitude, changes=False))
    return lines
