"""A folder of strain files is a source. No file is passed over because it cannot be read."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from dante.errors import DanteError
from dante.hashing import checksum
from dante.strain.files import Selection, StrainFile
from dante.strain.formats import SUFFIXES, StrayFile, detectors_in_name, open_recording
from dante.strain.spans import Skip, Span

WRAPPED = re.compile(
    r"\.(hdf5?|h5|gwf)\.(gz|bz2|xz|zip|part|crdownload|download|tmp)$", re.IGNORECASE
)
OWN_OUTPUT = ("work/staging", "lineage.json")
"""These paths mark a store and a release, whose HDF5 files are no part of a source."""
SYSTEM_NAMES = (".", "lost+found")
"""The names of hidden files and of the file system's own folder start like this."""
TIMES_IN_NAME = re.compile(r"-(\d{9,10})-(\d{1,7})\.")
GWOSC_NAME = re.compile(rf"_(GWOSC|LOSC)_.*{TIMES_IN_NAME.pattern}", re.IGNORECASE)
"""A file with such a name is never a stray, whatever is left in it."""

logger = logging.getLogger(__name__)


def walk(root: Path) -> list[Path]:
    """List the files below `root` that have a strain file's ending, following links."""
    try:
        return list(_walk(root, {root}))
    except OSError as error:
        raise DanteError(f"{error.filename}: cannot be read ({error.strerror})") from error


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(SYSTEM_NAMES):
            continue
        if path.is_dir():
            if path.resolve() not in seen and not any((path / m).exists() for m in OWN_OUTPUT):
                seen.add(path.resolve())
                yield from _walk(path, seen)
        elif path.name.lower().endswith(SUFFIXES):
            if path.is_file() or not path.exists():  # opening a pipe would wait for ever
                yield path
        elif WRAPPED.search(path.name) and not path.with_suffix("").exists():
            raise DanteError(f"{path}: packed or half downloaded; unpack it, finish it or move it")
        elif not (path.exists() or path.suffix[1:].isalpha()):  # it may have been a folder
            raise DanteError(f"{path}: links to {path.readlink()}, which is not there")


class LocalSource:
    """This source holds the given files, and every strain file below the given folders.

    Unless it is `hashed`, a file's size and time of change stand in for its checksum.
    """

    def __init__(self, *roots: Path, hashed: bool = True) -> None:
        self.hashed = hashed
        self.roots = [root.resolve() if root.is_dir() else root.absolute() for root in roots]

    @property
    def name(self) -> str:
        return self.roots[0].name

    def files(self, selection: Selection) -> list[StrainFile]:
        found = [file for root in self.roots for file in _files_in(root, selection.excluded)]
        for given in sorted(selection.excluded):
            if not any(_is_called(given, file.name, Path(file.origin)) for file in found):
                raise DanteError(f"{given}: cannot be excluded, as the source has no such file")
        admitted = [file for file in found if not file.ifo or selection.admits(file.ifo, file.span)]
        with ThreadPoolExecutor() as threads:
            return list(threads.map(self._identified, admitted))

    @contextmanager
    def open(self, file: StrainFile) -> Iterator[Path]:
        path = Path(file.origin)
        if not path.is_file() or self._identified(file).checksum != file.checksum:
            raise DanteError(f"{path}: changed or removed since the run was planned; run it anew")
        yield path

    def prefetch(self, files: Iterable[StrainFile]) -> AbstractContextManager[None]:
        return nullcontext()

    def _identified(self, file: StrainFile) -> StrainFile:
        """Add the size and checksum. A file that will not be read may stay without them."""
        path = Path(file.origin)
        try:
            status = path.stat()
            mark = checksum(path) if self.hashed else f"stat:{status.st_size}-{status.st_mtime_ns}"
            return replace(file, checksum=mark, size=status.st_size)
        except OSError as error:
            if file.science:
                raise DanteError(f"{path}: cannot be read ({error.strerror})") from error
            return file


def _files_in(root: Path, excluded: Iterable[str]) -> list[StrainFile]:
    """Describe the strain files at or below `root`, still without their checksums."""
    if not (root.is_dir() or root.is_file()):
        raise DanteError(f"{root}: no such file or folder")
    files = []
    for path in walk(root) if root.is_dir() else [root]:
        name = root.name if path == root else path.relative_to(root).as_posix()
        is_excluded = any(_is_called(given, name, path) for given in excluded)
        try:
            files.append(_excluded(name, path) if is_excluded else _described(name, path))
        except StrayFile as stray:
            if path == root or GWOSC_NAME.search(path.name):
                raise
            if ".txt" not in path.name.lower() or TIMES_IN_NAME.search(path.name):
                logger.warning("%s; passed over", stray)
    if not files:
        raise DanteError(f"{root}: holds no strain file ({', '.join(SUFFIXES)})")
    return files


def _is_called(given: str, name: str, path: Path) -> bool:
    return given in (name, path.name) or os.path.realpath(given) == os.path.realpath(path)


def _described(name: str, path: Path) -> StrainFile:
    with open_recording(path) as found:
        return StrainFile(
            name, str(path), "", 0, found.ifo, found.span, found.series.vetoes, found.rate
        )


def _excluded(name: str, path: Path) -> StrainFile:
    try:
        file = _described(name, path)
    except DanteError:
        # Being unreadable is the usual reason to exclude a file; its name may still place it.
        times = TIMES_IN_NAME.search(path.name)
        ifos = detectors_in_name(path.name)
        if times and len(ifos) == 1:
            start, duration = map(float, times.groups())
            file = StrainFile(name, str(path), "", 0, ifos.pop(), Span(start, start + duration))
        else:  # without a detector it is in no shard, but the release's inputs still list it
            logger.warning("%s: excluded, and its name does not tell what time is missing", path)
            file = StrainFile(name, str(path), "", 0, "", Span(0, 0))
    return replace(file, vetoes=(Skip(file.span, "excluded"),))
