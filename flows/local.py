"""Run a flow from the command line, on Prefect's embedded server when none is configured."""

import gc
import os
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from dante.errors import DanteError

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
DEFAULTS = {
    # The command reports a failure in one message. A configured server still gets the full log.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
}
STARTUP_SECONDS = 180


@contextmanager
def prefect_server() -> Iterator[None]:
    """Provide a Prefect server. Enter this before Prefect is imported and reads its settings."""
    os.environ.update({**DEFAULTS, **os.environ, **NO_TELEMETRY})
    from prefect.settings import get_current_settings, temporary_settings

    if get_current_settings().api.url:
        _import_flow()
        yield
        return

    with _server_process() as url:
        _import_flow()  # on another core than the server's start
        _wait_for(url)
        from prefect.events.worker import EventsWorker

        try:
            with temporary_settings({"api.url": url, "logging.to_api.enabled": False}):
                yield
        finally:
            # Left to the exit, this would knock on the stopped server for a minute.
            EventsWorker.drain_all()


@contextmanager
def _server_process() -> Iterator[str]:
    """Start a server and give its URL. Requests wait in its socket until it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, handle = listener.getsockname()[1], listener.fileno()
        command = [sys.executable, "-P", "-m", "dante.flows.server", str(handle)]
        # In a session of its own, it outlives Ctrl-C for long enough to be told of it.
        server = subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[handle], start_new_session=True
        )
    with server:
        try:
            yield f"http://127.0.0.1:{port}/api"
        finally:
            server.kill()
            server.wait()


def _import_flow() -> None:
    gc.disable()  # millions of objects that stay, and would be looked through again and again
    try:
        import_module("dante.flows.release")
    finally:
        gc.freeze()
        gc.enable()


def _wait_for(url: str) -> None:
    import httpx

    try:
        httpx.get(f"{url}/health", timeout=STARTUP_SECONDS, trust_env=False).raise_for_status()
    except httpx.HTTPError as error:
        raise DanteError(f"Prefect's embedded server did not start ({error})") from error
