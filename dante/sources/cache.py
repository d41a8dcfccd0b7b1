"""Download strain files into a folder that is capped in size and shared by processes.

The caches of fsspec have no cap on their size, and do not keep a file that another process reads.
"""

import hashlib
import shutil
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import requests

from dante.errors import DanteError
from dante.hashing import checksum
from dante.locks import ALONE_OR_FAIL, SHARED, locked
from dante.profile import FULL_RATE
from dante.retries import DEFAULT_PATIENCE, BadAnswer, Patience, capped, persevere
from dante.sources import DEFAULT_CACHE_GB
from dante.strain.files import StrainFile

RAW_BYTES_PER_SECOND = 8 * FULL_RATE
COMPRESSED_FRACTION = 0.96
"""Noise in float64 compresses to this share of its size, and a gap's NaNs to almost nothing.
Only the estimates of a download's size use it."""
CHUNK_BYTES = 2**18


def estimated_size(seconds_with_data: float) -> int:
    """Estimate a strain file's size in bytes."""
    return round(seconds_with_data * RAW_BYTES_PER_SECOND * COMPRESSED_FRACTION)


def largest_size(file: StrainFile) -> int:
    """Give the most bytes that a file can have: its raw samples, and room for flags and header."""
    return round(1.25 * file.span.duration * RAW_BYTES_PER_SECOND) + 2**15


def files_to_fetch(files: Iterable[StrainFile]) -> list[StrainFile]:
    """List each file that has science time once, in the order of first appearance."""
    return [file for file in dict.fromkeys(files) if file.science]


def download_size(files: Iterable[StrainFile]) -> int:
    """Estimate the bytes that reading `files` will download into an empty cache."""
    return sum(file.size for file in files_to_fetch(files))


def download(url: str, largest: int, stall: float) -> Generator[bytes, None, None]:
    """Yield the body at `url` in chunks. Refuse a web page, or more than `largest` bytes.

    `stall` seconds of silence, or a body shorter than announced, raise an error of requests.
    """
    with requests.get(url, stream=True, timeout=stall) as response:
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise BadAnswer("the server sent an HTML page in its place")
        yield from body(response, largest)


def body(response: requests.Response, largest: int) -> Iterator[bytes]:
    """Yield a streamed response's chunks, and raise BadAnswer once they exceed `largest` bytes."""
    refusal = BadAnswer(f"the server sent more than the {largest:,} bytes that it can have")
    return capped(response.iter_content(CHUNK_BYTES), largest, refusal)


class Entry:
    """A cache entry is a folder with two locks, and a strain file or its unfinished download."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.use_lock, self.download_lock = folder / "use.lock", folder / "download.lock"
        self.partial = folder / "partial"
        """The unfinished download starts at full size, so that all processes count its room."""
        self.receipt = folder.parent / "read" / folder.name
        """This empty file is touched at each read, and outlives the entry's eviction."""

    @property
    def size(self) -> int:
        """Give the bytes that the entry takes."""
        return sum(path.stat().st_size for path in self.folder.iterdir())

    @property
    def last_read(self) -> int:
        """Give the time of the last read in nanoseconds on the file system's clock, or zero."""
        return self.receipt.stat().st_mtime_ns if self.receipt.exists() else 0

    @property
    def in_use(self) -> bool:
        try:
            with locked(self.use_lock, ALONE_OR_FAIL):
                return False
        except BlockingIOError:
            return True


