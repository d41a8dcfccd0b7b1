"""`dante show`."""

import tempfile
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dante.cli.options import ReleaseFolder
from dante.cli.terminal import say


def show(
    release: ReleaseFolder,
    time: Annotated[str, Argument(metavar="TIME", help="GPS, or UTC such as 2023-05-24T15:00.")],
    within: Annotated[float, Option(metavar="SECONDS", help="How near an event must be.")] = 8.0,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The HTML page of pictures; else a temporary one.")
    ] = None,
) -> None:
    """Say whether a time was analysed, and show the events there with their pictures."""
    from dante.cli.event_list import print_events
    from dante.release.partial import is_partial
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
    from dante.report.reasons import REASONS
    from dante.report.text import band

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
