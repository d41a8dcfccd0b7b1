"""Sealed releases of a few bytes, and a web server for them."""

import json
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from dante.release.checksums import MANIFEST, contents, hashes, seal
from dante.release.listing import write_listing
from dante.release.schema import DESCRIPTOR, datapackage

FIRST, NINTH, TENTH = "2026.03.14.1", "2026.03.14.9", "2026.03.14.10"
CHUNK = "arrays.zarr/views/c/0/0"
LARGE = {CHUNK, "arrays.zarr/views/zarr.json", "report/pictures/a b.png"}
SMALL = {"events.csv", "index/H1/centroids.npy", "report/index.html"}


def tiny_release(releases, dataset="O4a", version=FIRST, text="", claims=None):
    folder = releases / dataset / version
    for name in LARGE | SMALL:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"{name} of {dataset} {version} {text}")
    record = {"dataset": dataset, "version": version, **(claims or {})}
    (folder / "provenance.json").write_text(json.dumps(record))
    reseal(folder)
    write_listing(releases)
    return folder


def reseal(folder):
    (folder / DESCRIPTOR).unlink(missing_ok=True)
    descriptor = datapackage(folder, hashes(folder), *folder.parts[-2:], "2026-03-14T00:00:00Z")
    (folder / DESCRIPTOR).write_text(json.dumps(descriptor))
    seal(folder)


def files(folder):
    return {name: (folder / name).read_bytes() for name in [*contents(folder), MANIFEST]}


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        if self.server.faults.pop(self.path, None):
            self.send_response(200)
            self.send_header("Content-Length", "1000")
            self.end_headers()
            self.wfile.write(b"cut short")
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def web_server(folder):
    """It notes its `requests`, and breaks off once for each path in `faults`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.requests, server.faults = [], {}
        server.socket.listen(64)
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
