"""Ask GWOSC for its runs, files, segments and checksums. No answer is cached."""

import math
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from threading import Lock
from typing import Any, TypeVar

import requests
import tenacity
from gwosc.api import v2

from dante.errors import DanteError, Transient
from dante.profile import FULL_RATE
from dante.retries import DEFAULT_PATIENCE, BadAnswer, Patience, persevere
from dante.sources.cache import body, download
from dante.strain.spans import ALL_TIME, Span, merge

MOST_PAGES = 5000
"""One query may take this many pages. O4a's files take 8 a detector, or 195 at the default size."""
LARGEST_PAGE = 2**24
LARGEST_ANSWER = 2**27
"""A page and a whole answer may have this many bytes. O4a's files take about 2 MB a detector."""
PAGE_SIZE = 500
"""The default of 20 takes 390 throttled requests for O4a; the client gives a page only 10 s."""
LARGEST_MD5_LIST = 2**26
"""A list of checksums may have this many bytes. O4a's has about a million."""
LONGEST_FILE = 2**15
"""A file may last this many seconds, which bounds a download's size. GWOSC's last 4,096 s."""
FIRST_CONTACT_ATTEMPTS = 3
"""The list of runs is asked for first, and someone without a network is waiting to hear so."""

FILE_URL = re.compile(
    r"https?://[^?]+/archive/data/(?P<dataset>\w+)/\d+/"
    r"(?P<name>[\w-]+-(?P<start>\d+)-(?P<duration>\d+)\.hdf5)"
)
MD5_LINE = re.compile(r"^([0-9a-f]{32})\s+(?:\S*/)?(\S+)\s*$", re.MULTILINE)

Result = dict[str, Any]
Item = TypeVar("Item")
_client_lock = Lock()


class BoundedSession(requests.Session):
    """A session serves one query, and raises ValueError for an answer that exceeds the limits."""

    def __init__(self) -> None:
        super().__init__()
        self._pages: set[object] = set()
        self._bytes = 0

    def request(self, method: Any, url: Any, *args: Any, **options: Any) -> requests.Response:
        try:
            response = super().request(method, url, *args, **{**options, "stream": True})
        except requests.Timeout as error:
            # The client would wait ten times more, before our own attempts are counted.
            raise requests.ConnectionError(error) from error
        with response:
            response._content = b"".join(body(response, LARGEST_PAGE))
        if response.ok:
            page = response.json()
            self._pages.add(url)
            self._bytes += len(response.content)
            if page["next"] in self._pages:
                raise ValueError("its pages run in a circle")
            if max(page["num_pages"], len(self._pages)) > MOST_PAGES:
                raise ValueError(f"more than {MOST_PAGES:,} pages")
            if self._bytes > LARGEST_ANSWER:
                raise ValueError(f"more than {LARGEST_ANSWER:,} bytes")
        return response


@dataclass(frozen=True)
class Run:
    name: str
    span: Span
    detectors: tuple[str, ...]


@dataclass(frozen=True)
class ListedFile:
    name: str
    url: str
    dataset: str
    """GWOSC's release that holds the file, such as `O4a_4KHZ_R1`, has its own MD5 list."""
    span: Span


def server_url() -> str:
    # The client reads this variable only when it is imported, so each call is given the host.
    return (os.environ.get("GWOSC_SERVER_URL") or "https://gwosc.org").rstrip("/")


def list_runs(patience: Patience = DEFAULT_PATIENCE) -> list[Run]:
    """List every run with public strain, in GPS order."""
    patience = replace(patience, attempts=min(patience.attempts, FIRST_CONTACT_ATTEMPTS))
    runs = ask("the list of runs", v2.fetch_runs, _run, patience)
    return sorted(runs, key=lambda run: run.span)


def find_run(name: str, patience: Patience = DEFAULT_PATIENCE) -> Run:
    """Find the run called `name`, in any letter case."""
    runs = list_runs(patience)
    for run in runs:
        if run.name.casefold() == name.casefold():
            return run
    known = ", ".join(run.name for run in runs) or "none"
    raise DanteError(f"{name}: GWOSC has no such run; it lists {known}")


def list_files(run: str, ifo: str, span: Span, patience: Patience) -> list[ListedFile]:
    """List one detector's 4 kHz HDF5 files that overlap `span`, in GPS order."""
    start = math.floor(span.start) if span.start > ALL_TIME.start else None
    end = math.ceil(span.end) if span.end < ALL_TIME.end else None
    files = ask(
        f"the list of {run}'s {ifo} files",
        partial(v2.fetch_run_strain_files, run, ifo, start, end, sample_rate=FULL_RATE),
        _listed_file,
        patience,
    )
    # A file that is added during the listing shifts the pages, which then repeat another.
    return sorted({file for file in files if file.span.overlaps(span)}, key=lambda file: file.span)


def list_segments(flag: str, span: Span, patience: Patience) -> list[Span]:
    """List when in `span` a flag such as `H1_DATA` is on, as sorted spans that do not touch."""
    segments = ask(
        f"the timeline {flag}",
        partial(v2.fetch_segments, flag, *map(int, span)),
        lambda result: Span(*map(float, result.values())),
        patience,
    )
    return merge(segments)


def list_checksums(dataset: str, patience: Patience) -> dict[str, str]:
    """Give the checksum of each of a dataset's files, as `md5:<hex digest>` by file name."""
    url = f"{server_url()}/archive/md5/{dataset}/strain-hdf.txt"

    def attempt() -> dict[str, str]:
        text = b"".join(download(url, LARGEST_MD5_LIST, patience.stall)).decode(errors="replace")
        if not (lines := MD5_LINE.findall(text)):
            raise BadAnswer("it holds no checksum")
        return {name: f"md5:{digest}" for digest, name in lines}

    return persevere(url, attempt, patience)


def _run(result: Result) -> Run:
    span = Span(float(result["gps_start"]), float(result["gps_end"]))
    return Run(result["name"], span, tuple(sorted(result["detectors"])))


def _listed_file(result: Result) -> ListedFile:
    url = result["hdf5_url"]
    if not (parts := FILE_URL.match(url)):
        raise ValueError(f"{url} is not the address of a strain file")
    span = Span(0.0, float(parts["duration"])).shifted(float(parts["start"]))
    if span.duration > LONGEST_FILE:
        raise ValueError(f"{url} lasts more than {LONGEST_FILE:,} s")
    return ListedFile(parts["name"], parts[0], parts["dataset"], span)


def ask(
    subject: str,
    fetch: Callable[..., Iterable[Result]],
    parse: Callable[[Result], Item],
    patience: Patience,
) -> list[Item]:
    """Follow `fetch`, a function of the gwosc client, to its last page, and parse each result."""
    host = server_url()
    subject = f"{subject} at {host}"
    with _client_lock, BoundedSession() as session:
        results = partial(fetch, host=host, session=session, pagesize=PAGE_SIZE)
        # The client keeps every page for ever, which would hide new releases from a poller.
        v2.JSON_CACHE.clear()
        try:
            return persevere(subject, lambda: list(map(parse, results())), patience)
        except tenacity.RetryError as error:
            # The client retries throttling and server errors itself, and has given up.
            last = error.last_attempt
            cause = last.exception() or f"HTTP status {last.result().status_code}"
            raise Transient(
                f"{subject}: could not be fetched (attempt {last.attempt_number}: {cause})"
            ) from error
        except (KeyError, TypeError, ValueError) as error:
            raise DanteError(f"{subject}: not in the form of GWOSC's API ({error!r})") from error
