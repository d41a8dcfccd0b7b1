"""Whitening: a block's spectrum, and the filter that whitens any frame of its strain.

Both are defined as gwpy defines them. Strain stays float64 until it is white.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import FULL_RATE, LINE_SECONDS, ScanSettings
from dante.signal.lines import Spectrogram, Track, find_tracks, lines_during
from dante.signal.medians import median
from dante.signal.passband import Passband, former_nyquist
from dante.strain.lines import Line
from dante.strain.spans import Span
from dante.strain.stretches import Stretch
from dante.strain.windows import Block

LOUDEST_SAMPLE = 1e5
"""Whitened strain saturates here, or float32's rounding of a lock loss would fill its frame."""
NYQUIST_TAPER = 4.0
"""The response of slow strain fades over these hertz below its Nyquist frequency."""
LINE_REACH = LINE_SECONDS + 8
"""Lines are followed for these seconds beyond a block's context."""


def segment_power(strain: Tensor, rate: int, fft_length: int, overlap: float = 0.5) -> Tensor:
    """Give Welch's segments in strain squared per Hz: [..., sample] to [..., segment, frequency].

    Segments are `fft_length` seconds under a Hann window, and share the fraction `overlap`.
    """
    size = fft_length * rate
    segments = strain.unfold(-1, size, round(size * (1 - overlap)))
    taper = torch.hann_window(size, dtype=strain.dtype, device=strain.device)
    taper /= (rate * taper.square().sum()).sqrt()
    spectra = torch.fft.rfft((segments - segments.mean(-1, keepdim=True)).mul_(taper))
    power: Tensor = spectra.real.square().addcmul_(spectra.imag, spectra.imag)
    power[..., 1:-1] *= 2
    return power


def median_asd(power: Tensor) -> Tensor:
    """Give the median of segments' `power` [..., segment, frequency], in strain per root hertz."""
    count = power.shape[-2]
    median_bias = sum((-1) ** n / (n + 1) for n in range(count - 1 + count % 2))
    return torch.sqrt(median(power.mT.contiguous()) / median_bias)


def whitening_response(
    asd: Tensor, rate: int, duration: int, filter_length: int, highpass: float = 0.0
) -> Tensor:
    """Give the real response of a `filter_length` s filter that gives noise unit variance.

    It is sampled as the transform of `duration` seconds is: [duration * rate / 2 + 1].
    """
    size, half = duration * rate, filter_length * rate // 2
    fine = torch.nn.functional.interpolate(
        asd[None, None], size // 2 + 1, mode="linear", align_corners=True
    )[0, 0]
    transfer = fine.reciprocal()
    corner = int(highpass * duration)
    ramp = torch.hann_window(10, periodic=False, dtype=asd.dtype, device=asd.device)
    transfer[:corner] = 0
    transfer[corner : corner + 5] *= ramp[:5]
    transfer[-5:] *= ramp[5:]

    taper = torch.hann_window(2 * half, dtype=asd.dtype, device=asd.device)
    centred = torch.nn.functional.pad(taper, (0, size - 2 * half)).roll(-half)
    impulse = torch.fft.irfft(transfer, size) * centred
    response: Tensor = torch.fft.rfft(impulse).real * math.sqrt(2 / rate)
    return response


def whiten(frames: Tensor, response: Tensor, size: int) -> Tensor:
    """Filter faded frames [frame, sample], and give them as float32 with `size` samples each.

    Half a filter length beyond each fade is spoiled. Upsampled noise keeps its unit variance.
    """
    spectrum = torch.fft.rfft(frames, norm="forward") * response
    white: Tensor = torch.fft.irfft(spectrum, size, norm="forward")
    return white.clamp_(-LOUDEST_SAMPLE, LOUDEST_SAMPLE).float()


def fade(samples: Tensor, length: int) -> None:
    """Fade the first and the last `length` samples in and out, in place."""
    ramp = torch.hann_window(2 * length, dtype=samples.dtype, device=samples.device)
    samples[..., :length] *= ramp[:length]
    samples[..., -length:] *= ramp[length:]


