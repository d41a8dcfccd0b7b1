"""A job says what a run is asked to do, and loads what this process needs to do it."""

import re
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import RLock
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from dante.annotate.labels import read_labels, read_names
from dante.annotate.mergers import read_mergers
from dante.detect.weights import find_weights
from dante.pipeline.request import Request
from dante.profile import Profile
from dante.profile_file import load_profile
from dante.release.reference import choose_reference
from dante.sources.cache import DownloadCache, download_size
from dante.sources.folder import LocalSource
from dante.sources.gwosc import GwoscSource
from dante.sources.mergers import Merger
from dante.store.store import Store
from dante.strain.files import Selection, Source
from dante.strain.plan import Plan, make_plan
from dante.strain.spans import ALL_TIME, Span
from dante.strain.times import parse_time
from dante.transfer.locations import filesystem

if TYPE_CHECKING:
    from dante.detect.encoder import Encoder

GWOSC_PREFIX = "gwosc:"
"""This prefix marks a source as the name of a GWOSC run, whatever it looks like."""
RUN_NAME = re.compile(r"[A-Za-z]{1,2}\d[A-Za-z\d]*")
"""This matches S6, O4a and O3GK. Anything else is a path, so a mistyped one asks no server."""

computing = RLock()
"""A thread holds this while torch works and fills the device, so the others only read ahead."""


class Outline(NamedTuple):
    request: Request
    listed: float
    """The listing of the source's files began at this POSIX time."""
    plan: Plan
    reference: Path | None
    warnings: list[str]


@dataclass(frozen=True)
class Job:
    """A job is a request whose times, profile and paths have been parsed."""

    request: Request
    store: Store
    selection: Selection
    profile: Profile
    weights: Path | None
    reference: Path | None
    labels: Path | None
    names: Path | None
    mergers: Path | None

    @classmethod
    def parse(cls, request: Request) -> "Job":
        span = Span(
            parse_time(request.start) if request.start else ALL_TIME.start,
            parse_time(request.end) if request.end else ALL_TIME.end,
        )
        detectors = sorted({detector.strip().upper() for detector in request.detectors or ()})
        return cls(
            request=request,
            store=Store(Path(request.store).resolve()),
            selection=Selection(tuple(detectors), span, tuple(request.exclude or ())),
            profile=load_profile(request.profile),
            weights=_optional_path(request.weights),
            reference=_optional_path(request.reference),
            labels=_optional_path(request.labels),
            names=_optional_path(request.names),
            mergers=_optional_path(request.mergers),
        )

    @property
    def source(self) -> Source:
        name = self.request.source
        if Path(name).exists() or not (name.startswith(GWOSC_PREFIX) or RUN_NAME.fullmatch(name)):
            return LocalSource(Path(name))
        downloads = DownloadCache(self.store.downloads, round(self.request.cache_gb * 1e9))
        return GwoscSource(name.removeprefix(GWOSC_PREFIX), downloads)

    def preview(self) -> Outline:
        """Outline the run, and raise now what would be raised only after a server has started."""
        find_weights(self.weights)
        self.require_device()
        outline = self.outline()
        self.store.require_writable()  # last, as it makes the folder
        return outline

    def outline(self) -> Outline:
        """List the source's shards, and choose and verify the reference."""
        # These are used only at the end, and a fault in them is not to wait for the whole scan.
        self.read_annotations()
        self.own_mergers()
        if self.request.publish_to:
            with filesystem(self.request.publish_to):
                pass
        listed = time.time()
        plan = make_plan(self.source, self.selection, self.profile.scan)
        warnings: list[str] = []
        reference = choose_reference(
            self.store.releases, plan, self.profile, self.reference, warnings.append
        )
        return Outline(self.request, listed, plan, reference, warnings)

    def read_annotations(self) -> tuple[pl.DataFrame | None, dict[str, str] | None]:
        """Read the Gravity Spy labels and the families' names."""
        return (
            read_labels(self.labels) if self.labels else None,
            read_names(self.names) if self.names else None,
        )

    def own_mergers(self) -> list[Merger]:
        return read_mergers(self.mergers) if self.mergers else []

    def require_device(self) -> None:
        if self.request.device != "auto":
            from dante.detect.encoder import choose_device

            choose_device(self.request.device)

    def encoder(self) -> "Encoder":
        with computing:
            return _load_encoder(self.request.device, self.weights)


def _optional_path(text: str | None) -> Path | None:
    return Path(text).resolve() if text else None


@cache
def _load_encoder(device: str, weights: Path | None) -> "Encoder":
    from dante.detect.encoder import Encoder, choose_device

    return Encoder(choose_device(device), weights)


def describe_size(plan: Plan) -> str:
    hours = sum(shard.science_seconds for shard in plan.shards) / 3600
    return (
        f"{plan.dataset}: {hours:,.1f} h of science time in {len(plan.shards):,} shards; "
        f"about {download_size(plan.files) / 1e9:,.1f} GB to read, less what the store has scanned"
    )
