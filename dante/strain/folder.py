"""Strain files on a local disk, as a source."""

import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from dante.errors import DanteError
from dante.hashing import checksum
from dante.profile import FULL_RATE
from dante.strain.files import Selection, StrainFile
from dante.strain.formats import SUFFIXES, detectors_in_name, open_recording
from dante.strain.spans import Skip, Span

OWN_OUTPUT = ("work/staging", "lineage.json")
"""What marks a store and a release, whose HDF5 files are no part of a source."""


class LocalSource:
    """The given files, and every strain file below the given folders."""

    def __init__(self, *roots: Path) -> None:
        self.roots = [root.resolve() if root.is_dir() else root.absolute() for root in roots]

    @property
    def name(self) -> str:
        return self.roots[0].name

    def files(self, selection: Selection) -> list[StrainFile]:
        admitted = []
        unmatched = set(selection.excluded)
        for name, path in (found for root in self.roots for found in _find(root)):
            matches = {
                given
                for given in selection.excluded
                if given in (name, path.name) or Path(given).resolve() == path.resolve()
            }
            unmatched -= matches
            header = _excluded_header(path) if matches else _header(path)
            if selection.admits(header.ifo, header.span):
                admitted.append((name, path, header))
        if unmatched:
            raise DanteError(
                f"{min(unmatched)}: cannot be excluded, as the source has no such file"
            )
        with ThreadPoolExecutor() as threads:
            return list(threads.map(lambda found: _hashed(*found), admitted))

    @contextmanager
    def open(self, file: StrainFile) -> Iterator[Path]:
        path = Path(file.origin)
        if not path.is_file() or checksum(path) != file.checksum:
            raise DanteError(f"{path}: changed or removed since the run was planned; run it anew")
        yield path

    def prefetch(self, files: Iterable[StrainFile]) -> AbstractContextManager[None]:
        return nullcontext()


def _find(root: Path) -> list[tuple[str, Path]]:
    if root.is_file():
        return [(root.name, root)]
    if not root.is_dir():
        raise DanteError(f"{root}: no such file or folder")
    found = [(path.relative_to(root).as_posix(), path) for path in _walk(root, {root})]
    if not found:
        raise DanteError(f"{root}: holds no strain file ({', '.join(SUFFIXES)})")
    return found


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Strain files, through links too, but not in hidden folders or in DANTE's own output."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            if path.suffix.lower() in SUFFIXES:
                yield path
        elif path.resolve() not in seen and not any((path / mark).exists() for mark in OWN_OUTPUT):
            seen.add(path.resolve())
            yield from _walk(path, seen)


class _Header(NamedTuple):
    ifo: str
    span: Span
    vetoes: tuple[Skip, ...] = ()
    rate: int = FULL_RATE


def _hashed(name: str, path: Path, header: _Header) -> StrainFile:
    return StrainFile(name, str(path), checksum(path), path.stat().st_size, *header)


def _header(path: Path) -> _Header:
    with open_recording(path) as recording:
        return _Header(recording.ifo, recording.span, recording.vetoes, recording.rate)


def _excluded_header(path: Path) -> _Header:
    try:
        header = _header(path)
    except DanteError:
        # Being unreadable is the usual reason to exclude a file; its name may still place it.
        times = re.search(r"-(\d{9,10})-(\d+)$", path.stem)
        start, duration = map(float, times.groups()) if times else (0.0, 0.0)
        ifo = min(detectors_in_name(path.name), default="")
        header = _Header(ifo, Span(start, start + duration if ifo else start))
    return header._replace(vetoes=(Skip(header.span, "excluded"),))
