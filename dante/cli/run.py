"""`dante run` and `dante demo`."""

from dataclasses import asdict
from pathlib import Path

from dante.cli.options import Device, ProfileName, Store, Weights, on_command_line
from dante.tasks.request import Request, takes_fields_of


@takes_fields_of(Request, on_command_line)
def run(request: Request) -> None:
    """Publish the catalogue of a source's strain, and print the release's folder."""
    from dante import progress
    from dante.cli.summary import print_release, print_warning
    from dante.flows.embedded import prefect_server
    from dante.release.read import open_release
    from dante.tasks.job import Job
    from dante.tasks.size import describe_size, is_large

    job = Job.parse(request)
    if is_large(plan := job.preview(print_warning)):
        progress.console.print(describe_size(plan), soft_wrap=True)
    earlier = set(job.store.releases.glob("*/*"))
    with progress.shown(), prefect_server():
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
    from dante.release.store import Store as WorkingStore
    from dante.simulate.demo import PLANTED, write_demo_strain

    working = WorkingStore(store.resolve())
    working.require_writable()
    console.print(f"Simulating strain with four planted families: {', '.join(PLANTED)}")
    working.ensure(working.work / DEMO_DATASET, write_demo_strain)
    named = str(weights) if weights else None
    source = str(working.work / DEMO_DATASET)
    run(source, str(store), profile=profile or "default", device=device, weights=named)
