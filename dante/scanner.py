"""The scan: from one shard's files to scored windows and described events."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import compress
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.detect.calibration import Calibration
from dante.detect.encoder import Encoder
from dante.detect.index import Embedded, embed
from dante.detect.score import Scorer
from dante.events.describe import Descriptions, describe, no_descriptions
from dante.events.event import Part
from dante.events.localise import Localiser
from dante.events.portraits import Framing
from dante.paper.candidates import Candidates
from dante.profile import FULL_RATE, Profile
from dante.signal.frames import batches
from dante.signal.images import Rendered, render
from dante.strain.ingest import ShardStrain
from dante.strain.lines import Line, join_lines
from dante.strain.quality import Audit, audit_limits
from dante.strain.spans import Span, hull
from dante.strain.windows import Block, Window

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 4
"""Each holds a batch's tiles, about 400 MB."""


def side_by_side(
    function: Callable[[Item], Result], items: Sequence[Item], device: torch.device
) -> Iterator[Result]:
    """The results in order. A GPU takes one item at a time."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads == 1 or not items:
        yield from map(function, items)
        return
    workers = min(threads, MOST_WORKERS)

    def with_its_share(item: Item) -> Result:
        torch.get_num_threads()  # or torch would reset this thread's number at its first use
        torch.set_num_threads(math.ceil(threads / min(workers, len(items))))
        return function(item)

    try:
        yield from _pool(workers).map(with_its_share, items)
    finally:
        torch.set_num_threads(threads)  # threads that start later inherit the last setting


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    """The same threads each time, as the C library keeps a heap for each that has held a batch."""
    return ThreadPoolExecutor(workers, "scan")


@dataclass
class Findings:
    windows: list[Window] = field(default_factory=list)
    """Every instant of the scanned span exactly once, in order."""
    events: list[Part] = field(default_factory=list)
    """Cut off at the ends of their windows: see `join_parts`."""
    descriptions: Descriptions = field(default_factory=dict)
    spectrum: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """Median strain per root hertz, every 1 / fft_length Hz from zero; NaN where unknown."""
    lines: list[Line] = field(default_factory=list)
    """Cut off at the ends of the scanned span: see `join_lines`."""


class Scored(NamedTuple):
    rendered: Rendered
    embedded: Embedded
    patches: Tensor
    """Their scores: [window, row, column]."""
    windows: list[Window]


class _Found(NamedTuple):
    number: int
    """Of the event's window in its batch."""
    framing: Framing
    event: Part
    vector: Tensor | None = None
    """A candidate's descriptor."""


class _Batch(NamedTuple):
    """What is kept of one batch."""

    windows: list[Window]
    events: list[tuple[Span, Part]]
    """Each with its window."""
    descriptions: list[Descriptions]
    spectra: list[NDArray[np.float64]]
    lines: list[Line]