@dataclass(frozen=True)
class DownloadCache:
    """The cache evicts the file that was used longest ago, unless that is in use.

    So `capacity` is passed only while the files in use are together larger than it. Waiting for
    room instead could deadlock readers that each hold one file and want another.
    """

    folder: Path
    capacity: int = DEFAULT_CACHE_GB * 10**9
    """The capacity is in bytes."""
    patience: Patience = DEFAULT_PATIENCE

    @contextmanager
    def open(self, file: StrainFile) -> Iterator[Path]:
        """Yield a copy that matches the file's checksum, and is not evicted within the context."""
        with self.hold(file) as entry:
            self.fetch(file, cancel=Event())
            with self._ledger():
                entry.receipt.touch()
            yield entry.folder / file.name

    @contextmanager
    def hold(self, file: StrainFile) -> Iterator[Entry]:
        """Keep the file from eviction, whether or not it has arrived yet."""
        entry = self.entry(file)
        with ExitStack() as stack:
            with self._ledger():
                entry.folder.mkdir(exist_ok=True)
                stack.enter_context(locked(entry.use_lock, SHARED))
            yield entry

    def fetch(self, file: StrainFile, cancel: Event) -> None:
        """Download the file, unless a sound copy is here or another caller is bringing one."""
        with self.hold(file) as entry, locked(entry.download_lock):
            path = entry.folder / file.name
            if path.exists() and checksum(path, "md5") == file.checksum:
                return
            with self._ledger():
                path.unlink(missing_ok=True)
                self._reserve(file)
            try:
                persevere(file.name, lambda: self._attempt(file, cancel), self.patience, cancel)
                with self._ledger():
                    entry.partial.rename(path)
            except OSError as error:
                raise DanteError(
                    f"{file.name}: cannot be saved in {self.folder} ({error})"
                ) from error
            finally:
                with self._ledger():
                    entry.partial.unlink(missing_ok=True)

    def reserve_ahead(self, file: StrainFile) -> bool:
        """Make room for a held file that nobody waits for yet, if it can be spared."""
        entry = self.entry(file)
        with self._ledger():
            if not (entry.folder / file.name).exists() and not entry.partial.exists():
                taken = sum(other.size for other in self._entries() if other.in_use)
                if taken + largest_size(file) > self.capacity_ahead:
                    return False
                self._reserve(file)
        return True

    @property
    def capacity_ahead(self) -> int:
        """Give the bytes for unread files. The rest keeps files that the next shard reads again."""
        return self.capacity // 2

    def entry(self, file: StrainFile) -> Entry:
        # With the checksum in its name, a revised file never replaces one that is being read.
        return Entry(self.folder / f"{file.checksum.replace(':', '-')}-{Path(file.name).stem}")

    def now(self) -> int:
        """Give the time in nanoseconds on `Entry.last_read`'s clock, which may be a server's."""
        with self._ledger() as lock:
            lock.touch()
            return lock.stat().st_mtime_ns

    def clear(self) -> int:
        """Remove every file that is not in use, and give the bytes freed."""
        with self._ledger():
            return self._evict(keep=0)

    @contextmanager
    def _ledger(self) -> Iterator[Path]:
        """Hold the lock under which entries are made, taken into use, measured and removed."""
        lock = self.folder / "ledger.lock"
        try:
            (self.folder / "read").mkdir(parents=True, exist_ok=True)
            with locked(lock):
                yield lock
        except OSError as error:
            raise DanteError(f"{self.folder}: cannot serve as download cache ({error})") from error

    def _entries(self) -> list[Entry]:
        return [Entry(folder) for folder in self.folder.glob("md5-*")]

    def _reserve(self, file: StrainFile) -> None:
        with self.entry(file).partial.open("wb") as stream:
            stream.truncate(largest_size(file))
        self._evict(keep=self.capacity)

    def _evict(self, keep: int) -> int:
        """Remove the entries that were read or downloaded longest ago, down to `keep` bytes."""
        entries = self._entries()
        entries.sort(key=lambda entry: max(entry.last_read, entry.folder.stat().st_mtime_ns))
        total, freed = sum(entry.size for entry in entries), 0
        for entry in entries:
            if total - freed > keep and not entry.in_use:
                freed += entry.size
                shutil.rmtree(entry.folder)
        return freed

    def _attempt(self, file: StrainFile, cancel: Event) -> None:
        chunks = download(file.origin, largest_size(file), self.patience.stall)
        digest = hashlib.md5(usedforsecurity=False)
        with closing(chunks), self.entry(file).partial.open("r+b") as stream:
            while not cancel.is_set() and (chunk := next(chunks, b"")):
                stream.write(chunk)
                digest.update(chunk)
            if (received := f"md5:{digest.hexdigest()}") != file.checksum:
                raise BadAnswer(
                    f"it arrived as {received}, not {file.checksum}: "
                    "damaged, or revised since the run was planned"
                )
            stream.truncate()
