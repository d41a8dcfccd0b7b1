"""`dante run` and `dante demo`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dante.cli.options import Device, Store, Weights


def run(
    source: Annotated[str, Argument(help="A folder of strain files.")],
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
    device: Device = "auto",
    weights: Weights = None,
) -> None:
    """Publish the catalogue of a source's strain, and print the release's folder."""
    from dante import progress
    from dante.cli.summary import print_release
    from dante.flows.embedded import prefect_server
    from dante.release.read import open_release
    from dante.tasks.job import Job

    parameters: dict[str, Any] = {
        "source": source,
        "store": str(store),
        "detectors": detector,
        "start": start,
        "end": end,
        "profile": profile,
        "exclude": exclude,
        "recalibrate": recalibrate,
        "device": device,
        "weights": str(weights) if weights else None,
        "reference": reference,
        "labels": labels,
        "names": names,
    }
    job = Job.parse(**parameters)
    job.refuse_bad_input()
    earlier = set(job.store.releases.glob("*/*"))
    with progress.shown(), prefect_server():
        from dante.flows.release import release

        folder = release(**parameters)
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
