"""A copy of a release's tables, which says that it lacks the large files."""

from pathlib import Path

from dante.release.checksums import problems, read_manifest

MARKER = "TABLES_ONLY"
NOTICE = (
    "This copy lacks the arrays and pictures that SHA256SUMS lists.\n"
    "`dante download` without --tables adds them.\n"
)


def is_large(name: str) -> bool:
    """Whether a release's file is part of an array, or a picture."""
    return ".zarr/" in name or name.endswith((".png", ".jpg", ".webp"))


def is_partial(folder: Path) -> bool:
    return (folder / MARKER).is_file()


def copy_problems(folder: Path) -> list[str]:
    """Like `problems`, but a copy that declares itself partial may lack the large files."""
    if not is_partial(folder):
        return problems(folder)
    listed = read_manifest(folder)
    return problems(folder, lambda name: name == MARKER or (name in listed and is_large(name)))


def left_out(folder: Path) -> list[str]:
    return [name for name in read_manifest(folder) if not (folder / name).is_file()]
