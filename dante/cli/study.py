"""`dante study`, and the options that its commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

if TYPE_CHECKING:
    from dante.studies.ground import Ground

app = Typer(
    help="Measure the method; each study writes a table and a figure.", no_args_is_help=True
)

StudySource = Annotated[
    str | None,
    Argument(
        metavar="[SOURCE]", help="A GWOSC run or a folder of strain; without it, simulated noise."
    ),
]
Out = Annotated[Path, Option(metavar="DIR", help="Folder for the results and for working data.")]
Detectors = Annotated[
    list[str] | None, Option("--detector", help="Only this detector; may be repeated.")
]
Time = Annotated[str | None, Option(metavar="TIME", help="GPS or UTC; needs a SOURCE.")]
Exclude = Annotated[
    list[str] | None, Option(metavar="FILE", help="Leave this file out; may be repeated.")
]
Seed = Annotated[int, Option(min=0, help="Of simulated noise and of injections.")]
DEFAULT_OUT = Path("studies")


def open_ground(
    source: str | None,
    out: Path,
    seed: int,
    detectors: Sequence[str] | None = None,
    start: str | None = None,
    end: str | None = None,
    exclude: list[str] | None = None,
) -> "Ground":
    """The strain that the shared options name, with `out` ready to be written."""
    from dante.errors import DanteError
    from dante.studies.ground import Ground
    from dante.tasks.job import Job
    from dante.tasks.request import Request

    if source is None and (start or end or exclude):
        raise DanteError("--start, --end and --exclude need a SOURCE")
    request = Request(source or "", str(out), list(detectors or ()), start, end, exclude=exclude)
    job = Job.parse(request)
    job.store.require_writable()
    return Ground(job.store, seed, None if source is None else job.source, job.selection)