@dataclass(frozen=True)
class NoiseEstimate:
    """This is what a block's context shows of its noise."""

    asd: NDArray[np.float64]
    """The strain per root hertz, every 1 / fft_length Hz from zero."""
    passband: Passband
    tracks: list[Track]
    """The lines that come, go or drift."""

    @classmethod
    def measure(
        cls, block: Block, start: float, samples: Tensor, scan: ScanSettings
    ) -> "NoiseEstimate":
        """Measure it in the block's `samples`, which begin at GPS `start`."""
        stretch, hop = block.stretch, scan.fft_length / 2
        context = stretch.crop(block.context.padded(scan.edge)).span
        # Lines are followed beyond the context, to tell their last seconds from a glitch.
        before = math.floor(min(LINE_REACH, context.start - stretch.start) / hop)
        seen = stretch.crop(Span(context.start - before * hop, context.end + LINE_REACH))
        first = round((seen.start - start) * seen.rate)
        power = segment_power(
            samples[first : first + len(seen.samples)], seen.rate, scan.fft_length
        )
        asd = median_asd(power[before : before + math.floor(context.duration / hop + 1e-6) - 1])
        spectrum = asd.cpu().numpy()
        passband = Passband.find(spectrum, stretch.valid, scan)
        if nyquist := former_nyquist(power, asd, passband.band, scan.fft_length):
            passband = Passband.find(spectrum, stretch.valid._replace(high=nyquist), scan)
        spectrogram = Spectrogram(seen.start + hop * np.arange(1, len(power) + 1), power)
        bridged = torch.from_numpy(passband.bridged(spectrum)).to(asd.device)
        return cls(spectrum, passband, find_tracks(spectrogram, bridged, passband.band, scan))

    @property
    def spectrum(self) -> NDArray[np.float64]:
        """Give `asd` with NaN where the strain holds nothing."""
        return np.where(self.passband.absent, np.nan, self.asd)

    def lines(self, span: Span) -> list[Line]:
        """List the lines that are on in `span`, which is the block's time."""
        return lines_during(span, self.tracks, self.asd, self.passband.band, self.passband.scan)


