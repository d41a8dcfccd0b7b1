"""`dante similar`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dante.cli.options import ReleaseFolder
from dante.cli.terminal import say


def similar(
    release: ReleaseFolder,
    event: Annotated[str, Argument(metavar="EVENT", help="An id, such as L1-1186741855.770.")],
    count: Annotated[int, Option(help="How many events to list.")] = 10,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also picture them all, on one HTML page.")
    ] = None,
) -> None:
    """List the events that look most like one."""
    from dante.cli.event_list import print_events
    from dante.release.read import open_release

    opened = open_release(release)
    found = opened.similar(event, count)
    if found.is_empty():
        say(f"{event} is the only event in {opened.name}.")
    else:
        print_events(
            opened, found, "Similarity", [f"{cosine:.4f}" for cosine in found["similarity"]]
        )
    if out:
        from dante.report.sheet import write_sheet

        write_sheet(opened, [event, *found["event_id"]], f"Events like {event}", out)
        say(f"Pictures: {out}")
