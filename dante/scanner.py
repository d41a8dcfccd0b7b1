"""The scan: from one shard's files to scored windows and described events."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import torch
from numpy.typing import NDArray

from dante.detect.calibration import Calibration
from dante.detect.encoder import Encoder
from dante.detect.excess import column_excess
from dante.detect.index import patch_scores
from dante.detect.score import Background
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
    """Scans one detector's strain against one calibration."""

    def __init__(
        self, ifo: str, profile: Profile, calibration: Calibration, encoder: Encoder
    ) -> None:
        self.ifo, self.profile, self.calibration, self.encoder = ifo, profile, calibration, encoder
        self.centroids = torch.from_numpy(calibration.centroids).to(encoder.device, torch.float32)
        self.background = Background(calibration.background, profile.calibration)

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
        descriptions = [no_descriptions(self.profile.events)]
        spectra = []
        for block in strain.blocks:
            rendered, patches = self.score_patches(block)
            for window, found in self._judge(rendered, patches):
                windows.append(window)
                events += [(window.span, event) for event in found]
                if found and described:
                    descriptions.append(
                        describe(found, rendered.frames, self.profile.events, self.encoder)
                    )
            spectra.append(rendered.frames.whitener.asd.cpu().numpy())
            on_scanned(sum(span.duration for span in block.windows))

        faults = audit({"whitened_rms": np.array([w.whitened_rms for w in windows], dtype=float)})
        failed = {w.span: fault for w, fault in zip(windows, faults, strict=True) if fault}
        skipped = [Window(span, reason) for span, reason in failed.items()]
        kept = [span not in failed for span, _ in events]
        return Findings(
            sorted([*strain.skipped, *(w for w in windows if w.span not in failed), *skipped]),
            [event for _, event in compress(events, kept)],
            _stacked(descriptions, kept) if described else {},
            _median_spectrum(spectra, self.profile.scan.fft_length),
        )

    def score_patches(self, block: Block) -> tuple[Rendered, torch.Tensor]:
        """The block's images, and their patch scores on the CPU: [window, row, column]."""
        self.calibration.require_fit(self.profile, self.ifo, block.stretch.rate)
        rendered = render(block, self.profile.scan, self.encoder.device)  # whiten, tile, render
        tokens = self.encoder.tokens(rendered.images, self.profile.scan.depth)
        return rendered, patch_scores(tokens, self.centroids).cpu()

    def _judge(
        self, rendered: Rendered, patches: torch.Tensor
    ) -> Iterator[tuple[Window, list[Event]]]:
        excess = column_excess(rendered, self.profile.scan)
        typical = self.background.typical
        for number, (span, live) in enumerate(
            zip(rendered.windows, rendered.live.cpu(), strict=True)
        ):
            scale = self.background.scale(live)
            score = float(scale.score(patches[number]))
            rms = rendered.whitened_rms[number]
            window = Window(span, None, score, scale.threshold, scale.p_value(score), rms)
            events = []
            if score > scale.threshold:
                events = localise(
                    self.ifo, rendered, number, excess[number], patches[number], typical, scale
                )
            yield window, events


def _stacked(parts: Sequence[Descriptions], kept: list[bool]) -> Descriptions:
    return {name: np.concatenate([part[name] for part in parts])[kept] for name in parts[0]}


def _median_spectrum(spectra: list[NDArray[np.float64]], fft_length: int) -> NDArray[np.float32]:
    median = np.full(fft_length * FULL_RATE // 2 + 1, np.nan, np.float32)
    if spectra:
        widest = max(map(len, spectra))
        median[:widest] = np.median([asd for asd in spectra if len(asd) == widest], axis=0)
    return median
