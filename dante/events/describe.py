"""What an event looks like: its descriptor, and what is kept of its strain."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dante.detect.encoder import TOKEN_SIZE, Encoder
from dante.detect.excess import column_excess, find_bursts
from dante.events.event import Event
from dante.events.portraits import portraits
from dante.profile import FULL_RATE, PATCH_SIZE, Channel, EventSettings, Profile
from dante.signal.frames import Frames
from dante.signal.images import window_significance
from dante.signal.render import brightness, significance
from dante.strain.spans import Span, merge

VIEW_SIZE = 112
CLIP_SECONDS = 1

Descriptions = dict[str, NDArray[np.generic]]
"""Arrays with a row for each event, by name."""


def no_descriptions(profile: Profile) -> Descriptions:
    """The names, shapes and types of what `describe` gives."""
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
    frames: Frames,
    saliency: Tensor,
    settings: EventSettings,
    encoder: Encoder,
    descriptors: Tensor | None = None,
) -> Descriptions:
    """Describe events of one window, which is in the block of `frames`.

    descriptors: unit vectors, of portraits unless they are given. views: brightness from 0 to 255
    in the plane of the event's peak, [event, view, frequency, time]. clips: whitened strain.
    All are centred on the peak.
    saliency: the window's patch scores, [event, frequency, time]; NaN where strain is absent.
    """
    centred = frames.centred_on([event.time for event in events])
    singles = [(centred[number : number + 1], event) for number, event in enumerate(events)]
    if descriptors is None:
        descriptors = _of_portraits(singles, settings, encoder)

    views = torch.cat([_views(frame, event, settings) for frame, event in singles])
    first = (centred.white.shape[1] - CLIP_SECONDS * FULL_RATE) // 2
    clips = centred.white[:, first : first + CLIP_SECONDS * FULL_RATE]
    largest = torch.finfo(torch.float16).max
    return {
        "descriptors": descriptors.half().cpu().numpy(),
        "views": (255 * views).round().byte().cpu().numpy(),
        "clips": clips.clamp(-largest, largest).half().cpu().numpy(),
        "saliency": saliency.half().repeat(len(events), 1, 1).numpy(),
    }


def _of_portraits(
    singles: list[tuple[Frames, Event]], settings: EventSettings, encoder: Encoder
) -> Tensor:
    """The descriptors of events, each in the middle of its frame: [event, feature]."""
    images = torch.cat([portraits(frame, _extent(frame, e), settings) for frame, e in singles])
    tokens = encoder.tokens(images, settings.depth).flatten(1, 2)
    weights = functional.avg_pool2d(images, PATCH_SIZE).mean(1).flatten(1).square()
    # The offset gives an all-black portrait the mean of its tokens.
    means = functional.normalize(((weights[..., None] + 1e-12) * tokens).sum(1), dim=-1, eps=1e-20)
    return functional.normalize(means.reshape(len(singles), -1), dim=-1)


def _extent(frame: Frames, event: Event) -> Span:
    """Seconds from the peak that the event fills, also beyond the end of its window."""
    scan = frame.whitener.scan
    (excess,) = column_excess(window_significance(frame, scan), frame.tiling, scan)
    bursts = (
        Span(*((column / scan.image_size - 0.5) * scan.window for column in burst.columns))
        for burst in find_bursts(excess, scan)
    )
    own = Span(event.tstart, event.tend).shifted(-event.time)
    (whole,) = merge([own, *(burst for burst in bursts if burst.overlaps(own))])
    return whole


def _views(frame: Frames, event: Event, settings: EventSettings) -> Tensor:
    """Brightness around the frame's middle: [1, view, frequency, time]."""
    scan = frame.whitener.scan
    middle = Span(scan.frame / 2, scan.frame / 2)
    plane = Channel((frame.tiling.qs.index(event.q),))
    views = [
        significance(frame, [plane], middle.padded(seconds / 2), scan.image_size)
        for seconds in settings.view_seconds
    ]
    pixels = brightness(torch.cat(views, dim=1), settings.floor)
    return functional.adaptive_max_pool2d(pixels, VIEW_SIZE)
