"""A block's strain on the device, and the filter that whitens any frame of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from dante.profile import FULL_RATE, ScanSettings
from dante.signal.whiten import fade, median_asd, whiten, whitening_response
from dante.strain.spans import Span
from dante.strain.stretches import Stretch
from dante.strain.windows import Block


@dataclass(frozen=True)
class Whitener:
    """Whitens, with one spectrum, any frame whose middle lies in a block's context."""

    stretch: Stretch
    scan: ScanSettings
    start: float
    samples: Tensor
    """Strain from GPS `start`, and zeros beyond the ends of the stretch."""
    asd: Tensor
    """Strain per root hertz, every 1 / fft_length Hz from zero."""
    response: Tensor

    @classmethod
    def fit(cls, block: Block, scan: ScanSettings, device: torch.device) -> "Whitener":
        rate = block.stretch.rate
        start, samples = upload(block, scan, device)
        context = block.stretch.crop(block.context.padded(scan.edge))
        first = round((context.start - start) * rate)
        asd = median_asd(samples[first : first + len(context.samples)], rate, scan.fft_length)
        # The seismic wall below the band is too steep for a short filter to flatten.
        response = whitening_response(asd, rate, scan.frame, scan.filter_length, scan.band[0] - 1)
        return cls(block.stretch, scan, start, samples, asd, response)

    def frames(self, starts: Sequence[float]) -> Tensor:
        """[frame, sample] at the full rate: white, and zero where strain is absent or spoiled."""
        scan, rate, device = self.scan, self.stretch.rate, self.samples.device
        every_frame = self.samples.unfold(0, scan.frame * rate, 1)
        raw = torch.stack([every_frame[round((start - self.start) * rate)] for start in starts])
        present = [self.stretch.crop(Span(start, start + scan.frame)) for start in starts]
        counts = torch.tensor([[len(piece.samples)] for piece in present], device=device)
        raw -= raw.sum(1, keepdim=True) / counts
        spans = [piece.span.shifted(-start) for piece, start in zip(present, starts, strict=True)]
        raw *= _envelopes(spans, scan.filter_length / 2, scan.frame, rate, device)

        white = whiten(raw, self.response, scan.frame * FULL_RATE)
        # Fading a strong line makes a burst, which long tiles would carry into good time.
        margin = scan.filter_length / 4
        sound = [span.padded(margin - scan.edge) for span in spans]
        return white.mul_(_envelopes(sound, margin, scan.frame, FULL_RATE, device))


def upload(block: Block, scan: ScanSettings, device: torch.device) -> tuple[float, Tensor]:
    """The GPS start and the samples of all that the block's frames can reach."""
    cells = block.context.cells(scan.window)
    reach = Span(cells[0].start, cells[-1].end).padded(scan.frame // 2 + 1)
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
    """One inside each span, faded over `ramp` seconds at its ends: [span or 1, sample]."""
    edges = [(round(span.start * rate), round(span.end * rate)) for span in spans]
    wanted = edges if len(set(edges)) > 1 else edges[:1]
    return torch.stack([_envelope(*e, round(ramp * rate), duration * rate, device) for e in wanted])


@lru_cache(maxsize=8)
def _envelope(first: int, last: int, ramp: int, size: int, device: torch.device) -> Tensor:
    envelope = torch.zeros(size, dtype=torch.float64, device=device)
    fade(envelope[first:last].fill_(1), ramp)
    return envelope
