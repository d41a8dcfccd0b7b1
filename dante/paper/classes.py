"""Building the labelled index, class by class."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

import torch
from torch import Tensor

from dante.detect.calibrate import summarise
from dante.detect.encoder import Encoder
from dante.paper.labelled import Example, LabelledIndex
from dante.profile import Profile, ScanSettings
from dante.signal.images import render
from dante.strain.windows import Block


def build_labelled_index(
    examples: Iterable[Example],
    read: Callable[[Example], Sequence[Block]],
    profile: Profile,
    encoder: Encoder,
) -> LabelledIndex | None:
    """`read` gives the blocks around an example. None if no example lies in good strain."""
    parts: list[Tensor] = []
    classes: list[str] = []
    by_class = sorted(examples, key=lambda example: (example.label, example))
    for label, members in groupby(by_class, key=lambda example: example.label):
        windows = [
            _live_tokens(Block(block.stretch, (span,), block.context), profile.scan, encoder)
            for example in members
            for block in read(example)
            for span in block.windows
            if span.start <= example.time < span.end
        ]
        if windows:
            parts.append(summarise(windows, min(64, max(8, len(windows) // 2)), profile))
            classes += [label] * len(parts[-1])
    return LabelledIndex(torch.cat(parts).cpu().numpy(), tuple(classes)) if parts else None


def _live_tokens(block: Block, scan: ScanSettings, encoder: Encoder) -> Tensor:
    """[token, feature]."""
    rendered = render([block], scan, encoder.device)
    return encoder.scan_tokens(rendered.images, scan)[rendered.live]
