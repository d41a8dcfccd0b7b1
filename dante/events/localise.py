"""From a window that passed the threshold to its events."""

import math
from itertools import pairwise

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.detect.excess import SIGNIFICANT, Burst, find_bursts
from dante.detect.score import Scale, Scorer
from dante.events.event import Event
from dante.profile import ScanSettings
from dante.signal.frames import Frames
from dante.signal.images import Rendered
from dante.signal.render import pixel_frequencies
from dante.strain.spans import Span

FAINT = 40.0
"""The excess that a second event needs besides the encoder's word."""
EXTENT_FLOOR = 12.0
"""Significance of the pixels that set an event's frequency range; noise seldom reaches it."""


def localise(
    ifo: str,
    rendered: Rendered,
    number: int,
    excess: NDArray[np.float32],
    patches: Tensor,
    scorer: Scorer,
) -> list[Event]:
    """The events of window `number`, cut off at its ends.

    `excess` is its excess power by column; `patches` its patch scores [row, column].
    """
    frames = rendered.frames[number : number + 1]
    scan = frames.whitener.scan
    typical, scale = scorer.background.typical, scorer.background.scale(rendered.live[number].cpu())
    origin = float(frames.starts[0]) + scan.padding
    extents = _extents(excess, patches, typical, scale, scan)
    events = []
    for columns in extents:
        # An event is not to borrow the score of a louder one in the same window.
        others = _patch_columns([other for other in extents if other != columns], scan)
        hidden = others & ~_patch_columns([columns], scan)
        score = float(scale.score(torch.where(hidden, typical, patches)))

        span = Span(*(origin + column * scan.window / scan.image_size for column in columns))
        span &= rendered.windows[number]
        time, frequency, q, snr = _loudest_tile(frames, span)
        pixels = rendered.significance[number, :, :, int(columns.start) : int(columns.end)]
        lit = pixel_frequencies(scan.band, scan.image_size)[
            (pixels.amax((0, 2)) > EXTENT_FLOOR).cpu().numpy()
        ]
        half_band = math.sqrt(math.pi) * frequency / q
        band = [frequency - half_band, frequency + half_band, *lit.tolist()]
        events.append(
            Event(
                ifo,
                time,
                *span,
                frequency,
                min(band),
                max(band),
                q,
                snr,
                score,
                scale.p_value(score),
            )
        )
    return events


def _extents(
    excess: NDArray[np.float32], patches: Tensor, typical: Tensor, scale: Scale, scan: ScanSettings
) -> list[Span]:
    """Columns of each burst that stands on its own, and of what the encoder sees beside them."""
    bursts = find_bursts(excess, scan)
    extents = [burst.columns for burst in bursts if burst.excess >= SIGNIFICANT]
    # Attention carries an event into the patches next to it.
    width = scan.image_size / scan.grid
    explained = _patch_columns([extent.padded(width) for extent in extents], scan)
    rest = torch.where(explained, typical, patches)
    if extents and scale.score(rest) <= scale.threshold:
        return extents
    anomaly = (rest - typical).where(scale.live & ~explained, -1).amax(0)
    strangest = _patch_spans(scan)[int(anomaly.argmax())]
    there = [burst for burst in bursts if burst.columns.overlaps(strangest)]
    best = max(there, key=lambda burst: burst.excess, default=Burst(strangest, 0.0))
    if not extents or FAINT <= best.excess < SIGNIFICANT:
        extents.append(best.columns)
    return sorted(extents)


def _patch_columns(extents: list[Span], scan: ScanSettings) -> Tensor:
    """Which columns of patches touch one of `extents`."""
    return torch.tensor([any(map(patch.overlaps, extents)) for patch in _patch_spans(scan)])


def _patch_spans(scan: ScanSettings) -> list[Span]:
    """The whole columns of pixels that each column of patches touches."""
    edges = [number * scan.image_size / scan.grid for number in range(scan.grid + 1)]
    return [Span(math.floor(start), math.ceil(end)) for start, end in pairwise(edges)]


def _loudest_tile(frame: Frames, span: Span) -> tuple[float, float, float, float]:
    """GPS time, frequency, Q and SNR (as Omicron defines it) of the loudest tile in `span`."""
    start = float(frame.starts[0])
    peaks, tilings = [], []
    noise = frame.noise
    groups = zip(frame.tiling.rows, frame.energies, noise.means, noise.cautions, strict=True)
    for rows, energy, mean, caution in groups:
        first, last = (math.ceil(edge * rows.rate - 1e-3) for edge in span.shifted(-start))
        tiles = energy[0, :, first : max(last, first + 1)]
        loudest, tile = tiles.max(-1)
        peaks.append(torch.stack([loudest / (mean * caution), loudest / mean, first + tile]))
        tilings += [(rows, frequency) for frequency in rows.frequencies.tolist()]
    cautious, energies, tile_numbers = torch.cat(peaks, dim=1).cpu().numpy()
    best = int(cautious.argmax())
    rows, frequency = tilings[best]
    time = min(max(start + float(tile_numbers[best]) / rows.rate, span.start), span.end)
    return time, frequency, rows.q, math.sqrt(max(2 * float(energies[best]) - 2, 0))
