"""What is known of a strain file before its samples are read, and where files come from."""

from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from dante.profile import FULL_RATE
from dante.strain.spans import ALL_TIME, Skip, Span, subtract


@dataclass(frozen=True)
class StrainFile:
    name: str
    """As users know it: the path below the source's folder."""
    origin: str
    """An absolute path or a URL."""
    checksum: str
    """`<algorithm>:<hex digest>`."""
    size: int
    """Bytes."""
    ifo: str
    span: Span
    vetoes: tuple[Skip, ...] = ()
    """Time ruled out by quality flags or by the operator."""
    rate: int = FULL_RATE
    """Samples a second."""

    @property
    def science(self) -> list[Span]:
        return subtract(self.span, (veto.span for veto in self.vetoes))


@dataclass(frozen=True)
class Selection:
    """The part of a source that the user asks for."""

    detectors: Collection[str] = ()
    """Empty for all."""
    span: Span = ALL_TIME
    excluded: Collection[str] = ()
    """Names of files whose time is recorded as skipped."""

    def admits(self, ifo: str, span: Span) -> bool:
        return (not self.detectors or ifo in self.detectors) and span.overlaps(self.span)


class Source(Protocol):
    @property
    def name(self) -> str:
        """The name of the dataset that all of this source makes."""

    def files(self, selection: Selection) -> list[StrainFile]:
        """The files that `selection` admits; an excluded one is vetoed from end to end."""

    def open(self, file: StrainFile) -> AbstractContextManager[Path]:
        """A local copy that matches the file's checksum, valid until the context ends."""

    def prefetch(self, files: Iterable[StrainFile]) -> AbstractContextManager[None]:
        """Fetch ahead of the readers of `files`, which are in reading order and may repeat."""
