"""Running a flow from the command line, on Prefect's embedded server when none is configured."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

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
    """Enter this before Prefect is imported, which is when it reads its settings."""
    os.environ.update({**DEFAULTS, **os.environ, **NO_TELEMETRY})
    from prefect.settings import get_current_settings, temporary_settings

    if get_current_settings().api.url:
        yield
        return

    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    from dante.flows.tethered import TetheredServer

    # A database of its own, so that runs side by side, or other Prefect versions, do not meet.
    with TemporaryDirectory(prefix="dante-prefect-") as folder:
        database = f"sqlite+aiosqlite:///{folder}/db"
        with temporary_settings({"server.database.connection_url": database}):
            server = TetheredServer()
            server.folder = folder
            server.start(STARTUP_SECONDS)
        try:
            with temporary_settings({"api.url": server.api_url}):
                yield
        finally:
            # Left to the exit, these would knock on the stopped server for a minute.
            APILogWorker.drain_all()
            EventsWorker.drain_all()
            server.stop()
