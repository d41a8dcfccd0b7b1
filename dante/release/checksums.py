"""`SHA256SUMS` files: sealing a folder, and checking every byte of it."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from dante.errors import DanteError
from dante.hashing import file_hash

MANIFEST = "SHA256SUMS"


def contents(folder: Path) -> list[str]:
    """Every file and link below `folder` but the manifest, as sorted relative paths."""
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted({path.relative_to(folder).as_posix() for path in paths} - {MANIFEST})


def seal(folder: Path) -> None:
    """Write the manifest, in the form that `sha256sum -c` reads."""
    lines = [f"{file_hash(folder / name)}  {name}\n" for name in contents(folder)]
    (folder / MANIFEST).write_text("".join(lines), encoding="utf-8")


def flush(folder: Path) -> None:
    """Have the files on disk, so that a power cut after a rename cannot leave them empty."""
    for name in (*contents(folder), MANIFEST):
        with (folder / name).open("rb") as file:
            os.fsync(file.fileno())


def parse_manifest(text: str, origin: str) -> dict[str, str]:
    """Hashes by relative path. A path that leads out of the folder is refused."""
    hashes = {}
    for number, line in enumerate(text.splitlines(), start=1):
        entry = re.fullmatch(r"([0-9a-f]{64})  ([\w. /-]+)", line)
        if not entry or {"", ".", ".."} & set(entry[2].split("/")):
            raise DanteError(f"{origin}: line {number} is not a hash and a path inside the release")
        hashes[entry[2]] = entry[1]
    if not hashes:
        raise DanteError(f"{origin}: lists no file")
    return hashes


def read_manifest(folder: Path) -> dict[str, str]:
    return parse_manifest((folder / MANIFEST).read_text("utf-8", errors="replace"), MANIFEST)


def problems(folder: Path, excused: Callable[[str], bool] = lambda name: False) -> list[str]:
    """A line for each changed, missing or unlisted file; empty for an intact folder.

    A file that is `excused` may be missing or unlisted, but not changed.
    """
    if not (folder / MANIFEST).is_file():
        return [f"missing: {MANIFEST}"]
    try:
        listed = read_manifest(folder)
    except DanteError as error:
        return [f"changed: {error}"]
    unlisted = (name for name in contents(folder) if name not in listed)
    found = [f"unlisted: {name}" for name in unlisted if not excused(name)]
    for name, expected in listed.items():
        if not (folder / name).is_file():
            if not excused(name):
                found.append(f"missing: {name}")
        elif file_hash(folder / name) != expected:
            found.append(f"changed: {name}")
    return found


def require_none(found: list[str], folder: Path) -> None:
    """Raise a DanteError with the first of a folder's problems, if it has any."""
    if found:
        more = [f"and {len(found) - 20} more"] if len(found) > 20 else []
        raise DanteError("\n  ".join([f"{folder}: not as published", *found[:20], *more]))
