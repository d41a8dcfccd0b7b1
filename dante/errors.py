"""Define the errors that are shown to users without a traceback."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NO_ROOM = re.compile(
    "|".join(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)))
    + r"|\d+ requested and \d+ written"
)
"""A full disk is known by its message: polars and copytree drop the errno, and numpy rewords it."""


class DanteError(Exception):
    """The user can mend this failure. The message names the culprit and the cause."""


class Transient(DanteError):
    """This failure may pass by itself, as when a server is down."""


class DiskFull(DanteError):
    """The disk is full, so all other work on it would fail too."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Raise DiskFull for a lack of room at `path`, whichever library meets it."""
    try:
        yield
    except Exception as error:
        if cause := NO_ROOM.search(f"{error} {error.__context__}"):
            raise DiskFull(
                f"{path}: cannot be written ({cause[0]}); free some disk space, and run it again"
            ) from error
        raise


@contextmanager
def reading(path: object, *failures: type[Exception]) -> Iterator[None]:
    """Name the file that makes a library raise one of `failures`."""
    try:
        yield
    except failures as error:
        raise DanteError(f"{path}: damaged ({error})") from error
