"""Portraits: images of an event's shape that look alike however loud it is.

Smoothing joins the specks of a faint event into the tracks of a loud one. The noise that remains
is then subtracted, neighbours in time are blanked, and only then is each image scaled to its peak.
The constants were tuned for the families of the twelve benchmark shapes: benchmarks/families.py.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from dante.profile import EventSettings, ScanSettings
from dante.signal.frames import Frames, noise_frame
from dante.signal.images import excess_energy
from dante.signal.levels import gaussian
from dante.signal.tiles import pixel_frequencies
from dante.strain.spans import Span

REACH = 8
"""A portrait can show these seconds on each side of the peak."""
COLUMNS_PER_SECOND = 56
COLUMNS = 2 * REACH * COLUMNS_PER_SECOND
SIZE = 112
BLUR = 2.5
"""The deviation of the Gaussian smoothing in time and in frequency, in pixels."""
MARGIN = 0.5
"""These seconds around the event's extent are not blanked."""
TILT = 0.75
"""Rows are weighted by this power of frequency: a sweep leaves less in each tile as it rises."""
DYNAMIC_RANGE = 20
LOUDEST = 35.0
"""A louder event is dimmed to this total SNR, or it would show detail that its like lack."""
FAINTEST_PEAK = 3.0
"""A long, diffuse event is not dimmed below this multiple of the noise's energy."""
EVENT = (1, 2, 3)
"""The axes of one event's image."""


STORM = Span(0.3, 1.5)
"""These seconds on each side of a short glitch show which rows a storm fills."""


class Framing(NamedTuple):
    """This says what a portrait shows and leaves out. Times count from the event's peak."""

    extent: Span
    room: Span
    """The time up to its neighbours."""
    goes_on: bool
    """This marks an event that lasts beyond what its window saw."""
    in_storm: bool
    crossed_by: tuple[Span, ...]
    """The times of short glitches on top of it."""
    top: float
    """The event's highest frequency, in hertz."""


def portraits(frames: Frames, framings: Sequence[Framing], settings: EventSettings) -> Tensor:
    """Draw the event amid each frame, from 0 to 1: [event, portrait, plane, row, time].

    The first portrait is as wide as the event needs, and so shows its shape at any duration. The
    others have the widths in `settings`.
    """
    scan, device = frames.scan, frames.white.device
    times = (torch.arange(COLUMNS) + 0.5) / COLUMNS_PER_SECOND - REACH
    edges = torch.tensor([each.extent.padded(MARGIN) & each.room for each in framings])
    own = (times > edges[:, :1]) & (times < edges[:, 1:])
    energy = _without_others(_energy(frames, settings.planes), times, framings, scan)
    columns = own.any(0).nonzero()[:, 0]
    times, own = times[columns].to(device), own[:, None, None, columns].to(device)
    energy = energy[..., columns] * own
    frequencies, smoothing = _frequency_axis(scan, device)
    qs = torch.tensor([frames.tiling.qs[plane] for plane in settings.planes], device=device)

    def denoised(energy: Tensor, at: Tensor, blur: Tensor, deviations: float) -> Tensor:
        """Smooth [event, plane, row, time] over `blur` seconds at `at`, and take off the noise."""
        smooth = smoothing @ energy @ gaussian(times[:, None] - at, blur) / COLUMNS_PER_SECOND
        noise = deviations * _noise_deviation(frequencies, qs, blur, scan)
        # The second term allows for the long tail of a mean of few tiles.
        return (smooth - noise - noise**2 / 3).clamp_(min=0)

    clear = denoised(energy, times, times.new_tensor(0.05), deviations=3) * own
    tilt = frequencies[:, None] ** TILT
    middle, spread = _moments(clear * tilt, times, own)
    hertz = frequencies[:, None] * math.log(scan.band[1] / scan.band[0]) / SIZE
    snr_squared = 2 * (clear * hertz).sum(EVENT, keepdim=True) / len(qs) / COLUMNS_PER_SECOND
    kept = torch.maximum(LOUDEST**2 / snr_squared.clamp(min=1), FAINTEST_PEAK / _peak(clear))
    # Each event gets other noise, or loud ones would share their specks and form a family.
    shifted = (columns - torch.from_numpy(frames.starts).long()[:, None]) % COLUMNS
    noise = _noise_energy(scan, settings.planes, device)[0, :, :, shifted].movedim(2, 0)
    energy = _dimmed(energy, kept.clamp(max=1), noise)

    offsets = (torch.arange(SIZE, device=device) + 0.5) / SIZE - 0.5
    widths = [(6 * spread).clamp(min=0.5), *map(times.new_tensor, settings.portrait_seconds)]
    images = [
        tilt * denoised(energy, middle + offsets * width, (BLUR * width / SIZE).clamp(min=0.012), 2)
        for width in widths
    ]
    scaled = torch.stack([image / _peak(image) for image in images], dim=1)
    return torch.log1p(DYNAMIC_RANGE * scaled) / math.log1p(DYNAMIC_RANGE)


