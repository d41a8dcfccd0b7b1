"""The scan: from one shard's files to scored windows and described events."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.detect.calibration import Calibration
from dante.detect.embedder import Embedded, Embedder
from dante.detect.encoder import TOKEN_SIZE
from dante.detect.score import Scorer
from dante.events.describe import (
    Descriptions,
    no_descriptions,
    portrait_descriptors,
    views_and_clips,
)
from dante.events.event import Part
from dante.events.localise import Found, Localiser
from dante.profile import FULL_RATE
from dante.signal.blocks import batches, whiten_blocks
from dante.signal.frames import Frames, tile
from dante.signal.images import Rendered, render
from dante.strain.ingest import ShardStrain
from dante.strain.lines import Line, join_lines
from dante.strain.quality import Audit, audit_limits
from dante.strain.spans import Span, hull
from dante.strain.windows import Block, Window
from dante.threads import side_by_side

EVENTS_AT_ONCE = {"cpu": 3, "cuda": 64}


@dataclass
class Findings:
    """This is what the scan found in one shard."""

    windows: list[Window] = field(default_factory=list)
    """These hold every instant of the scanned span exactly once, in order."""
    events: list[Part] = field(default_factory=list)
    """Events are cut off at the ends of their windows, and `join_parts` makes them whole."""
    descriptions: Descriptions = field(default_factory=dict)
    spectrum: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """The median strain per root hertz, every 1 / fft_length Hz from zero, or NaN if unknown."""
    lines: list[Line] = field(default_factory=list)
    """Lines are cut off at the ends of the shard, and `join_lines` makes them whole."""


class Scored(NamedTuple):
    """A batch of windows, from their images to their scores."""

    rendered: Rendered
    embedded: Embedded
    patches: Tensor
    """The patches' scores: [window, row, column]."""
    windows: list[Window]


class _Batch(NamedTuple):
    """This is what is kept of one batch. Each event comes with its window."""

    windows: list[Window]
    events: list[tuple[Span, Part]]
    descriptions: list[Descriptions]
    spectra: list[NDArray[np.float64]]
    lines: list[Line]


