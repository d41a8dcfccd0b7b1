"""A stand-in for GWOSC on loopback: API v2, MD5 lists and strain files, with faults on request."""

import hashlib
import json
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock, Thread
from typing import Any, Literal, Self
from unittest.mock import patch
from urllib.parse import parse_qsl, urlencode, urlsplit

from dante.simulate.files import write_gwosc_file
from dante.strain.spans import ALL_TIME, Span, merge, subtract
from dante.strain.stretches import Stretch

Fault = Literal[
    "throttle",  # 429, with Retry-After
    "unavailable",  # 503
    "missing",  # 404, which is not retried
    "drop",  # the connection closes without an answer
    "stall",  # half of the body, then silence until `heal`
    "truncate",  # half of the body
    "corrupt",  # one changed byte
    "html",  # a web page, with status 200
    "endless",  # a body without an end
]
FlagsOff = Mapping[str, Sequence[Span]]
DEFAULT_PAGE_SIZE = 20
GPS_EPOCH = datetime(1980, 1, 6) - timedelta(seconds=18)


@dataclass(frozen=True)
class _File:
    run: str
    ifo: str
    span: Span
    flags_off: FlagsOff
    content: bytes | None
    md5: str | None

    def name(self, khz: int = 4) -> str:
        times = f"{self.span.start:.0f}-{self.span.duration:.0f}"
        return f"{self.ifo[0]}-{self.ifo}_GWOSC_{self.run}_{khz}KHZ_R1-{times}.hdf5"

    def place(self, khz: int = 4) -> str:
        return f"{int(self.span.start) // 2**20 * 2**20}/{self.name(khz)}"

    def segments(self, flag: str) -> list[Span]:
        return subtract(self.span, [*self.flags_off.get("DATA", ()), *self.flags_off.get(flag, ())])


