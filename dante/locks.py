"""Shared and exclusive locks on files."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SHARED = fcntl.LOCK_SH
ALONE_OR_FAIL = fcntl.LOCK_EX | fcntl.LOCK_NB
"""Raises BlockingIOError while anyone else holds the lock."""


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """A lock between threads and processes alike, which dies with its process.

    Not filelock's: its shared lock is an SQLite database, tied to the thread that took it.
    """
    with path.open("a+b") as stream:
        fcntl.flock(stream, mode)
        yield
