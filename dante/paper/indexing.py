"""Build the labelled index, class by class."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby

import torch
from torch import Tensor

from dante.detect.embedder import Embedder
from dante.paper.labelled import Example, LabelledIndex
from dante.signal.images import render_blocks
from dante.strain.windows import Block


def build_labelled_index(
    examples: Iterable[Example],
    read: Callable[[Example], Sequence[Block]],
    embedder: Embedder,
) -> LabelledIndex | None:
    """Index the examples, whose blocks `read` gives, or give None if none is in good strain."""
    parts: list[Tensor] = []
    classes: list[str] = []
    by_class = sorted(examples, key=lambda example: (example.label, example))
    for label, members in groupby(by_class, key=lambda example: example.label):
        windows = [
            _live_tokens(Block(block.stretch, (span,), block.context), embedder)
            for example in members
            for block in read(example)
            for span in block.windows
            if span.start <= example.time < span.end
        ]
        if windows:
            parts.append(embedder.summarise(windows, min(64, max(8, len(windows) // 2))))
            classes += [label] * len(parts[-1])
    return LabelledIndex(torch.cat(parts).cpu().numpy(), tuple(classes)) if parts else None


def _live_tokens(block: Block, embedder: Embedder) -> Tensor:
    """Give the tokens [token, feature] of the patches that show strain."""
    rendered = render_blocks([block], embedder.profile.scan, embedder.encoder.device)
    return embedder.embed(rendered).tokens[rendered.live]
