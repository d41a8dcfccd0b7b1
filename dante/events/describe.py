"""What an event looks like: its descriptor, and what is kept of its strain."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dante.detect.encoder import TOKEN_SIZE, Encoder
from dante.events.bursts import Burst, find_bursts
from dante.events.event import Event
from dante.events.portraits import Framing, portraits
from dante.profile import FULL_RATE, PATCH_SIZE, Channel, EventSettings, Profile
from dante.signal.frames import Frames
from dante.signal.images import brightness, significance
from dante.strain.spans import Span, hull

VIEW_SIZE = 112
CLIP_SECONDS = 1
EVENTS_AT_ONCE = {"cpu": 3, "cuda": 64}

Descriptions = dict[str, NDArray[np.generic]]
"""Arrays with a row for each event, by name."""


def no_descriptions(profile: Profile) -> Descriptions:
    """The names, shapes and types of what is kept of each event."""
    settings, patches = profile.events, profile.scan.grid
    views = len(settings.view_seconds)
    parts = 1 if settings.descriptor == "mil" else 1 + len(settings.portrait_seconds)
    return {
        "descriptors": np.empty((0, parts * TOKEN_SIZE), np.float16),
        "views": np.empty((0, views, VIEW_SIZE, VIEW_SIZE), np.uint8),
        "clips": np.empty((0, CLIP_SECONDS * FULL_RATE), np.float16),
        "saliency": np.empty((0, patches, patches), np.float16),
    }


def describe(
    events: Sequence[Event],
    framings: Sequence[Framing],
    numbers: Sequence[int],
    frames: Frames,
    settings: EventSettings,
    encoder: Encoder,
    descriptors: Tensor | None = None,
) -> Iterator[Descriptions]:
    """Describe events, a few at a time. Each lies in the one of `frames` with its number.

    descriptors: unit vectors, of portraits unless they are given. views: brightness from 0 to 255
    in the plane of the event's peak, [event, view, frequency, time]. clips: whitened strain.
    All are centred on the peak.
    """
    size = EVENTS_AT_ONCE[encoder.device.type]
    for part in (slice(first, first + size) for first in range(0, len(events), size)):
        centred = frames.centred_on(numbers[part], [event.time for event in events[part]])
        if descriptors is None:
            vectors = _of_portraits(centred, framings[part], settings, encoder)
        else:
            vectors = descriptors[part]
        first = (centred.white.shape[1] - CLIP_SECONDS * FULL_RATE) // 2
        clips = centred.white[:, first : first + CLIP_SECONDS * FULL_RATE]
        largest = torch.finfo(torch.float16).max
        yield {
            "descriptors": vectors.half().cpu().numpy(),
            "views": (255 * _views(centred, events[part], settings)).round().byte().cpu().numpy(),
            "clips": clips.clamp(-largest, largest).half().cpu().numpy(),
        }


def _of_portraits(
    centred: Frames, framings: Sequence[Framing], settings: EventSettings, encoder: Encoder
) -> Tensor:
    """The descriptors of events, each in the middle of its frame: [event, feature]."""
    if any(framing.goes_on for framing in framings):
        scan = centred.scan
        pairs = zip(framings, find_bursts(centred, Span(0, scan.frame)), strict=True)
        framings = [_whole(f, bursts, scan.frame / 2) if f.goes_on else f for f, bursts in pairs]
    images = portraits(centred, framings, settings).flatten(0, 1)
    tokens = encoder.tokens(images, settings.depth).flatten(1, 2)
    weights = functional.avg_pool2d(images, PATCH_SIZE).mean(1).flatten(1).square()
    # The offset gives an all-black portrait the mean of its tokens.
    means = functional.normalize(((weights[..., None] + 1e-12) * tokens).sum(1), dim=-1, eps=1e-20)
    return functional.normalize(means.reshape(len(framings), -1), dim=-1)


def _whole(framing: Framing, bursts: list[Burst], middle: float) -> Framing:
    """Widen a framing to the bursts that it meets, in a frame with its peak at `middle`."""
    spans = (burst.span.shifted(-middle) for burst in bursts)
    return framing._replace(extent=hull([framing.extent, *filter(framing.extent.overlaps, spans)]))


def _views(centred: Frames, events: Sequence[Event], settings: EventSettings) -> Tensor:
    """Brightness around each frame's middle: [event, view, frequency, time]."""
    scan = centred.scan
    middle = Span(scan.frame / 2, scan.frame / 2)
    planes = [centred.tiling.qs.index(event.q) for event in events]
    distinct = sorted(set(planes))
    channels = [Channel((plane,)) for plane in distinct]
    own = range(len(events)), [distinct.index(plane) for plane in planes]
    views = [
        significance(centred, channels, middle.padded(seconds / 2), scan.image_size)[own]
        for seconds in settings.view_seconds
    ]
    pixels = functional.adaptive_max_pool2d(torch.stack(views, dim=1), VIEW_SIZE)
    return brightness(pixels, settings.floor)
