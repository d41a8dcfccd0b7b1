"""This module holds `dante study mdc`, and the options that all studies share."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dante.cli.options import Device, Weights

if TYPE_CHECKING:
    from dante.studies.testbed import Testbed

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


def open_testbed(
    source: str | None,
    out: Path,
    seed: int,
    detectors: Sequence[str] | None = None,
    start: str | None = None,
    end: str | None = None,
    exclude: list[str] | None = None,
) -> "Testbed":
    """Open the strain that the shared options name, with `out` ready to be written."""
    from dante.errors import DanteError
    from dante.pipeline.job import Job
    from dante.pipeline.request import Request
    from dante.studies.testbed import Testbed

    if source is None and (start or end or exclude):
        raise DanteError("--start, --end and --exclude need a SOURCE")
    request = Request(source or "", str(out), list(detectors or ()), start, end, exclude=exclude)
    job = Job.parse(request)
    job.store.require_writable()
    return Testbed(job.store, seed, None if source is None else job.source, job.selection)


def mdc(
    source: StudySource = None,
    out: Out = DEFAULT_OUT,
    profile: Annotated[
        list[str] | None,
        Option(help="A profile's name, or a TOML file; may be repeated.", show_default="default"),
    ] = None,
    shape: Annotated[
        list[str] | None,
        Option(help="A waveform, all, or benchmark; may be repeated.", show_default="all"),
    ] = None,
    injections: Annotated[int, Option(min=1, help="Of each shape at each SNR.")] = 40,
    false_alarms: Annotated[
        float, Option(help="The share of quiet spans of 32 s with an alarm, for each search.")
    ] = 0.01,
    background: Annotated[
        int, Option(min=1, help="Quiet spans of 32 s for a threshold; as many are held out.")
    ] = 1000,
    detector: Detectors = None,
    start: Time = None,
    end: Time = None,
    exclude: Exclude = None,
    seed: Seed = 0,
    device: Device = "auto",
    weights: Weights = None,
) -> None:
    """Measure profiles' and the loudest tile's recall of blind injections. Run again to resume."""
    from dante import progress
    from dante.detect.encoder import Encoder, choose_device
    from dante.profile_file import load_profile
    from dante.studies.mdc import Challenge, choose_shapes, run_challenge
    from dante.studies.mdc_results import report_challenge
    from dante.studies.searches import Bench

    profiles = {name: load_profile(name) for name in profile or ["default"]}
    shapes = choose_shapes(shape or ["all"])
    challenge = Challenge(profiles, shapes, injections, false_alarms, background)
    testbed = open_testbed(source, out, seed, detector, start, end, exclude)
    with progress.shown():
        outcomes = run_challenge(Bench(testbed, Encoder(choose_device(device), weights)), challenge)
    report_challenge(out, challenge, outcomes)
