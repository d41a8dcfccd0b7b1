"""`dante run` and `dante demo`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dante.cli.options import Device, PublishTo, Store, Weights
from dante.gwosc import DEFAULT_CACHE_GB


def run(
    source: Annotated[str, Argument(help="A GWOSC run such as O4a, or a folder of strain.")],
    store: Store = Path("store"),
    detector: Annotated[
        list[str] | None, Option(help="Only this detector; may be repeated.")
    ] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="GPS or UTC.")] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="GPS or UTC.")] = None,
    profile: Annotated[str, Option(help="A profile's name, or a TOML file.")] = "default",
    exclude: Annotated[
        list[str] | None, Option(metavar="FILE", help="Skip this file's time; may be repeated.")
    ] = None,
    recalibrate: Annotated[
        bool, Option("--recalibrate", help="Build indexes and thresholds again.")
    ] = False,
    reference: Annotated[
        str | None, Option(metavar="RELEASE", help="The release that says what is known.")
    ] = None,
    labels: Annotated[
        str | None, Option(metavar="FILE", help="A Gravity Spy table, to label families.")
    ] = None,
    names: Annotated[
        str | None, Option(metavar="FILE", help="A table of your own names for families.")
    ] = None,
    publish_to: PublishTo = None,
    device: Device = "auto",
    weights: Weights = None,
    cache_gb: Annotated[
        float, Option(min=0.001, help="Gigabytes of GWOSC's files to keep in the store.")
    ] = DEFAULT_CACHE_GB,
) -> None:
    """Publish the catalogue of a source's strain, and print the release's folder."""
    from dante import progress
    from dante.cli.summary import print_release
    from dante.flows.embedded import prefect_server
    from dante.release.read import open_release
    from dante.tasks.job import Job
    from dante.tasks.request import Request
    from dante.tasks.size import describe_size, is_large

    request = Request(
        source=source,
        store=str(store),
        detectors=detector,
        start=start,
        end=end,
        profile=profile,
        exclude=exclude,
        recalibrate=recalibrate,
        reference=reference,
        labels=labels,
        names=names,
        publish_to=publish_to,
        device=device,
        weights=str(weights) if weights else None,
        cache_gb=cache_gb,
    )
    job = Job.parse(request)
    if is_large(plan := job.preview()):
        progress.console.print(describe_size(plan), soft_wrap=True)
    earlier = set(job.store.releases.glob("*/*"))
    with progress.shown(), prefect_server():
        from dante.flows.release import release

        folder = release(**asdict(request))
    print_release(open_release(folder), is_new=folder not in earlier)
    print(folder)


def demo(store: Store = Path("store"), device: Device = "auto", weights: Weights = None) -> None:
    """Simulate two detectors with planted families of glitches, and run the main job on them."""
    from dante.progress import console
    from dante.release.reference import DEMO_DATASET
    from dante.release.store import Store as WorkingStore
    from dante.simulate.demo import PLANTED, write_demo_strain

    working = WorkingStore(store.resolve())
    working.require_writable()
    console.print(f"Simulating strain with four planted families: {', '.join(PLANTED)}")
    working.ensure(working.work / DEMO_DATASET, write_demo_strain)
    run(str(working.work / DEMO_DATASET), store, device=device, weights=weights)
