"""The one kind of error that is shown to users without a traceback."""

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
"""polars and copytree keep the system's words but not its number, and numpy has its own."""


class DanteError(Exception):
    """Something that the user can mend. The message names the culprit and the cause."""


class Transient(DanteError):
    """A failure that may pass by itself, such as a server that is down."""


class DiskFull(DanteError):
    """All other work on that disk would fail too."""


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
