"""Reach the places where releases are published: a web server, S3 or a folder.

S3 and folders go through fsspec. Its HTTP reader does not serve, because opening a file there
reports a server's outage as a missing file, and reading one whole sets no limit to its size.
"""

import os
import posixpath
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote, unquote, urlsplit

import fsspec
import requests

from dante.errors import DanteError, Transient
from dante.release import limits
from dante.retries import Patience, capped, persevere

TRANSFERS = 8
CHUNK_BYTES = 2**20
PATIENCE = Patience(attempts=4, first_wait=1)


@contextmanager
def filesystem(location: str) -> Iterator[tuple[fsspec.AbstractFileSystem, str]]:
    """Yield the file system of a folder or an `s3://` URL, and the path on it.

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
    """Call `transfer` on several names at a time. After a failure, no further one starts."""
    with ThreadPoolExecutor(TRANSFERS) as pool:
        list(pool.map(transfer, names))


@dataclass(frozen=True)
class WebFiles:
    server: str
    session: requests.Session

    def url(self, path: str) -> str:
        return self.server + quote(path)

    def chunks(self, path: str) -> Iterator[bytes]:
        with self.session.get(self.url(path), stream=True, timeout=PATIENCE.stall) as response:
            # A public bucket that may not be listed answers 403 for a file that it lacks.
            if response.status_code in (403, 404):
                raise FileNotFoundError(path)
            response.raise_for_status()
            yield from response.iter_content(CHUNK_BYTES)


@dataclass(frozen=True)
class StoredFiles:
    system: fsspec.AbstractFileSystem

    def url(self, path: str) -> str:
        return str(self.system.unstrip_protocol(path).removeprefix("file://"))

    def chunks(self, path: str) -> Iterator[bytes]:
        if not self.system.isfile(path):
            raise FileNotFoundError(path)
        with self.system.open(path) as stream:
            yield from iter(partial(stream.read, CHUNK_BYTES), b"")


@dataclass(frozen=True)
class Origin:
    """An origin is a file or folder at the place where releases are published."""

    files: WebFiles | StoredFiles
    """Its `chunks` raises FileNotFoundError for a file that is not there."""
    path: str

    def __str__(self) -> str:
        return self.files.url(self.path)

    def __truediv__(self, name: str) -> "Origin":
        return replace(self, path=posixpath.join(self.path, name))

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Origin":
        return replace(self, path=posixpath.dirname(self.path) or self.path)

    def read(self) -> bytes | None:
        """Read a small file, or give None if there is none."""
        buffer = BytesIO()
        return buffer.getvalue() if self.copy_to(buffer, limits.LARGEST_RECORD) else None

    def copy_to(self, sink: BinaryIO, largest: int) -> bool:
        """Copy the file, and say whether it exists. Refuse one of more than `largest` bytes."""
        refusal = DanteError(f"{self}: has more than the {largest:,} bytes that it may")

        def attempt() -> None:
            sink.seek(0)
            sink.truncate()
            sink.writelines(capped(self.files.chunks(self.path), largest, refusal))

        try:
            persevere(str(self), attempt, PATIENCE)
        except FileNotFoundError:
            return False
        return True


@contextmanager
def open_origin(url: str) -> Iterator[Origin]:
    if url.startswith(("http://", "https://")):
        try:
            parts = urlsplit(url)
            requests.Request("GET", url).prepare()
        except ValueError as error:
            raise DanteError(f"{url}: not a URL ({error})") from error
        with requests.Session() as session:
            if parts.username:  # kept out of the address, which messages repeat
                session.auth = (unquote(parts.username), unquote(parts.password or ""))
            files = WebFiles(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", session)
            yield Origin(files, unquote(parts.path).rstrip("/") or "/")
    else:
        with filesystem(url) as (system, path):
            yield Origin(StoredFiles(system), path)