@dataclass(frozen=True)
class Whitener:
    """Whitens, with one spectrum, any frame whose middle lies in a block's context."""

    stretch: Stretch
    scan: ScanSettings
    start: float
    samples: Tensor
    """The strain from GPS `start`, and zeros beyond the ends of the stretch."""
    noise: NoiseEstimate
    response: Tensor
    passed: Tensor
    """The share of power that is let through, in each bin of a frame's transform."""
    density: float
    """The power of whitened noise in a bin that is let through, and so a tile's mean energy."""
    subtracted: list[Track]
    """The lines that whitening alone would leave visible."""

    @classmethod
    def fit(cls, block: Block, scan: ScanSettings, device: torch.device) -> "Whitener":
        rate = block.stretch.rate
        start, samples = _upload(block, scan, device)
        noise = NoiseEstimate.measure(block, start, samples, scan)
        gain = noise.passband.response()
        share = max(float(np.mean(gain**2)), 1e-3)
        asd, gains = (
            torch.from_numpy(each).to(device) for each in (noise.passband.bridged(noise.asd), gain)
        )
        # The seismic wall below the band is too steep for a short filter to flatten.
        response = whitening_response(asd, rate, scan.frame, scan.filter_length, scan.band[0] - 1)
        response *= gains / math.sqrt(share)
        if rate < FULL_RATE:
            # Upsampling would make a tone of a loud glitch's power at the Nyquist frequency.
            below = torch.arange(len(response) - 1, -1, -1, device=device) / scan.frame
            response *= (1 - torch.exp(-(below / NYQUIST_TAPER).square().clamp(max=50))) ** 4
        lines = [track for track in noise.tracks if track.stands_out]
        passed, density = gains.square().float(), FULL_RATE / rate / share
        return cls(block.stretch, scan, start, samples, noise, response, passed, density, lines)

    def frames(self, starts: Sequence[float]) -> Tensor:
        """Whiten frames [frame, sample] at the full rate, with zeros where strain is spoiled."""
        white, spans = self._whitened(starts)
        # Fading a strong line makes a burst, which long tiles would carry into good time.
        scan, margin = self.scan, self.scan.filter_length / 4
        sound = [span.padded(margin - scan.edge) for span in spans]
        return white.mul_(_envelopes(sound, margin, scan.frame, FULL_RATE, white.device))

    def spoiled_energies(self, start: float) -> list[tuple[Span, float]]:
        """Measure what lies just beyond the analysed ends of the stretch, in one frame.

        For each such end, give the GPS time into which the filter can spread it, and its energy.
        """
        reach, usable = self.scan.filter_length / 2, self.stretch.span.padded(-self.scan.edge)
        frame = Span(start, start + self.scan.frame)
        beyond = [Span(usable.start - reach, usable.start), Span(usable.end, usable.end + reach)]
        if not (beyond := [span for span in beyond if frame.covers(span)]):
            return []
        white = self._whitened([start])[0][0]
        parts = (white[slice(*(round((t - start) * FULL_RATE) for t in span))] for span in beyond)
        energies = (float((part.square() - 1).sum()) / (2 * self.density) for part in parts)
        return [(span.padded(reach), each) for span, each in zip(beyond, energies, strict=True)]

    def _whitened(self, starts: Sequence[float]) -> tuple[Tensor, list[Span]]:
        """Whiten frames, and give the seconds of each that hold strain."""
        scan, rate, device = self.scan, self.stretch.rate, self.samples.device
        every_frame = self.samples.unfold(0, scan.frame * rate, 1)
        raw = torch.stack([every_frame[round((start - self.start) * rate)] for start in starts])
        present = [self.stretch.crop(Span(start, start + scan.frame)) for start in starts]
        counts = torch.tensor([[len(piece.samples)] for piece in present], device=device)
        raw -= raw.sum(1, keepdim=True) / counts
        spans = [piece.span.shifted(-start) for piece, start in zip(present, starts, strict=True)]
        raw *= _envelopes(spans, scan.filter_length / 2, scan.frame, rate, device)
        white = whiten(raw, self.response, scan.frame * FULL_RATE)
        for track, (frame, start) in product(self.subtracted, zip(white, starts, strict=True)):
            track.subtract(frame, start)
        return white, spans


def _upload(block: Block, scan: ScanSettings, device: torch.device) -> tuple[float, Tensor]:
    """Give the GPS start and the samples of all that the block's frames can reach."""
    cells = block.context.cells(scan.window)
    reach = Span(cells[0].start, cells[-1].end).padded(
        max(scan.frame // 2, scan.edge + LINE_REACH) + 1
    )
    near = block.stretch.crop(reach)
    samples = torch.from_numpy(near.samples).to(device)
    before = round((near.start - reach.start) * near.rate)
    after = round(reach.duration * near.rate) - before - len(samples)
    if before or after:
        samples = torch.nn.functional.pad(samples, (before, after))
    return reach.start, samples


def _envelopes(
    spans: Sequence[Span], ramp: float, duration: int, rate: int, device: torch.device
) -> Tensor:
    """Give gains of one inside each span, faded over `ramp` seconds at its ends.

    The shape is [span or 1, sample].
    """
    edges = [(round(span.start * rate), round(span.end * rate)) for span in spans]
    wanted = edges if len(set(edges)) > 1 else edges[:1]
    return torch.stack([_envelope(*e, round(ramp * rate), duration * rate, device) for e in wanted])


@lru_cache(maxsize=8)
def _envelope(first: int, last: int, ramp: int, size: int, device: torch.device) -> Tensor:
    envelope = torch.zeros(size, dtype=torch.float64, device=device)
    fade(envelope[first:last].fill_(1), ramp)
    return envelope
