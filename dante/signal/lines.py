"""Lines: what lasts longer than a window at one frequency, or drifts slowly.

A line that is always there is part of the spectrum, and whitening hides it. One that comes, goes
or drifts is tracked here in the spectrogram, so that it can be subtracted and listed.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from dante.profile import FULL_RATE, LINE_SECONDS, ScanSettings
from dante.strain.bands import Band
from dante.strain.lines import SAME_LINE, Line
from dante.strain.spans import Span

STEP_SECONDS = 4
"""A line is sought in means of twice this many seconds, taken this far apart."""
FAINTEST = 2.6
"""A line's power over the noise's. Noise reaches it in about one such mean in a thousand."""
NEAREST, FARTHEST = 2.0, 5.0
"""The hertz between which a line's neighbours lie, on both sides of it."""
HIGHEST_COMB = 100.0
"""Below these hertz, periodic scattering makes combs, so a line must top every neighbour."""
NOTCH_HERTZ = (1.5, 8.0)
"""The half width of what is subtracted. It grows with a line's power, as its ends spread wider."""
CONTRAST = 1.6
"""A line's power over that of its neighbours."""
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
    """The squared strain per hertz: [segment, frequency], every 1 / fft_length Hz from zero."""


class Track(NamedTuple):
    """A line that changes, with a value for each segment in which it is on."""

    span: Span
    times: NDArray[np.float64]
    frequencies: NDArray[np.float64]
    amplitudes: NDArray[np.float64]
    excess: float
    """The line's power over the spectrum's, in one bin."""

    @property
    def stands_out(self) -> bool:
        """Tell whether whitening leaves the line visible."""
        return self.excess > 1.5 * FAINTEST

    def repeats(self, other: "Track") -> bool:
        """Tell whether this is mostly the same line as `other`."""
        theirs = np.interp(self.times, other.times, other.frequencies, left=np.inf, right=np.inf)
        return bool(np.median(np.abs(self.frequencies - theirs)) < SAME_LINE)

    def subtract(self, white: Tensor, start: float) -> None:
        """Take the line out of one whitened frame [sample] that begins at GPS `start`, in place."""
        duration = len(white) / FULL_RATE
        if not self.span.padded(4).overlaps(Span(start, start + duration)):
            return
        times = np.arange(len(white)) / FULL_RATE
        cycles = np.cumsum(np.interp(times, self.times - start, self.frequencies)) / FULL_RATE
        carrier = torch.exp(2j * math.pi * torch.from_numpy(cycles % 1).to(white))
        width = float(np.clip(NOTCH_HERTZ[0] * (self.excess / 3e4) ** (1 / 3), *NOTCH_HERTZ))
        hertz = torch.fft.fftfreq(len(white), 1 / FULL_RATE, device=white.device)
        low_pass = torch.exp(-(hertz / width).pow(4).clamp(max=50))
        line = 2 * (torch.fft.ifft(torch.fft.fft(white / carrier) * low_pass) * carrier).real
        on, off = self.span.padded(4).shifted(-start)
        white -= line * torch.from_numpy(np.minimum(times - on, off - times).clip(0, 1)).to(white)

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
    noise = torch.where(quietest < 1 / 6, 2.5 * quietest, 1).clamp(min=1e-12)
    means = (steps[:-1] + steps[1:]) / 2 / noise
    # One that drifts fast is blurred in those means, and shows in a single step if it is loud.
    steps = steps[1:] / noise
    lit = (_is_narrow(means, FAINTEST, scan) | _is_narrow(steps, 3 * FAINTEST, scan)).cpu().numpy()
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
        if (rows.stop - rows.start) * STEP_SECONDS < LINE_SECONDS:
            continue
        own = means[:, bins].cpu().numpy() * (lit[:, bins] & (labels[:, bins] == label))
        # Lines that lie close together share a label, and are taken off one by one.
        while len(seen := np.flatnonzero(own.any(1))) * STEP_SECONDS >= LINE_SECONDS / 2:
            tops = _ridge(own[seen])
            own[seen] *= np.abs(np.arange(own.shape[1]) - tops[:, None]) > NEAREST * scan.fft_length
            segments = np.arange(seen[0] * each, min((seen[-1] + 3) * each, len(relative)))
            ridge = np.interp(segments, (seen + 1) * each - 0.5, bins.start + tops).round()
            for track in _follow(spectrogram, relative, noise, segments, ridge.astype(int), scan):
                if not any(map(track.repeats, tracks)):
                    tracks.append(track)
    return tracks


def _ridge(power: NDArray[np.float32]) -> NDArray[np.intp]:
    """Give the bin of one line in each step of `power` [step, bin], without leaping to another."""
    tops, bins = [int(power[0].argmax())], np.arange(power.shape[1])
    for step in power[1:]:
        tops.append(int(np.argmax(step / (1 + (bins - tops[-1]) ** 2))))
    return np.array(tops)


def _is_narrow(power: Tensor, faintest: float, scan: ScanSettings) -> Tensor:
    """Mark the bins of `power` [step, frequency] that top the noise and their neighbours."""
    near, far = (round(hertz * scan.fft_length) for hertz in (NEAREST, FARTHEST))
    steps, bins = (power > faintest).nonzero().T
    offsets = torch.arange(near, far + 1, device=power.device)
    sides = (bins[:, None, None] + torch.stack([-offsets, offsets])).clamp(0, power.shape[1] - 1)
    neighbours = power[steps[:, None, None], sides]
    # A low quantile is not raised by a second line. Twice it is about the highest of noise.
    usual = 2 * neighbours.quantile(0.3, dim=-1) if len(bins) else neighbours.amax(-1)
    level = torch.where(bins[:, None] < HIGHEST_COMB * scan.fft_length, neighbours.amax(-1), usual)
    narrow = torch.zeros_like(power, dtype=torch.bool)
    narrow[steps, bins] = power[steps, bins] > CONTRAST * level.amax(1)
    return narrow


def _follow(
    spectrogram: Spectrogram,
    relative: Tensor,
    noise: Tensor,
    segments: NDArray[np.int64],
    ridge: NDArray[np.int64],
    scan: ScanSettings,
) -> Iterator[Track]:
    """Measure a candidate along its `ridge` of bins, and yield it if it lasts and is steady."""
    # A loud line shows its frequency in each segment, more sharply than the means did.
    wide = (ridge[:, None] + np.arange(-6, 7)).clip(0, len(noise) - 1)
    near = (relative[segments[:, None], wide] / noise[wide]).cpu().numpy()
    is_elsewhere = near.max(1) > np.maximum(3 * near[:, 5:8].max(1), 8 * FAINTEST)
    ridge = np.where(is_elsewhere, wide[np.arange(len(wide)), near.argmax(1)], ridge)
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
        hertz = ndimage.median_filter(np.pad(hertz[own], 3, "reflect", reflect_type="odd"), 7)[3:-3]
        amplitudes = np.sqrt(2 * power[own].sum(1) / scan.fft_length)
        yield Track(span, times, hertz, amplitudes, float(np.quantile(whitened[own].max(1), 0.75)))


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
