"""The scan: from one shard's files to scored windows and described events."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.detect.calibration import Calibration
from dante.detect.encoder import Encoder
from dante.detect.excess import column_excess
from dante.detect.score import Scorer
from dante.events.candidate import Candidates
from dante.events.describe import Descriptions, describe, no_descriptions
from dante.events.event import Event
from dante.events.localise import localise
from dante.profile import FULL_RATE, Profile
from dante.signal.images import Rendered, render
from dante.strain.checks import Audit, audit_limits
from dante.strain.ingest import ShardStrain
from dante.strain.spans import Span
from dante.strain.windows import Block, Window


@dataclass
class Findings:
    windows: list[Window] = field(default_factory=list)
    """Every instant of the scanned span exactly once, in order."""
    events: list[Event] = field(default_factory=list)
    """Cut off at the ends of their windows: see `join_parts`."""
    descriptions: Descriptions = field(default_factory=dict)
    spectrum: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    """Median strain per root hertz, every 1 / fft_length Hz from zero; NaN where unknown."""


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
        windows: list[Window] = []
        events: list[tuple[Span, Event]] = []
        descriptions = [no_descriptions(self.profile)]
        spectra = []
        for block in strain.blocks:
            rendered, scored, patches, tokens = self._score(block)
            windows += scored
            for n, localised in self._localise(rendered, scored, patches):
                found, vectors, live = localised, None, rendered.live[n].cpu()
                if self.candidates:
                    found, vectors = self.candidates.make(localised, tokens[n], patches[n], live)
                events += [(scored[n].span, event) for event in found]
                if described:
                    saliency, settings = patches[n].where(live, torch.nan), self.profile.events
                    descriptions.append(
                        describe(found, rendered.frames, saliency, settings, self.encoder, vectors)
                    )
            spectra.append(rendered.frames.whitener.asd.cpu().numpy())
            on_scanned(sum(span.duration for span in block.windows))

        faults = audit({"whitened_rms": np.array([w.whitened_rms for w in windows], dtype=float)})
        failed = {w.span: fault for w, fault in zip(windows, faults, strict=True) if fault}
        windows = [Window(w.span, failed[w.span]) if w.span in failed else w for w in windows]
        kept = [span not in failed for span, _ in events]
        return Findings(
            sorted(windows + strain.skipped),
            [event for _, event in compress(events, kept)],
            _stacked(descriptions, kept) if described else {},
            _median_spectrum(spectra, self.profile.scan.fft_length),
        )

    def score(self, block: Block) -> tuple[Rendered, list[Window], Tensor]:
        """The block's images, its scored windows, and their patch scores [window, row, column]."""
        return self._score(block)[:3]

    def _score(self, block: Block) -> tuple[Rendered, list[Window], Tensor, Tensor]:
        """The same, and the tokens [window, row, column, feature]."""
        self.scorer.calibration.require_fit(self.profile, self.ifo, block.stretch.rate)
        rendered = render(block, self.profile.scan, self.encoder.device)  # whiten, tile, render
        tokens = self.encoder.scan_tokens(rendered.images, self.profile.scan)
        patches = self.scorer.patch_scores(tokens)
        verdicts = self.scorer.judge(patches, rendered.live)

        old_p_values: list[float | None] = [None] * len(verdicts)
        old = self.old_scorer
        if old and block.stretch.rate <= old.calibration.threshold.sample_rate:
            old_p_values = [v.p_value for v in old.judge(old.patch_scores(tokens), rendered.live)]
        rows = zip(block.windows, verdicts, rendered.whitened_rms, old_p_values, strict=True)
        windows = [Window(span, None, *v, rms, p) for span, v, rms, p in rows]
        return rendered, windows, patches, tokens

    def _localise(
        self, rendered: Rendered, windows: list[Window], patches: Tensor
    ) -> Iterator[tuple[int, list[Event]]]:
        """The events of each window that passes the threshold, with the window's position."""
        flagged = [number for number, window in enumerate(windows) if window.flagged]
        if flagged:
            excess = column_excess(rendered.significance, rendered.frames.tiling, self.profile.scan)
            for n in flagged:
                yield n, localise(self.ifo, rendered, n, excess[n], patches[n], self.scorer)


def _stacked(parts: Sequence[Descriptions], kept: list[bool]) -> Descriptions:
    return {name: np.concatenate([part[name] for part in parts])[kept] for name in parts[0]}


def _median_spectrum(spectra: list[NDArray[np.float64]], fft_length: int) -> NDArray[np.float32]:
    median = np.full(fft_length * FULL_RATE // 2 + 1, np.nan, np.float32)
    if spectra:
        widest = max(map(len, spectra))
        median[:widest] = np.median([asd for asd in spectra if len(asd) == widest], axis=0)
    return median
