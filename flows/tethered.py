"""Prefect's embedded server, made to end with this process even after `kill -9`."""

import subprocess
from typing import Any

from prefect.server.api.server import SubprocessASGIServer

# `read` returns when the pipe closes, which the kernel does however its owner dies.
WATCH = 'read -r _; kill -9 "$1"; rm -rf "$2"'


class TetheredServer(SubprocessASGIServer):
    folder: str
    """Holds the server's database, and is removed with it."""
    _watcher: subprocess.Popen[bytes] | None = None

    def _run_uvicorn_command(self) -> subprocess.Popen[Any]:
        self._dismiss_watcher()
        server = super()._run_uvicorn_command()
        command = ["/bin/sh", "-c", WATCH, "watch", str(server.pid), self.folder]
        self._watcher = subprocess.Popen(command, stdin=subprocess.PIPE)
        return server

    def stop(self) -> None:
        super().stop()
        self._dismiss_watcher()

    def _dismiss_watcher(self) -> None:
        if self._watcher:
            with self._watcher:
                self._watcher.kill()
            self._watcher = None
