"""Lock a file for several holders at once, or for one alone.

Locks that are only ever exclusive use filelock. Its shared locks do not serve: ReadWriteLock is an
SQLite database tied to the thread that took it, and SoftReadWriteLock outlives a killed holder
until its marker goes stale.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SHARED = fcntl.LOCK_SH
ALONE_OR_FAIL = fcntl.LOCK_EX | fcntl.LOCK_NB
"""This mode raises BlockingIOError while anyone else holds the lock."""


@contextmanager
def locked(path: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Hold a lock between threads and processes alike, which dies with its process."""
    with path.open("a+b") as stream:
        fcntl.flock(stream, mode)
        yield
