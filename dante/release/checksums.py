"""Seal a folder with a `SHA256SUMS` file, and check every byte of it or of a partial copy."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from dante.errors import DanteError
from dante.hashing import file_hash
from dante.release import limits

MANIFEST = "SHA256SUMS"
PROBLEMS_NAMED = 20
FEW_FILES = 16
"""This many files or fewer, as in a shard, are hashed faster without threads."""

Result = TypeVar("Result")
MARKER = "TABLES_ONLY"
NOTICE = (
    "This copy lacks the arrays and pictures that SHA256SUMS lists.\n"
    "`dante download` without --tables adds them.\n"
)


def contents(folder: Path) -> list[str]:
    """List every file and link below `folder` but the manifest, as sorted relative paths."""
    return sorted(name for name in _walk(folder, "") if name != MANIFEST)


def hashes(folder: Path, known: Mapping[str, str] | None = None) -> dict[str, str]:
    """Give the SHA-256 of the folder's `contents` by path. Files in `known` are not read again."""
    names, known = contents(folder), known or {}
    found = {**known, **_for_each(file_hash, folder, [name for name in names if name not in known])}
    return {name: found[name] for name in names}


def seal(folder: Path) -> None:
    write_manifest(folder, hashes(folder))


def write_manifest(folder: Path, by_name: Mapping[str, str]) -> None:
    """Write hashes by relative path, in the form that `sha256sum -c` reads."""
    lines = (f"{digest}  {name}\n" for name, digest in sorted(by_name.items()))
    (folder / MANIFEST).write_text("".join(lines), encoding="utf-8")


def flush(folder: Path) -> None:
    """Have the files on disk, so that a power cut after a rename cannot leave them empty."""
    _for_each(_flush_file, folder, [*contents(folder), MANIFEST])


def parse_manifest(data: bytes, origin: str) -> dict[str, str]:
    """Give a manifest's hashes by relative path, and refuse a path that leads out of the folder."""
    limits.require_at_most(limits.MOST_FILES, data.count(b"\n"), "files", origin)
    listed = {}
    for number, line in enumerate(data.decode(errors="replace").split("\n"), start=1):
        entry = re.fullmatch(r"([0-9a-f]{64})  ([\w. /-]+)\r?", line)
        if entry and not {"", ".", ".."} & set(entry[2].split("/")):
            listed[entry[2]] = entry[1]
        elif line:
            raise DanteError(f"{origin}: line {number} is not a hash and a path inside the release")
    if not listed:
        raise DanteError(f"{origin}: lists no file")
    return listed


def read_manifest(folder: Path) -> dict[str, str]:
    return parse_manifest(limits.read_record(folder / MANIFEST), MANIFEST)


def problems(folder: Path, excused: Callable[[str], bool] = lambda name: False) -> list[str]:
    """Give a line for each changed, missing or unlisted file, and none for an intact folder.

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
    present = _for_each(file_hash, folder, [name for name in listed if (folder / name).is_file()])
    for name, digest in listed.items():
        if name not in present and not excused(name):
            found.append(f"missing: {name}")
        elif present.get(name, digest) != digest:
            found.append(f"changed: {name}")
    return found


def require_none(found: list[str], folder: Path) -> None:
    """Raise a DanteError with the first of a folder's problems, if it has any."""
    if found:
        named, rest = found[:PROBLEMS_NAMED], len(found) - PROBLEMS_NAMED
        more = [f"and {rest} more"] if rest > 0 else []
        raise DanteError("\n  ".join([f"{folder}: not as published", *named, *more]))


def _walk(folder: Path | os.DirEntry[str], prefix: str) -> Iterator[str]:
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name


def _for_each(
    work: Callable[[Path], Result], folder: Path, names: Sequence[str]
) -> dict[str, Result]:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        apply = map if len(names) <= FEW_FILES else pool.map
        return dict(zip(names, apply(work, (folder / name for name in names)), strict=True))


def _flush_file(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def is_bulk(name: str) -> bool:
    """Say whether a release's file is part of an array, or a picture."""
    return ".zarr/" in name or name.endswith((".png", ".jpg", ".webp"))


def is_partial(folder: Path) -> bool:
    return (folder / MARKER).is_file()


def copy_problems(folder: Path) -> list[str]:
    """List a copy's problems. One that declares itself partial may lack the large files."""
    if not is_partial(folder):
        return problems(folder)
    listed = read_manifest(folder)
    return problems(folder, lambda name: name == MARKER or (name in listed and is_bulk(name)))


def left_out(folder: Path) -> list[str]:
    return [name for name in read_manifest(folder) if not (folder / name).is_file()]
