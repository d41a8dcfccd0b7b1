"""Reading files from where a release is published: a web server, S3 or a folder."""

import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from typing import BinaryIO, Protocol
from urllib.parse import quote, unquote, urlsplit

import requests
from fsspec import AbstractFileSystem

from dante.errors import DanteError
from dante.gwosc.retries import Patience, persevere
from dante.release import limits
from dante.release.locations import filesystem

CHUNK_BYTES = 2**20
PATIENCE = Patience(attempts=4, first_wait=1)


class Files(Protocol):
    def url(self, path: str) -> str: ...

    def chunks(self, path: str) -> Iterator[bytes]:
        """Raises FileNotFoundError for a file that is not there."""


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
    system: AbstractFileSystem

    def url(self, path: str) -> str:
        return str(self.system.unstrip_protocol(path).removeprefix("file://"))

    def chunks(self, path: str) -> Iterator[bytes]:
        if not self.system.isfile(path):
            raise FileNotFoundError(path)
        with self.system.open(path) as stream:
            yield from iter(partial(stream.read, CHUNK_BYTES), b"")


@dataclass(frozen=True)
class Origin:
    """A file or folder of the publisher's."""

    files: Files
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
        """A small file; None if there is none."""
        buffer = BytesIO()
        return buffer.getvalue() if self.copy_to(buffer, limits.LARGEST_RECORD) else None

    def copy_to(self, sink: BinaryIO, largest: int) -> bool:
        """False if there is no such file. One of more than `largest` bytes is refused."""

        def attempt() -> None:
            sink.seek(0)
            sink.truncate()
            for chunk in self.files.chunks(self.path):
                if sink.tell() + len(chunk) > largest:
                    raise DanteError(f"{self}: has more than the {largest:,} bytes that it may")
                sink.write(chunk)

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