class Scanner:
    """Scans one detector's strain. With `reference`, windows are also scored against that index.

    `dante.method.make_scanner` builds the scanner that a profile asks for.
    """

    def __init__(
        self,
        ifo: str,
        embedder: Embedder,
        calibration: Calibration,
        reference: Calibration | None = None,
    ) -> None:
        self.ifo, self.embedder = ifo, embedder
        self.profile, self.encoder = embedder.profile, embedder.encoder
        settings, device = self.profile.calibration, self.encoder.device
        self.scorer = Scorer(calibration, settings, device)
        self.old_scorer = Scorer(reference.of_quiet_noise, settings, device) if reference else None

    @property
    def features(self) -> int:
        """Give the length of an event's descriptor."""
        return (1 + len(self.profile.events.portrait_seconds)) * TOKEN_SIZE

    def scan(
        self,
        strain: ShardStrain,
        audit: Audit = audit_limits,
        *,
        described: bool = True,
        on_scanned: Callable[[float], object] = lambda seconds: None,
    ) -> Findings:
        """Scan all of `strain`. A window that fails `audit` is skipped, and so are its events."""
        device = self.encoder.device
        work = list(batches(strain.blocks, self.profile.scan, device))
        done = []
        for batch in side_by_side(partial(self._scan_batch, described=described), work, device):
            on_scanned(sum(window.span.duration for window in batch.windows))
            done.append(batch)

        windows = [window for batch in done for window in batch.windows]
        faults = audit({"whitened_rms": np.array([w.whitened_rms for w in windows], dtype=float)})
        failed = {w.span: fault for w, fault in zip(windows, faults, strict=True) if fault}
        windows = [Window(w.span, failed[w.span]) if w.span in failed else w for w in windows]
        events = [pair for batch in done for pair in batch.events]
        kept = [span not in failed for span, _ in events]
        descriptions = [
            no_descriptions(self.profile, self.features),
            *(d for batch in done for d in batch.descriptions),
        ]
        spectra = [asd for batch in done for asd in batch.spectra]
        return Findings(
            sorted(windows + strain.skipped),
            [event for _, event in compress(events, kept)],
            _stacked(descriptions, kept) if described else {},
            _median_spectrum(spectra, self.profile.scan.fft_length),
            join_lines([line for batch in done for line in batch.lines]),
        )

    def score(self, *blocks: Block) -> Scored:
        """Score the windows of one block, or of one of `batches`."""
        self.scorer.calibration.require_fit(self.profile, self.ifo, blocks[0].stretch.rate)
        whitened = whiten_blocks(blocks, self.profile.scan, self.encoder.device)
        frames = tile(whitened)
        rendered = render(whitened, frames)
        embedded = self.embedder.embed(rendered)
        patches = self.scorer.patch_scores(embedded)
        return Scored(rendered, embedded, patches, self._windows(rendered, embedded, patches))

    def localise(self, scored: Scored, number: int) -> list[Found]:
        """Find the parts of events in the window `number`, which has passed the threshold."""
        localiser = Localiser(self.ifo, scored.rendered, number)
        return localiser.find(scored.patches[number], self.scorer.background)

    def descriptors(self, scored: Scored, found: list[Found], centred: Frames) -> Tensor:
        """Give a unit vector [event, feature] for each event amid a frame of `centred`."""
        framings = [each.framing for each in found]
        return portrait_descriptors(centred, framings, self.profile.events, self.encoder)

    def _windows(self, rendered: Rendered, embedded: Embedded, patches: Tensor) -> list[Window]:
        verdicts, old = self.scorer.judge(patches, rendered.live), self.old_scorer
        old_p_values: list[float | None] = [None] * len(verdicts)
        if old and rendered.whitened.layout.rate <= old.calibration.threshold.sample_rate:
            old_p_values = [v.p_value for v in old.judge(old.patch_scores(embedded), rendered.live)]
        columns = rendered.windows, verdicts, rendered.whitened.rms, old_p_values, rendered.bands
        rows = zip(*columns, strict=True)
        return [Window(span, None, *v, rms, p, *band) for span, v, rms, p, band in rows]

    def _scan_batch(self, blocks: list[Block], described: bool) -> _Batch:
        scored = self.score(*blocks)
        flagged = (number for number, window in enumerate(scored.windows) if window.flagged)
        found = [each for number in flagged for each in self.localise(scored, number)]
        noises = [whitener.noise for whitener in scored.rendered.whitened.whiteners]
        lines = (n.lines(hull(block.windows)) for block, n in zip(blocks, noises, strict=True))
        return _Batch(
            scored.windows,
            [(scored.windows[each.number].span, each.part) for each in found],
            list(self._describe(scored, found)) if described else [],
            [noise.spectrum for noise in noises],
            list(chain(*lines)),
        )

    def _describe(self, scored: Scored, found: list[Found]) -> Iterator[Descriptions]:
        size = EVENTS_AT_ONCE[self.encoder.device.type]
        for some in (found[first : first + size] for first in range(0, len(found), size)):
            numbers, parts = [each.number for each in some], [each.part for each in some]
            centred = scored.rendered.frames.centred_on(numbers, [part.time for part in parts])
            saliency = scored.patches[numbers].where(scored.rendered.live[numbers], torch.nan)
            yield {
                "descriptors": self.descriptors(scored, some, centred).half().cpu().numpy(),
                **views_and_clips(centred, parts, self.profile.events),
                "saliency": saliency.half().numpy(),
            }


def _stacked(parts: Sequence[Descriptions], kept: list[bool]) -> Descriptions:
    """Join the parts of each array, and keep the rows of the events that are `kept`."""
    return {name: np.concatenate([part[name] for part in parts])[kept] for name in parts[0]}


def _median_spectrum(spectra: list[NDArray[np.float64]], fft_length: int) -> NDArray[np.float32]:
    median = np.full(fft_length * FULL_RATE // 2 + 1, np.nan, np.float32)
    if spectra:
        widest = max(map(len, spectra))
        median[:widest] = np.median([asd for asd in spectra if len(asd) == widest], axis=0)
    return median
