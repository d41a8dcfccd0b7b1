"""`dante run`, `dante demo` and `dante scan` scan strain."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dante.cli.options import Device, Mergers, ProfileName, Store, Weights, on_command_line
from dante.errors import DanteError
from dante.pipeline.request import Request, takes_fields_of

LARGE_DOWNLOAD = 10**9
"""A run with this many bytes of strain to download says its size before it starts."""


@takes_fields_of(Request, on_command_line)
def run(request: Request) -> None:
    """Publish the catalogue of a source's strain, and print the release's folder."""
    from dante import progress
    from dante.cli.summary import print_release, print_warning
    from dante.flows.local import prefect_server
    from dante.pipeline.job import Job, describe_size
    from dante.pipeline.plan import previewed
    from dante.release.read import open_release
    from dante.sources.cache import download_size

    job = Job.parse(request)
    outline = job.preview()
    for warning in outline.warnings:
        print_warning(warning)
    if download_size(outline.plan.files) >= LARGE_DOWNLOAD:
        progress.console.print(describe_size(outline.plan), soft_wrap=True)
    earlier = set(job.store.releases.glob("*/*"))
    with progress.shown(), prefect_server(), previewed(outline):
        from dante.flows.release import release

        folder = release(**asdict(request))
    print_release(open_release(folder), is_new=folder not in earlier)
    print(folder)


def demo(
    store: Store = Path("store"),
    profile: ProfileName = None,
    device: Device = "auto",
    weights: Weights = None,
) -> None:
    """Simulate two detectors with planted families of glitches, and run the main job on them."""
    from dante.progress import console
    from dante.release.reference import DEMO_DATASET
    from dante.simulate.demo import PLANTED, write_demo_strain
    from dante.store.store import Store as WorkingStore

    working = WorkingStore(store.resolve())
    working.require_writable()
    console.print(f"Simulating strain with four planted families: {', '.join(PLANTED)}")
    working.ensure(working.work / DEMO_DATASET, write_demo_strain)
    named = str(weights) if weights else None
    source = str(working.work / DEMO_DATASET)
    run(source, str(store), profile=profile or "default", device=device, weights=named)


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
    from dante.drafts import drafted
    from dante.profile_file import load_profile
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
