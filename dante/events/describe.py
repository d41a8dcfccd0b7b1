"""Describe an event by its descriptor, its views and a clip of its strain."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dante.detect.encoder import Encoder
from dante.events.bursts import Burst, find_bursts
from dante.events.event import Event
from dante.events.portraits import Framing, portraits
from dante.profile import FULL_RATE, PATCH_SIZE, Channel, EventSettings, Profile
from dante.signal.frames import Frames
from dante.signal.images import brightness, significance
from dante.strain.spans import Span, hull

VIEW_SIZE = 112
CLIP_SECONDS = 1

Descriptions = dict[str, NDArray[np.generic]]
"""These are arrays with a row for each event, by name."""


def no_descriptions(profile: Profile, features: int) -> Descriptions:
    """Give empty arrays with the names, shapes and types of what is kept of each event."""
    views, patches = len(profile.events.view_seconds), profile.scan.grid
    return {
        "descriptors": np.empty((0, features), np.float16),
        "views": np.empty((0, views, VIEW_SIZE, VIEW_SIZE), np.uint8),
        "clips": np.empty((0, CLIP_SECONDS * FULL_RATE), np.float16),
        "saliency": np.empty((0, patches, patches), np.float16),
    }


def views_and_clips(
    centred: Frames, events: Sequence[Event], settings: EventSettings
) -> Descriptions:
    """Give what is kept of the strain around events, each of which peaks amid its frame.

    Views are brightness from 0 to 255 in the plane of the event's peak, [event, view, frequency,
    time]. Clips are whitened strain, [event, sample].
    """
    first = (centred.white.shape[1] - CLIP_SECONDS * FULL_RATE) // 2
    clips = centred.white[:, first : first + CLIP_SECONDS * FULL_RATE]
    largest = torch.finfo(torch.float16).max
    return {
        "views": (255 * _views(centred, events, settings)).round().byte().cpu().numpy(),
        "clips": clips.clamp(-largest, largest).half().cpu().numpy(),
    }


def portrait_descriptors(
    centred: Frames, framings: Sequence[Framing], settings: EventSettings, encoder: Encoder
) -> Tensor:
    """Give the descriptors of events, each in the middle of its frame: [event, feature]."""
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
    """Give the brightness around each frame's middle: [event, view, frequency, time]."""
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