class GwoscStandIn:
    """Serves inside its context, where GWOSC_SERVER_URL names it for child processes too.

    A run exists, and has its span and detectors, through the files that were added to it.
    """

    def __init__(self) -> None:
        self.requests: Counter[str] = Counter()
        """By path, without the query."""
        self.downloads: Counter[str] = Counter()
        """Requests for strain, by file name."""
        self.strain_bytes_sent = 0
        self.largest_page = 1000
        self.page_changes: dict[str, Any] = {}
        """Fields that replace those of every page."""
        self.retry_after = "1"
        self.event_versions: list[dict[str, Any]] = []
        """The event catalogue: each has `name`, `version` and `gps`."""
        self._files: dict[str, _File] = {}
        self._faults: dict[str, tuple[Fault, float]] = {}
        self._healed = Event()
        self._lock = Lock()

    def __enter__(self) -> Self:
        self._exits = ExitStack()
        server = self._exits.enter_context(_Server(self))
        self.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self._exits.callback(server.shutdown)
        self._exits.enter_context(patch.dict(os.environ, GWOSC_SERVER_URL=self.url))
        return self

    def __exit__(self, *_: object) -> None:
        self.heal()
        self._exits.close()

    def add_file(
        self, run: str, ifo: str, strain: Stretch, flags_off: FlagsOff | None = None
    ) -> str:
        """Publish whole seconds of 4 kHz strain, and give the file's name. A repeat revises it."""
        with TemporaryDirectory() as folder:
            path = write_gwosc_file(Path(folder), ifo, strain, run=run, flags_off=flags_off)
            content = path.read_bytes()
        md5 = hashlib.md5(content).hexdigest()
        return self._add(_File(run, ifo, strain.span, flags_off or {}, content, md5))

    def add_listing(
        self,
        run: str,
        ifo: str,
        span: Span,
        flags_off: FlagsOff | None = None,
        md5: str | None = "0" * 32,
    ) -> str:
        """List a file that cannot be downloaded. Without `md5`, the MD5 list lacks it."""
        return self._add(_File(run, ifo, span, flags_off or {}, None, md5))

    def fail(self, path_part: str, fault: Fault, times: float = math.inf) -> None:
        """Spoil the next `times` answers whose path contains `path_part`, such as a file's name."""
        with self._lock:
            self._faults[path_part] = fault, times

    def heal(self) -> None:
        """Forget all faults, and let stalled answers finish."""
        with self._lock:
            self._faults.clear()
            self._healed.set()
            self._healed = Event()

    def _add(self, file: _File) -> str:
        with self._lock:
            self._files[file.name()] = file
        return file.name()

    def _take_fault(self, path: str) -> Fault | None:
        for part, (fault, times) in self._faults.items():
            if part in path and times > 0:
                self._faults[part] = fault, times - 1
                return fault
        return None

    def _content(self, path: str, query: dict[str, str]) -> tuple[str, bytes | None]:
        """The media type and the body, which is None for an unknown path."""
        files = self._files.values()
        if path.startswith("/archive/data/"):
            self.downloads[Path(path).name] += 1
            file = self._files.get(Path(path).name)
            return "application/octet-stream", file.content if file else None
        if match := re.fullmatch(r"/archive/md5/(\w+)_4KHZ_R1/strain-hdf\.txt", path):
            lines = [
                f"{f.md5}  {f.ifo}/{f.place()}\n" for f in files if f.run == match[1] and f.md5
            ]
            return "text/plain", "".join(lines).encode()
        results = self._results(path, query)
        return "application/json", None if results is None else self._page(path, query, results)

    def _results(self, path: str, query: dict[str, str]) -> list[Any] | None:
        files = self._files.values()
        runs = {file.run for file in files}
        asked = Span(float(query.get("start", 0)), float(query.get("stop", ALL_TIME.end)))
        if path == "/api/v2/runs":
            return [self._run(run, [f for f in files if f.run == run]) for run in sorted(runs)]
        if path == "/api/v2/event-versions":
            first, last = float(query["min-gps-time"]), float(query["max-gps-time"])
            return [event for event in self.event_versions if first <= event["gps"] <= last]
        if (match := re.fullmatch(r"/api/v2/runs/(\w+)/strain-files", path)) and match[1] in runs:
            return [
                self._strain_file(file, khz)
                for file in sorted(files, key=lambda file: (file.span, file.ifo))
                if file.run == match[1] and file.span.overlaps(asked)
                if query.get("detector", file.ifo) == file.ifo
                for khz in (4, 16)
                if int(query.get("sample-rate", khz)) == khz
            ]
        if match := re.fullmatch(r"/api/v2/timelines/([A-Z]\d)_(\w+)/segments", path):
            on = merge(s & asked for f in files if f.ifo == match[1] for s in f.segments(match[2]))
            return [{"start": int(span.start), "stop": int(span.end)} for span in on]
        return None

    def _run(self, name: str, files: Sequence[_File]) -> dict[str, Any]:
        return {
            "name": name,
            "gps_start": int(min(file.span.start for file in files)),
            "gps_end": int(max(file.span.end for file in files)),
            "detectors": sorted({file.ifo for file in files}),
            "detail_url": f"{self.url}/api/v2/runs/{name}",
        }

    def _strain_file(self, file: _File, khz: int) -> dict[str, Any]:
        start = int(file.span.start)
        url = f"{self.url}/archive/data/{file.run}_{khz}KHZ_R1/{file.place(khz)}"
        return {
            "gps_start": start,
            "utc_start": (GPS_EPOCH + timedelta(seconds=start)).isoformat(),
            "detector": file.ifo,
            "sample_rate_kHz": float(khz),
            "hdf5_url": url,
            "gwf_url": url.replace(".hdf5", ".gwf"),
            "detail_url": f"{self.url}/api/v2/strain-files/{file.ifo}-{start}-{khz}kHz",
        }

    def _page(self, path: str, query: dict[str, str], results: list[Any]) -> bytes:
        size = min(int(query.get("pagesize", DEFAULT_PAGE_SIZE)), self.largest_page)
        number, pages = int(query.get("page", 1)), max(math.ceil(len(results) / size), 1)
        links = {
            key: f"{self.url}{path}?{urlencode({**query, 'page': n})}" if 1 <= n <= pages else None
            for key, n in (("next", number + 1), ("previous", number - 1))
        }
        page = {
            **links,
            "results_count": len(results),
            "results_per_page": size,
            "num_pages": pages,
            "page_number": number,
            "results": results[(number - 1) * size : number * size],
        }
        return json.dumps(page | self.page_changes).encode()


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, standin: GwoscStandIn) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.standin = standin


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_GET(self) -> None:
        standin, url = self.server.standin, urlsplit(self.path)
        with standin._lock:
            standin.requests[url.path] += 1
            fault, healed = standin._take_fault(url.path), standin._healed
            kind, body = standin._content(url.path, dict(parse_qsl(url.query)))
        # Clients hang up on answers that stall or never end.
        with suppress(ConnectionError):
            for part in self._answer(kind, body, fault, healed):
                if url.path.startswith("/archive/data/"):
                    with standin._lock:
                        standin.strain_bytes_sent += len(part)
                self.wfile.write(part)

    def _answer(
        self, kind: str, body: bytes | None, fault: Fault | None, healed: Event
    ) -> Iterable[bytes]:
        """Send the head, and give the body in parts."""
        if body is None or fault == "missing":
            self.send_error(404)
        elif fault == "unavailable":
            self.send_error(503)
        elif fault == "throttle":
            self._head(429, {"Retry-After": self.server.standin.retry_after, "Content-Length": 0})
        elif fault == "html":
            self._head(200, {"Content-Type": "text/html; charset=utf-8"})
            yield b"<!DOCTYPE html><html><body>Down for maintenance</body></html>"
        elif fault == "endless":
            self._head(200, {"Content-Type": kind})
            while not healed.is_set():
                yield bytes(2**16)
        elif fault != "drop":
            self._head(200, {"Content-Type": kind, "Content-Length": len(body)})
            half = len(body) // 2
            yield body[:half]
            if fault == "stall":
                healed.wait()
            if fault == "corrupt":
                yield bytes([body[half] ^ 0xFF]) + body[half + 1 :]
            elif fault != "truncate":
                yield body[half:]

    def _head(self, status: int, headers: Mapping[str, object]) -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Stay silent: the counters are the log."""