def _energy(frames: Frames, planes: tuple[int, ...]) -> Tensor:
    """Give the energy above the noise's mean, around the frames' middles.

    The shape is [frame, plane, row, time].
    """
    middle = frames.scan.frame / 2
    shown = Span(middle, middle).padded(REACH)
    return torch.stack([excess_energy(frames, plane, shown, COLUMNS) for plane in planes], dim=1)


def _without_others(
    energy: Tensor, times: Tensor, framings: Sequence[Framing], scan: ScanSettings
) -> Tensor:
    """Blank the storm around a short glitch, and the short glitches on an arch, in place."""
    hertz = pixel_frequencies(scan.band, scan.image_size)
    for image, framing in zip(energy, framings, strict=True):
        for span in framing.crossed_by:
            columns = ((times > span.start - 0.1) & (times < span.end + 0.1)).to(image.device)
            image[:, int(hertz.searchsorted(framing.top)) :] *= ~columns
        if framing.in_storm:
            smooth = torch.nn.functional.avg_pool1d(image, 9, stride=1, padding=4)
            flanks = (times.abs() > STORM.start) & (times.abs() < STORM.end)
            storm, own = (smooth[..., when].amax(-1) for when in (flanks, times.abs() < 0.05))
            # An arch is highest somewhere between its flanks, so a few rows above count as well.
            storm = torch.nn.functional.max_pool1d(storm, 9, stride=1, padding=4)
            # Noise alone seldom reaches 6 there, and a glitch that outshines the storm stays.
            image *= ((storm < 6) | (own.amin(0) > 2 * storm)).all(0)[:, None]
    return energy


@cache
def _noise_energy(scan: ScanSettings, planes: tuple[int, ...], device: torch.device) -> Tensor:
    return _energy(noise_frame(scan, device), planes)


def _peak(images: Tensor) -> Tensor:
    return images.amax(EVENT, keepdim=True).clamp(min=1e-6)


def _dimmed(energy: Tensor, kept: Tensor, noise: Tensor) -> Tensor:
    """Dim each event to the share `kept` of its energy, and give it scatter to match."""
    # A tile of signal energy s has the variance 1 + 2 s, of which scaling keeps too little.
    lost_variance = 1 - kept**2 + 2 * kept * (1 - kept) * energy.clamp(min=0)
    return kept * energy + lost_variance.sqrt() * noise * (energy != 0)


def _moments(energy: Tensor, times: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
    """Give each event's middle and spread in time, since a peak may lie anywhere on a track."""
    lit = (energy - 0.03 * _peak(energy)).clamp(min=0)
    weights = lit.sum((1, 2), keepdim=True).sqrt() + 1e-9 * own
    weights /= weights.sum(-1, keepdim=True)
    middle = (weights * times).sum(-1, keepdim=True)
    return middle, (weights * (times - middle) ** 2).sum(-1, keepdim=True).sqrt()


def _noise_deviation(frequencies: Tensor, qs: Tensor, blur: Tensor, scan: ScanSettings) -> Tensor:
    """Give the deviation of smoothed noise of unit mean energy: [..., plane, row, 1]."""
    kernel_width = 2 * math.sqrt(math.pi)
    bandwidths = math.sqrt(11) * frequencies[:, None] / qs[:, None, None]
    hertz = (
        frequencies[:, None] * kernel_width * BLUR * math.log(scan.band[1] / scan.band[0]) / SIZE
    )
    in_time, in_frequency = kernel_width * blur * bandwidths, hertz / bandwidths
    return ((1 + in_time**2) * (1 + in_frequency**2)) ** -0.25


@cache
def _frequency_axis(scan: ScanSettings, device: torch.device) -> tuple[Tensor, Tensor]:
    """Give a portrait's rows in hertz, and weights [row, scan image row] that smooth onto them."""
    rows = torch.from_numpy(pixel_frequencies(scan.band, SIZE)).float().to(device)
    scan_rows = torch.from_numpy(pixel_frequencies(scan.band, scan.image_size)).to(rows)
    weights = gaussian((rows[:, None] / scan_rows).log(), BLUR * float((rows[1] / rows[0]).log()))
    return rows, weights / weights.sum(1, keepdim=True)
