"""Portraits: images of an event's shape that look alike however loud it is.

Smoothing joins the specks of a faint event into the tracks of a loud one. The noise that remains
is then subtracted, neighbours in time are blanked, and only then is each image scaled to its peak.
"""

import math
from functools import cache

import torch
from torch import Tensor

from dante.profile import EventSettings, ScanSettings
from dante.signal.frames import Frames
from dante.signal.render import excess_energy, pixel_frequencies
from dante.strain.spans import Span

REACH = 8
"""Seconds on each side of the peak that a portrait can show."""
COLUMNS_PER_SECOND = 56
SIZE = 112
BLUR = 2.5
"""Pixels: the deviation of the Gaussian smoothing, in time and in frequency."""
MARGIN = 0.5
"""Seconds around the event's extent that are not blanked."""
TILT = 0.75
"""Rows are weighted by this power of frequency: a sweep leaves less in each tile as it rises."""
DYNAMIC_RANGE = 20


def portraits(frame: Frames, extent: Span, settings: EventSettings) -> Tensor:
    """Brightness from 0 to 1, [portrait, plane, frequency, time], of the event amid one frame.

    `extent` counts seconds from the peak. The first portrait is as wide as the event needs, and
    so shows its shape at any duration; the others have the widths in `settings`.
    """
    scan, device = frame.whitener.scan, frame.white.device
    columns = 2 * REACH * COLUMNS_PER_SECOND
    times = (torch.arange(columns, device=device) + 0.5) / COLUMNS_PER_SECOND - REACH
    own = (times > extent.start - MARGIN) & (times < extent.end + MARGIN)
    shown = Span(scan.frame / 2, scan.frame / 2).padded(REACH)
    planes = torch.cat([excess_energy(frame, plane, shown, columns) for plane in settings.planes])
    frequencies, smoothing = _frequency_axis(scan, device)
    energy, times = smoothing @ planes[..., own], times[own]
    qs = torch.tensor([frame.tiling.qs[plane] for plane in settings.planes], device=device)

    def denoised(at: Tensor, blur: float, deviations: float) -> Tensor:
        """[plane, frequency, time] at the times `at`, smoothed over `blur` seconds."""
        smooth = energy @ _gaussian(times[:, None] - at, blur) / COLUMNS_PER_SECOND
        noise = deviations * _noise_deviation(frequencies, qs, blur, scan)[..., None]
        # The second term allows for the long tail of a mean of few tiles.
        return (smooth - noise - noise**2 / 3).clamp_(min=0) * frequencies[:, None] ** TILT

    middle, spread = _moments(denoised(times, 0.05, deviations=3), times)
    offsets = (torch.arange(SIZE, device=device) + 0.5) / SIZE - 0.5
    images = torch.stack(
        [
            denoised(middle + offsets * width, max(BLUR * width / SIZE, 0.012), deviations=2)
            for width in (max(6 * spread, 0.5), *settings.portrait_seconds)
        ]
    )
    peaks = images.amax((1, 2, 3), keepdim=True).clamp(min=1e-6)
    return torch.log1p(DYNAMIC_RANGE * images / peaks) / math.log1p(DYNAMIC_RANGE)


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
