"""Download files in parallel, a few ahead of whoever reads the cache."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from threading import Event

from dante.sources.cache import DownloadCache, files_to_fetch, largest_size
from dante.strain.files import StrainFile

PARALLEL_DOWNLOADS = 4
FILES_AHEAD = 8
POLL_SECONDS = 0.1


@contextmanager
def prefetch(cache: DownloadCache, files: Iterable[StrainFile]) -> Iterator[None]:
    """Download `files`, given in the order that they will be read, until the context ends.

    Reads are seen through the cache's folder, so readers may be in any thread or process. A file
    that fails here is left to its reader, who tries again and reports the cause.
    """
    stop = Event()
    with ThreadPoolExecutor(PARALLEL_DOWNLOADS + 1, "prefetch") as threads:
        leader = threads.submit(_lead, cache, files_to_fetch(files), cache.now(), threads, stop)
        try:
            yield
        finally:
            stop.set()
        leader.result()


def _lead(
    cache: DownloadCache, files: Sequence[StrainFile], began: int, threads: Executor, stop: Event
) -> None:
    """Keep the first unread files held and downloading."""
    width = min(FILES_AHEAD, cache.capacity_ahead // max(map(largest_size, files), default=1))
    window: dict[int, ExitStack] = {}
    following = furthest_read = 0

    def has_been_read(number: int) -> bool:
        return cache.entry(files[number]).last_read >= began

    try:
        while not stop.is_set():
            read = [number for number in window if has_been_read(number)]
            furthest_read = max([furthest_read, *read])
            # A file left far behind was skipped, and must not clog the window.
            for number in [n for n in window if n in read or n < furthest_read - FILES_AHEAD]:
                window.pop(number).close()
            while len(window) < width and following < len(files):
                if not has_been_read(following):
                    if not (started := _start(cache, files[following], threads, stop)):
                        break
                    window[following] = started
                following += 1
            stop.wait(POLL_SECONDS)
    finally:
        for held in window.values():
            held.close()


def _start(
    cache: DownloadCache, file: StrainFile, threads: Executor, stop: Event
) -> ExitStack | None:
    """Hold the file and queue its download, if there is room. Closing the result undoes both."""
    with ExitStack() as stack:
        stack.enter_context(cache.hold(file))
        if not cache.reserve_ahead(file):
            return None
        stack.callback(threads.submit(cache.fetch, file, stop).cancel)
        return stack.pop_all()
