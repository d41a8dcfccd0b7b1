"""Finding the files that may hold strain. Nothing is passed over because it cannot be read."""

import re
from collections.abc import Iterator
from pathlib import Path

from dante.errors import DanteError
from dante.strain.formats import SUFFIXES

WRAPPED = re.compile(
    r"\.(hdf5?|h5|gwf)\.(gz|bz2|xz|zip|part|crdownload|download|tmp)$", re.IGNORECASE
)
OWN_OUTPUT = ("work/staging", "lineage.json")
"""What marks a store and a release, whose HDF5 files are no part of a source."""
SYSTEM_NAMES = (".", "lost+found")
"""How the names of hidden files and of the file system's own folder start."""


def walk(root: Path) -> list[Path]:
    """The files below `root` with a strain file's ending, through links too."""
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
