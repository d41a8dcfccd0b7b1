"""Portraits: images of an event's shape that look alike however loud it is.

Smoothing joins the specks of a faint event into the tracks of a loud one. The noise that remains
is then subtracted, neighbours in time are blanked, and only then is each image scaled to its peak.
"""

import math
from functools import cache

import torch
from torch import Tensor

from dante.profile import EventSettings, ScanSettings
from dante.signal.frames import Frames, noise_frame
from dante.signal.render import excess_energy, pixel_frequencies
from dante.strain.spans import Span

REACH = 8
"""Seconds on each side of the peak that a portrait can show."""
COLUMNS_PER_SECOND = 56
COLUMNS = 2 * REACH * COLUMNS_PER_SECOND
SIZE = 112
BLUR = 2.5
"""Pixels: the deviation of the Gaussian smoothing, in time and in frequency."""
MARGIN = 0.5
"""Seconds around the event's extent that are not blanked."""
TILT = 0.75
"""Rows are weighted by this power of frequency: a sweep leaves less in each tile as it rises."""
DYNAMIC_RANGE = 20
LOUDEST = 35.0
"""A louder event is dimmed to this total SNR, or it would show detail that its like lack."""
FAINTEST_PEAK = 3.0
"""In units of the noise's energy. A long, diffuse event is not dimmed below it."""


def portraits(frame: Frames, extent: Span, settings: EventSettings) -> Tensor:
    """Brightness from 0 to 1, [portrait, plane, frequency, time], of the event amid one frame.

    `extent` counts seconds from the peak. The first portrait is as wide as the event needs, and
    so shows its shape at any duration; the others have the widths in `settings`.
    """
    scan, device = frame.whitener.scan, frame.white.device
    times = (torch.arange(COLUMNS, device=device) + 0.5) / COLUMNS_PER_SECOND - REACH
    own = (times > extent.start - MARGIN) & (times < extent.end + MARGIN)
    energy, times = _energy(frame, settings.planes)[..., own], times[own]
    frequencies, smoothing = _frequency_axis(scan, device)
    qs = torch.tensor([frame.tiling.qs[plane] for plane in settings.planes], device=device)

    def denoised(energy: Tensor, at: Tensor, blur: float, deviations: float) -> Tensor:
        """[plane, frequency, time] at the times `at`, smoothed over `blur` seconds."""
        smooth = smoothing @ energy @ _gaussian(times[:, None] - at, blur) / COLUMNS_PER_SECOND
        noise = deviations * _noise_deviation(frequencies, qs, blur, scan)[..., None]
        # The second term allows for the long tail of a mean of few tiles.
        return (smooth - noise - noise**2 / 3).clamp_(min=0)

    clear = denoised(energy, times, 0.05, deviations=3)
    tilt = frequencies[:, None] ** TILT
    middle, spread = _moments(clear * tilt, times)
    hertz = frequencies * math.log(scan.band[1] / scan.band[0]) / SIZE
    snr_squared = 2 * float(clear.mean(0).sum(-1) @ hertz) / COLUMNS_PER_SECOND
    kept = max(LOUDEST**2 / max(snr_squared, 1), FAINTEST_PEAK / max(float(clear.max()), 1e-6))
    if kept < 1:
        # Each event gets other noise, or loud ones would share their specks and form a family.
        noise = _noise_energy(scan, settings.planes, device).roll(int(frame.starts[0]), -1)
        energy = _dimmed(energy, kept, noise[..., own])

    offsets = (torch.arange(SIZE, device=device) + 0.5) / SIZE - 0.5
    images = tilt * torch.stack(
        [
            denoised(energy, middle + offsets * width, max(BLUR * width / SIZE, 0.012), 2)
            for width in (max(6 * spread, 0.5), *settings.portrait_seconds)
        ]
    )
    peaks = images.amax((1, 2, 3), keepdim=True).clamp(min=1e-6)
    return torch.log1p(DYNAMIC_RANGE * images / peaks) / math.log1p(DYNAMIC_RANGE)


def _energy(frame: Frames, planes: tuple[int, ...]) -> Tensor:
    """Energy above the noise's mean, around the frame's middle: [plane, frequency, time]."""
    middle = frame.whitener.scan.frame / 2
    shown = Span(middle, middle).padded(REACH)
    return torch.cat([excess_energy(frame, plane, shown, COLUMNS) for plane in planes])


@cache
def _noise_energy(scan: ScanSettings, planes: tuple[int, ...], device: torch.device) -> Tensor:
    return _energy(noise_frame(scan, device), planes)


def _dimmed(energy: Tensor, kept: float, noise: Tensor) -> Tensor:
    """The event with the share `kept` of its energy, and the scatter that it would then have."""
    # A tile of signal energy s has the variance 1 + 2 s, of which scaling keeps too little.
    lost_variance = 1 - kept**2 + 2 * kept * (1 - kept) * energy.clamp(min=0)
    return kept * energy + lost_variance.sqrt() * noise * (energy != 0)


def _moments(energy: Tensor, times: Tensor) -> tuple[float, float]:
    """The middle and the spread of an event in time. Its peak may lie anywhere along a track."""
    weights = (energy - 0.03 * energy.max()).clamp(min=0).sum((0, 1)).sqrt() + 1e-9
    weights /= weights.sum()
    middle = weights @ times
    return float(middle), float((weights @ (times - middle) ** 2).sqrt())


def _noise_deviation(frequencies: Tensor, qs: Tensor, blur: float, scan: ScanSettings) -> Tensor:
    """Of smoothed unit-mean energy, from the independent tiles under the kernel: [plane, row]."""
    kernel_width = 2 * math.sqrt(math.pi)
    bandwidths = math.sqrt(11) * frequencies / qs[:, None]
    hertz = frequencies * kernel_width * BLUR * math.log(scan.band[1] / scan.band[0]) / SIZE
    in_time, in_frequency = kernel_width * blur * bandwidths, hertz / bandwidths
    return ((1 + in_time**2) * (1 + in_frequency**2)) ** -0.25


@cache
def _frequency_axis(scan: ScanSettings, device: torch.device) -> tuple[Tensor, Tensor]:
    """A portrait's rows in hertz, and weights [row, scan image row] that smooth onto them."""
    rows = torch.from_numpy(pixel_frequencies(scan.band, SIZE)).float().to(device)
    scan_rows = torch.from_numpy(pixel_frequencies(scan.band, scan.image_size)).to(rows)
    weights = _gaussian((rows[:, None] / scan_rows).log(), BLUR * float((rows[1] / rows[0]).log()))
    return rows, weights / weights.sum(1, keepdim=True)


def _gaussian(offsets: Tensor, deviation: float) -> Tensor:
    # Cut off, as denormal numbers make a CPU's products crawl.
    exponent = (offsets / deviation).square().clamp(max=100)
    return torch.exp(-exponent / 2) / (deviation * math.sqrt(2 * math.pi))
