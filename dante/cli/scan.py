"""`dante scan`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dante.cli.options import Device, Mergers, ProfileName, Weights
from dante.errors import DanteError


def scan(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Strain files or folders.")],
    out: Annotated[Path, Option(metavar="FILE", help="The events, as .csv or .parquet.")],
    release: Annotated[
        Path | None,
        Option("--release", metavar="RELEASE", help="Use its indexes, thresholds and families."),
    ] = None,
    profile: ProfileName = None,
    mergers: Mergers = None,
    device: Device = "auto",
    weights: Weights = None,
) -> None:
    """Find the events in your own strain files."""
    from dante import progress
    from dante.cli.summary import print_detectors, print_lines, print_warning
    from dante.profile_file import load_profile
    from dante.release.drafts import drafted
    from dante.release.tables import require_table_path, write_table
    from dante.report.findings import beyond_mergers
    from dante.report.text import counted

    require_table_path(out)
    if out.is_dir():
        raise DanteError(f"{out}: is a folder")
    chosen = load_profile(profile) if profile else None
    with drafted(out) as draft, progress.shown():
        from dante import api

        found = api.scan(
            *paths, release=release, profile=chosen, mergers=mergers, device=device, weights=weights
        )
        write_table(found.events, draft)
    thresholds = {ifo: made.threshold for ifo, made in found.calibrations.items()}
    print_detectors(found.windows, found.events, thresholds)
    print_lines(found.lines)
    print_warning(beyond_mergers(found.windows, found.mergers_listed_until))
    progress.console.print(f"Wrote {counted(len(found.events), 'event')} to {out}")
