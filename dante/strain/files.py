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
    """The name is the path below the source's folder, by which users know the file."""
    origin: str
    """The origin is an absolute path or a URL."""
    checksum: str
    """The checksum has the form `<algorithm>:<hex digest>`."""
    size: int
    """The size is in bytes."""
    ifo: str
    span: Span
    vetoes: tuple[Skip, ...] = ()
    """Quality flags or the operator rule out this time."""
    rate: int = FULL_RATE
    """The rate is in samples a second."""

    @property
    def science(self) -> list[Span]:
        return subtract(self.span, (veto.span for veto in self.vetoes))


@dataclass(frozen=True)
class Selection:
    """A selection is the part of a source that the user asks for."""

    detectors: Collection[str] = ()
    """If no detector is named, all are selected."""
    span: Span = ALL_TIME
    excluded: Collection[str] = ()
    """The time of the files with these names is recorded as skipped."""

    def admits(self, ifo: str, span: Span) -> bool:
        return (not self.detectors or ifo in self.detectors) and span.overlaps(self.span)


class Source(Protocol):
    @property
    def name(self) -> str:
        """Give the name of the dataset that all of this source makes."""

    def files(self, selection: Selection) -> list[StrainFile]:
        """List the files that `selection` admits. An excluded one is vetoed from end to end."""

    def open(self, file: StrainFile) -> AbstractContextManager[Path]:
        """Provide a local copy that matches the file's checksum, until the context ends."""

    def prefetch(self, files: Iterable[StrainFile]) -> AbstractContextManager[None]:
        """Fetch ahead of the readers of `files`, which are in reading order and may repeat."""
