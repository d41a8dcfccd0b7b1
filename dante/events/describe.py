"""What an event looks like: its descriptor, and what is kept of its strain."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dante.detect.encoder import TOKEN_SIZE, Encoder
from dante.events.event import Event
from dante.profile import FULL_RATE, PATCH_SIZE, Channel, EventSettings, Profile
from dante.signal.frames import Frames
from dante.signal.render import brightness, significance
from dante.strain.spans import Span

VIEW_SIZE = 112
CLIP_SECONDS = 1

Descriptions = dict[str, NDArray[np.generic]]
"""Arrays with a row for each event, by name."""


def no_descriptions(profile: Profile) -> Descriptions:
    """The names, shapes and types of what `describe` gives."""
    views, patches = len(profile.events.view_seconds), profile.scan.image_size // PATCH_SIZE
    return {
        "descriptors": np.empty((0, views * TOKEN_SIZE), np.float16),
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
) -> Descriptions:
    """Describe events of one window, which is in the block of `frames`.

    descriptors: unit vectors. views: brightness from 0 to 255 in the plane of the event's peak,
    [event, view, frequency, time]. clips: whitened strain. All are centred on the peak.
    saliency: the window's patch scores, [event, frequency, time]; NaN where strain is absent.
    """
    centred = frames.centred_on([event.time for event in events])
    images = _views(centred, settings.channels, settings)
    tokens = encoder.tokens(images.flatten(0, 1), settings.depth).flatten(1, 2)
    weights = functional.avg_pool2d(images.flatten(0, 1), PATCH_SIZE).mean(1).flatten(1).square()
    # The offset gives an all-black view the mean of its tokens.
    means = functional.normalize(((weights[..., None] + 1e-12) * tokens).sum(1), dim=-1, eps=1e-20)
    descriptors = functional.normalize(means.reshape(len(events), -1), dim=-1)

    own_planes = [Channel((frames.tiling.qs.index(event.q),)) for event in events]
    pictures = [_views(centred[n : n + 1], [plane], settings) for n, plane in enumerate(own_planes)]
    views = functional.adaptive_max_pool2d(torch.cat(pictures)[:, :, 0], VIEW_SIZE)
    first = (centred.white.shape[1] - CLIP_SECONDS * FULL_RATE) // 2
    clips = centred.white[:, first : first + CLIP_SECONDS * FULL_RATE]
    largest = torch.finfo(torch.float16).max
    return {
        "descriptors": descriptors.half().cpu().numpy(),
        "views": (255 * views).round().byte().cpu().numpy(),
        "clips": clips.clamp(-largest, largest).half().cpu().numpy(),
        "saliency": saliency.half().repeat(len(events), 1, 1).numpy(),
    }


def _views(frames: Frames, channels: Sequence[Channel], settings: EventSettings) -> Tensor:
    """Brightness around each frame's middle: [frame, view, channel, frequency, time]."""
    scan = frames.whitener.scan
    middle = Span(scan.frame / 2, scan.frame / 2)
    views = [
        significance(frames, channels, middle.padded(seconds / 2), scan.image_size)
        for seconds in settings.view_seconds
    ]
    return brightness(torch.stack(views, dim=1), settings.floor)
