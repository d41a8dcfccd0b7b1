"""Folders and S3 buckets that hold releases."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

import fsspec

from dante.errors import DanteError, Transient

TRANSFERS = 8


@contextmanager
def filesystem(location: str) -> Iterator[tuple[fsspec.AbstractFileSystem, str]]:
    """The file system of a folder or an `s3://` URL, and the path on it.

    Its failures inside the block become a DanteError, which is Transient if it may pass.
    """
    failures: tuple[type[Exception], ...] = (OSError,)
    lasting: tuple[type[Exception], ...] = (FileNotFoundError, NotADirectoryError, PermissionError)
    if location.startswith("s3://"):
        if not find_spec("s3fs"):
            raise DanteError(f"{location}: needs s3fs; in DANTE's folder, run pip install '.[s3]'")
        from botocore.exceptions import BotoCoreError, ClientError, NoCredentialsError

        failures += (BotoCoreError, ClientError)
        lasting += (NoCredentialsError,)
        # Others publish too, so nothing may be answered from memory.
        system = fsspec.filesystem("s3", use_listings_cache=False, skip_instance_cache=True)
        path = location.removeprefix("s3://").strip("/")
        if not path:
            raise DanteError(f"{location}: names no bucket")
    elif "://" in location.removeprefix("file://") or not location:
        raise DanteError(f"{location!r}: neither a folder nor an s3:// URL")
    else:
        system = fsspec.filesystem("file", auto_mkdir=True)
        path = os.fspath(Path(location.removeprefix("file://")).expanduser().resolve())
    try:
        yield system, path
    except failures as error:
        kind = DanteError if isinstance(error, lasting) else Transient
        raise kind(f"{location}: {error}") from error


def transfer_all(transfer: Callable[[str], None], names: Iterable[str]) -> None:
    """Several at a time. After a failure, no further one starts."""
    with ThreadPoolExecutor(TRANSFERS) as pool:
        list(pool.map(transfer, names))
