"""What a run is asked to do, and the things of this process that it does it with."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING

from dante.detect.weights import find_weights
from dante.profile import Profile
from dante.profile_file import load_profile
from dante.release.reference import choose_reference
from dante.release.store import Store
from dante.strain.files import Selection, Source
from dante.strain.folder import LocalSource
from dante.strain.plan import make_plan
from dante.strain.spans import ALL_TIME, Span
from dante.strain.times import parse_time

if TYPE_CHECKING:
    from dante.detect.encoder import Encoder

computing = RLock()
"""Held while torch works. It fills the device alone, so other threads only read ahead."""


@dataclass(frozen=True)
class Job:
    source_name: str
    store: Store
    selection: Selection
    profile: Profile
    device: str = "auto"
    weights: Path | None = None
    recalibrate: bool = False
    reference: Path | None = None
    labels: Path | None = None
    names: Path | None = None

    @classmethod
    def parse(
        cls,
        source: str,
        store: str,
        detectors: Sequence[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        profile: str = "default",
        exclude: Sequence[str] | None = None,
        recalibrate: bool = False,
        device: str = "auto",
        weights: str | None = None,
        reference: str | None = None,
        labels: str | None = None,
        names: str | None = None,
    ) -> "Job":
        """From the words of a command line, or of the flow's form."""
        span = Span(
            parse_time(start) if start else ALL_TIME.start, parse_time(end) if end else ALL_TIME.end
        )
        named = tuple(sorted({detector.strip().upper() for detector in detectors or ()}))
        return cls(
            source_name=source,
            store=Store(Path(store).resolve()),
            selection=Selection(named, span, tuple(exclude or ())),
            profile=load_profile(profile),
            device=device,
            weights=_optional_path(weights),
            recalibrate=recalibrate,
            reference=_optional_path(reference),
            labels=_optional_path(labels),
            names=_optional_path(names),
        )

    @property
    def source(self) -> Source:
        return LocalSource(Path(self.source_name))

    def refuse_bad_input(self) -> None:
        """Raise now what would otherwise be raised only after a server has started."""
        plan = make_plan(self.source, self.selection, self.profile.scan)
        choose_reference(self.store, plan, self.profile, self.reference)
        self.store.require_writable()
        find_weights(self.weights)
        if self.device != "auto":
            from dante.detect.encoder import choose_device

            choose_device(self.device)

    def encoder(self) -> "Encoder":
        with computing:
            return _load_encoder(self.device, self.weights)


def _optional_path(text: str | None) -> Path | None:
    return Path(text).resolve() if text else None


@cache
def _load_encoder(device: str, weights: Path | None) -> "Encoder":
    from dante.detect.encoder import Encoder, choose_device

    return Encoder(choose_device(device), weights)