class Scanner:
    """Scans one detector's strain. With `reference`, windows are also scored against that index."""

    def __init__(
        self,
        ifo: str,
        profile: Profile,
        encoder: Encoder,
        calibration: Calibration,
        reference: Calibration | None = None,
    ) -> None:
        self.ifo, self.profile, self.encoder = ifo, profile, encoder
        self.scorer = Scorer(calibration, profile.calibration, encoder.device)
        old = reference and (reference.native or reference)
        self.old_scorer = Scorer(old, profile.calibration, encoder.device) if old else None
        by_window = profile.events.descriptor == "mil"
        self.candidates = Candidates(self.scorer, profile) if by_window else None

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
        parts = []
        for part in side_by_side(partial(self._scan_batch, described=described), work, device):
            on_scanned(sum(window.span.duration for window in part.windows))
            parts.append(part)

        windows = [window for part in parts for window in part.windows]
        faults = audit({"whitened_rms": np.array([w.whitened_rms for w in windows], dtype=float)})
        failed = {w.span: fault for w, fault in zip(windows, faults, strict=True) if fault}
        windows = [Window(w.span, failed[w.span]) if w.span in failed else w for w in windows]
        events = [pair for part in parts for pair in part.events]
        kept = [span not in failed for span, _ in events]
        descriptions = [no_descriptions(self.profile), *(d for p in parts for d in p.descriptions)]
        spectra = [asd for part in parts for asd in part.spectra]
        return Findings(
            sorted(windows + strain.skipped),
            [event for _, event in compress(events, kept)],
            _stacked(descriptions, kept) if described else {},
            _median_spectrum(spectra, self.profile.scan.fft_length),
            join_lines([line for part in parts for line in part.lines]),
        )

    def score(self, *blocks: Block) -> Scored:
        """The windows of one block, or of one of `batches`."""
        rate = blocks[0].stretch.rate
        self.scorer.calibration.require_fit(self.profile, self.ifo, rate)
        rendered = render(blocks, self.profile.scan, self.encoder.device)  # whiten, tile, render
        embedded = embed(rendered, self.encoder)
        patches = self.scorer.patch_scores(embedded)
        verdicts = self.scorer.judge(patches, rendered.live)

        old_p_values: list[float | None] = [None] * len(verdicts)
        old = self.old_scorer
        if old and rate <= old.calibration.threshold.sample_rate:
            old_p_values = [v.p_value for v in old.judge(old.patch_scores(embedded), rendered.live)]
        columns = rendered.windows, verdicts, rendered.whitened_rms, old_p_values, rendered.bands
        rows = zip(*columns, strict=True)
        windows = [Window(span, None, *v, rms, p, *band) for span, v, rms, p, band in rows]
        return Scored(rendered, embedded, patches, windows)

    def _scan_batch(self, blocks: list[Block], described: bool) -> _Batch:
        scored = self.score(*blocks)
        found = self._events(scored)
        whiteners = scored.rendered.frames.whiteners[:: len(blocks[0].windows)]
        noises = [whitener.noise for whitener in whiteners]
        return _Batch(
            scored.windows,
            [(scored.windows[each.number].span, each.event) for each in found],
            self._describe(found, scored) if described and found else [],
            [noise.spectrum for noise in noises],
            [
                line
                for block, noise in zip(blocks, noises, strict=True)
                for line in noise.lines(hull(block.windows))
            ],
        )

    def _events(self, scored: Scored) -> list[_Found]:
        """Localise the events in each window that passes the threshold."""
        found = []
        for n in (number for number, window in enumerate(scored.windows) if window.flagged):
            localiser = Localiser(self.ifo, scored.rendered, n)
            parts = localiser.find(scored.patches[n], self.scorer.background)
            if self.candidates and parts:
                part, framing = max(parts, key=lambda each: (not each.part.is_tail, each.part.snr))
                window = scored.embedded.only([n]), scored.patches[n], scored.rendered.live[n]
                found.append(_Found(n, framing, *self.candidates.make(part, *window)))
            else:
                found += [_Found(n, framing, part) for part, framing in parts]
        return found

    def _describe(self, found: list[_Found], scored: Scored) -> list[Descriptions]:
        numbers, framings, events, vectors = map(list, zip(*found, strict=True))
        given = torch.stack(vectors) if self.candidates else None
        settings, rendered = self.profile.events, scored.rendered
        saliency = scored.patches.where(rendered.live, torch.nan)[numbers]
        parts = describe(events, framings, numbers, rendered.frames, settings, self.encoder, given)
        return [*parts, {"saliency": saliency.half().numpy()}]


def _stacked(parts: Sequence[Descriptions], kept: list[bool]) -> Descriptions:
    """The first part names all the arrays."""
    return {
        name: np.concatenate([part[name] for part in parts if name in part])[kept]
        for name in parts[0]
    }


def _median_spectrum(spectra: list[NDArray[np.float64]], fft_length: int) -> NDArray[np.float32]:
    median = np.full(fft_length * FULL_RATE // 2 + 1, np.nan, np.float32)
    if spectra:
        widest = max(map(len, spectra))
        median[:widest] = np.median([asd for asd in spectra if len(asd) == widest], axis=0)
    return median
