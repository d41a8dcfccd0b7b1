"""`dante download`, `verify`, `show` and `similar` fetch and read a release."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dante.cli.options import ReleaseFolder
from dante.cli.terminal import say


def download(
    url: Annotated[
        str,
        Argument(
            metavar="URL",
            help="HTTP(S), s3:// or a folder: a release, a dataset for its latest, "
            "or the folder of datasets.",
        ),
    ],
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="The release goes to DIR/<dataset>/<version>.")
    ] = Path(),
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="Which dataset, where URL has several.")
    ] = None,
    tables: Annotated[
        bool, Option("--tables", help="Leave out the large arrays and the report's pictures.")
    ] = False,
) -> None:
    """Fetch and verify a release, and print its folder."""
    from dante import progress
    from dante.transfer.download import download

    with progress.shown():
        path = download(url, folder, dataset=dataset, tables=tables)
    print(path)


def verify(release: ReleaseFolder) -> None:
    """Check every byte of a release. A changed, missing or unlisted file is an error."""
    from dante.release import read
    from dante.release.checksums import is_partial, left_out

    folder = read.verify(release)
    if is_partial(folder):
        print(
            f"{folder}: a partial copy; its tables are intact, and "
            f"{len(left_out(folder)):,} files of arrays and pictures were left out"
        )
    else:
        print(f"{folder}: intact")


def show(
    release: ReleaseFolder,
    time: Annotated[str, Argument(metavar="TIME", help="GPS, or UTC such as 2023-05-24T15:00.")],
    within: Annotated[float, Option(metavar="SECONDS", help="How near an event must be.")] = 8.0,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The HTML page of pictures; else a temporary one.")
    ] = None,
) -> None:
    """Say whether a time was analysed, and show the events there with their pictures."""
    from dante.cli.summary import print_events
    from dante.release.checksums import is_partial
    from dante.release.read import open_release
    from dante.report.sheet import write_sheet
    from dante.report.text import utc

    opened = open_release(release)
    gps, coverage, events = opened.at(time, within)
    when = f"GPS {gps:.3f}, {utc(gps, 3)} UTC"
    say(f"{opened.name} at {when}")
    for window in coverage.iter_rows(named=True):
        say(f"  {window['ifo']}  {_verdict(window)}")

    if events.is_empty():
        analysed = coverage.filter(status="analysed")["ifo"]
        if len(analysed):
            say(f"No event within {within:g} s in the analysed time of {', '.join(analysed)}.")
        else:
            say("This release says nothing about that time.")
        return
    print_events(opened, events, "Offset (s)", [f"{offset:+.3f}" for offset in events["offset"]])
    if is_partial(opened.path):
        say("No pictures: this copy of the release has only its tables.")
        return
    page = out or Path(tempfile.mkdtemp(prefix="dante-")) / "events.html"
    write_sheet(opened, events["event_id"].to_list(), f"Events near {when}", page)
    say(f"Pictures: {page}")


def _verdict(window: dict[str, Any]) -> str:
    from dante.report.text import REASONS, band

    if window["status"] == "outside":
        return "not analysed: outside the release"
    span = f"{window['start']:.13g} to {window['end']:.13g}"
    if reason := window["reason"]:
        why = f"{reason}: {REASONS[reason]}" if reason in REASONS else reason
        return f"not analysed: skipped from {span} ({why})"
    side = "above" if window["score"] > window["threshold"] else "below"
    if window["fstart"] is not None:
        span += f", at {band(window['fstart'], window['fend'])}"
    return (
        f"analysed from {span}: score {window['score']:.1f}, "
        f"{side} the threshold of {window['threshold']:.1f}"
    )


def similar(
    release: ReleaseFolder,
    event: Annotated[str, Argument(metavar="EVENT", help="An id, such as L1-1186741855.770.")],
    count: Annotated[int, Option(help="How many events to list.")] = 10,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Also picture them all, on one HTML page.")
    ] = None,
) -> None:
    """List the events that look most like one."""
    from dante.cli.summary import print_events
    from dante.release.read import open_release
    from dante.report.sheet import write_sheet

    opened = open_release(release)
    found = opened.similar(event, count)
    if found.is_empty():
        say(f"{event} is the only event in {opened.name}.")
    else:
        cosines = [f"{cosine:.4f}" for cosine in found["similarity"]]
        print_events(opened, found, "Similarity", cosines)
    if out:
        write_sheet(opened, [event, *found["event_id"]], f"Events like {event}", out)
        say(f"Pictures: {out}")
