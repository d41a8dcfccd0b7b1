"""The command's entry point, and the one place where errors become messages."""

import sys

from typer import Typer

from dante.cli import deploy, download, prune, run, scan, show, similar, study, verify
from dante.errors import DanteError

app = Typer(
    help="Catalogues of noise transients in gravitational-wave strain.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    run.demo,
    run.run,
    scan.scan,
    show.show,
    similar.similar,
    verify.verify,
    download.download,
    deploy.deploy,
    prune.prune,
):
    app.command()(command)
app.add_typer(study.app, name="study")


def main() -> None:
    try:
        app()
    except (DanteError, OSError) as error:
        sys.exit(f"error: {error}")
