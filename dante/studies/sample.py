"""Whole windows of a study's strain, as tokens or as patch scores, with or without injections."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dante import progress
from dante.detect.calibrate import quiet_windows
from dante.detect.embedder import Embedded
from dante.detect.encoder import Encoder
from dante.detect.score import Scorer
from dante.errors import DanteError
from dante.method import make_embedder
from dante.profile import Profile
from dante.signal.images import render_blocks
from dante.simulate.glitches import draw_glitches, inject
from dante.strain.plan import spread
from dante.strain.spans import Span
from dante.strain.windows import Block
from dante.studies.testbed import Testbed

SECONDS_APART = 64
"""Injections are this many seconds apart, or they would bias the spectrum and the row medians."""


class Injection(NamedTuple):
    shape: str
    snr: float


class Encoded(NamedTuple):
    spans: list[Span]
    embedded: Embedded
    live: Tensor
    """Only the patches that this mask marks are scored: [row, column]."""


class Batch(NamedTuple):
    spans: list[Span]
    values: Tensor
    """Each patch has a score: [window, row, column]."""
    live: Tensor


@dataclass(frozen=True)
class Sample:
    """Draws windows from the testbed's first detector."""

    testbed: Testbed
    profile: Profile
    encoder: Encoder

    @cached_property
    def ifo(self) -> str:
        return self.testbed.detectors[0]

    @cached_property
    def scorer(self) -> Scorer:
        with progress.stage("Calibrating"):
            return self.testbed.scanner(self.profile, self.ifo, self.encoder).scorer

    def blocks(self) -> Iterator[Block]:
        """Yield blocks from all of the testbed's time, except those that it calibrates on."""
        used = {shard.span for shard in self.testbed.calibration_shards(self.ifo)}
        fresh = [s for s in self.testbed.shards if s.ifo == self.ifo and s.span not in used]
        for shard in spread(fresh):
            yield from self.testbed.shard_blocks(shard, self.profile.scan)

    def scores(
        self, count: int, injection: Injection | None = None, scorer: Scorer | None = None
    ) -> Batch:
        """Score the patches of the first `count` windows, or of all if there are fewer."""
        scorer = scorer or self.scorer
        spans, maps = [], []
        for batch in self.tokens(self.blocks(), count, injection):
            spans += batch.spans
            maps.append(scorer.patch_scores(batch.embedded))
        if not spans:
            raise DanteError(f"{self.ifo} has no whole window of {self.profile.scan.window} s")
        return Batch(spans, torch.cat(maps), batch.live)

    def tokens(
        self,
        blocks: Iterator[Block],
        count: int,
        injection: Injection | None = None,
        *,
        quiet: bool = False,
    ) -> Iterator[Encoded]:
        """Encode up to `count` windows of the next `blocks`, and only quiet ones if `quiet`."""
        scan = self.profile.scan
        name = f"{injection.shape} at SNR {injection.snr:g}" if injection else "Noise"
        with progress.stage(name, count) as advance:
            while count and (block := next(blocks, None)):
                rows = [n for n, span in enumerate(block.windows) if span.duration == scan.window]
                if not rows:
                    continue
                if injection:
                    rows = rows[:: max(SECONDS_APART // scan.window, 1)]
                    block = self._injected(block, rows, injection)
                rendered = render_blocks([block], scan, self.encoder.device)
                if quiet:
                    verdicts = quiet_windows(rendered)
                    rows = [n for n in rows if verdicts[n]]
                if rows := rows[:count]:
                    embedded = make_embedder(self.profile, self.encoder).embed(rendered, rows)
                    count -= len(rows)
                    advance(len(rows))
                    spans = [block.windows[n] for n in rows]
                    yield Encoded(spans, embedded, rendered.live[rows[0]])

    def _injected(self, block: Block, rows: list[int], injection: Injection) -> Block:
        """Inject a newly drawn waveform into the middle half of each of the windows `rows`."""
        scan, testbed = self.profile.scan, self.testbed
        random = np.random.default_rng([testbed.seed, int(block.windows[0].start)])
        times = [block.windows[n].start + scan.window * random.uniform(0.25, 0.75) for n in rows]
        snr = injection.snr, injection.snr
        glitches = draw_glitches(times, [injection.shape], snr, int(random.integers(2**32)))
        strain = block.stretch.crop(block.context.padded(scan.frame))
        noise = None if testbed.source else testbed.noise(self.ifo)
        return replace(block, stretch=inject(strain, glitches, noise))
