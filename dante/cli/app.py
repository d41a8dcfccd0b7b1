"""This is the command's entry point, and the one place where errors become messages."""

import gc
import os
import signal
import sys
from threading import Timer

from typer import Typer

from dante.cli import releases, run, service, study
from dante.cli.terminal import printable
from dante.errors import DanteError

INTERRUPTED = 130
GRACE_SECONDS = 10
"""Ctrl-C leaves this long to tidy up. The rest is then cut short, which the store outlasts."""

app = Typer(
    help="Catalogues of noise transients in gravitational-wave strain.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    run.demo,
    run.run,
    run.scan,
    releases.show,
    releases.similar,
    releases.verify,
    releases.download,
    service.deploy,
    service.prune,
):
    app.command()(command)
app.add_typer(study.app, name="study")


def main() -> None:
    deadline = Timer(GRACE_SECONDS, os._exit, [INTERRUPTED])

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second one ends the process at once
        deadline.start()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, interrupt)
    try:
        app()
    except (DanteError, OSError) as error:
        sys.exit(f"error: {printable(str(error))}")
    finally:
        # Also where a library has turned the interrupt into another error.
        if deadline.is_alive():
            print("interrupted", file=sys.stderr, flush=True)
            os._exit(INTERRUPTED)  # without waiting for threads that still read or scan
        gc.freeze()  # or the exit spends a second on looking for garbage
