"""The commands of `dante study` measure the method, and repeat the papers' analyses."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, wraps
from inspect import Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from dante.cli.options import Device, Weights
from dante.errors import DanteError

if TYPE_CHECKING:
    from dante.detect.encoder import Encoder
    from dante.release.read import Release
    from dante.studies.output import Results
    from dante.studies.sample import Sample
    from dante.studies.testbed import Testbed

StudySource = Annotated[
    str | None,
    Argument(
        metavar="[SOURCE]", help="A GWOSC run or a folder of strain; without it, simulated noise."
    ),
]
Time = Annotated[str | None, Option(metavar="TIME", help="GPS or UTC; needs a SOURCE.")]
Exclude = Annotated[
    list[str] | None, Option(metavar="FILE", help="Leave this file out; may be repeated.")
]
Windows = Annotated[int, Option(min=10, help="Windows of noise.")]
Injections = Annotated[int, Option(min=1, help="Of each shape and SNR.")]
StudiedRelease = Annotated[
    Path | None,
    Argument(metavar="[RELEASE]", help="Without it, one is made of the demo's simulated strain."),
]
DemoProfile = Annotated[
    str | None, Option("--profile", help="For the demo's strain; a RELEASE has its own.")
]


@dataclass(frozen=True)
class Study:
    """The studies share these options."""

    source: StudySource = None
    profile: Annotated[str, Option("--profile", help="A profile's name, or a TOML file.")] = (
        "default"
    )
    out: Annotated[
        Path, Option(metavar="DIR", help="Folder for the results and for working data.")
    ] = Path("studies")
    detector: Annotated[str | None, Option(help="By default the first, such as H1.")] = None
    start: Time = None
    end: Time = None
    exclude: Exclude = None
    seed: Annotated[int, Option(min=0, help="Of simulated noise and of injections.")] = 0
    device: Device = "auto"
    weights: Weights = None

    def testbed(self, detectors: Sequence[str] | None = None) -> "Testbed":
        """Open the strain that the options name, with `out` ready to be written."""
        from dante.pipeline.job import Job
        from dante.pipeline.request import Request
        from dante.studies.testbed import Testbed

        source, start, end, exclude = self.source, self.start, self.end, self.exclude
        if source is None and (start or end or exclude):
            raise DanteError("--start, --end and --exclude need a SOURCE")
        chosen = [self.detector] if self.detector else list(detectors or ())
        job = Job.parse(Request(source or "", str(self.out), chosen, start, end, exclude=exclude))
        job.store.require_writable()
        return Testbed(job.store, self.seed, None if source is None else job.source, job.selection)

    def encoder(self) -> "Encoder":
        from dante.detect.encoder import Encoder, choose_device

        return Encoder(choose_device(self.device), self.weights)

    def sample(self, testbed: "Testbed | None" = None) -> "Sample":
        from dante.profile_file import load_profile
        from dante.studies.sample import Sample

        return Sample(testbed or self.testbed(), load_profile(self.profile), self.encoder())

    def release(self, folder: Path | None, profile: str | None) -> "Release":
        """Open the release in `folder`, or else make the demo's with `profile`."""
        from dante.cli.run import demo
        from dante.release.read import open_release
        from dante.release.reference import DEMO_DATASET
        from dante.store.store import Store

        if folder and profile:
            raise DanteError("a RELEASE has its own profile; leave --profile out")
        if not folder:
            demo(self.out, profile, self.device, self.weights)
        return open_release(folder or Store(self.out.resolve()).releases / DEMO_DATASET)

    def report(self, measure: "Callable[[], Results]") -> None:
        """Run `measure` under progress bars, and then write and print its results."""
        from dante import progress
        from dante.studies.output import report

        with progress.shown():
            results = measure()
        report(self.out, *results)


app = Typer(
    help="Measure the method; each study writes a table and a figure.", no_args_is_help=True
)
Command = Callable[..., None]
STRETCH = ("start", "end", "exclude")
STRAIN = ("source", "detector", *STRETCH)


def _study(*left_out: str) -> Callable[[Command], Command]:
    """Add a command with its own options and those of `Study`, except the ones `left_out`."""

    def decorate(command: Command) -> Command:
        _, *own = signature(command).parameters.values()
        taken = {*left_out, *(option.name for option in own)}
        shared = [
            field for field in signature(Study).parameters.values() if field.name not in taken
        ]
        options = sorted([*own, *shared], key=lambda option: option.name != "source")

        @wraps(command)
        def of_options(**given: Any) -> None:
            command(Study(**{field.name: given.pop(field.name) for field in shared}), **given)

        of_options.__signature__ = Signature(options)  # type: ignore[attr-defined]
        of_options.__annotations__ = {option.name: option.annotation for option in options}
        return app.command()(of_options)

    return decorate


@_study()
def mdc(
    study: Study,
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
    detector: Annotated[
        list[str] | None, Option("--detector", help="Only this detector; may be repeated.")
    ] = None,
) -> None:
    """Measure profiles' and the loudest tile's recall of blind injections. Run again to resume."""
    from dante import progress
    from dante.profile_file import load_profile
    from dante.studies.mdc import Challenge, choose_shapes, run_challenge
    from dante.studies.mdc_results import report_challenge
    from dante.studies.searches import Bench

    profiles = {name: load_profile(name) for name in profile or ["default"]}
    shapes = choose_shapes(shape or ["all"])
    challenge = Challenge(profiles, shapes, injections, false_alarms, background)
    testbed = study.testbed(detector)
    with progress.shown():
        outcomes = run_challenge(Bench(testbed, study.encoder()), challenge)
    report_challenge(study.out, challenge, outcomes)


@_study()
def distribution(study: Study, windows: Windows = 1000) -> None:
    """Fit the scores' distribution and tail, and compare the dynamic and empirical thresholds."""
    from dante.studies.distribution import distribution

    study.report(lambda: distribution(study.sample(), windows))


@_study()
def ablation(
    study: Study,
    shape: Annotated[
        list[str] | None,
        Option(help="A waveform; may be repeated.", show_default="ShortBlip, HarmonicComb"),
    ] = None,
    snr: Annotated[
        list[float] | None, Option(help="Optimal SNR; may be repeated.", show_default="8, 16, 64")
    ] = None,
    injections: Injections = 40,
) -> None:
    """Measure the recall of short and extended glitches, for each k from one patch to all."""
    from dante.studies.ablation import ablation
    from dante.studies.mdc import choose_shapes

    shapes = choose_shapes(shape or ["ShortBlip", "HarmonicComb"])
    snrs = sorted(set(snr or [8.0, 16.0, 64.0]))
    _require_snrs(*snrs)
    study.report(lambda: ablation(study.sample(), shapes, snrs, injections))


@_study(*STRETCH)
def tails(
    study: Study,
    other: Annotated[
        str | None,
        Argument(metavar="[OTHER]", help="Without it, SOURCE is set against simulated noise."),
    ] = None,
    windows: Windows = 300,
) -> None:
    """Draw the tail QQ plot of two runs, or else of plain and of restless simulated noise."""
    from dante.studies.tails import RestlessTestbed, tails

    second = replace(study, source=other or study.source).testbed()
    first = replace(study, source=study.source if other else None).testbed(second.detectors[:1])
    if not study.source:
        second = RestlessTestbed(first.store, study.seed, None, first.selection)
    study.report(lambda: tails(one := study.sample(first), replace(one, testbed=second), windows))


@_study()
def poisoning(
    study: Study,
    shape: Annotated[str, Option(help="The waveform.")] = "ScatteredLight",
    poison_snr: Annotated[float, Option(help="Of the glitches in the index.")] = 30.0,
    snr: Annotated[float, Option(help="Of the glitches that are then looked for.")] = 20.0,
    injections: Injections = 40,
    windows: Windows = 300,
) -> None:
    """Measure the recall of a glitch that is in 0.01% to 10% of the index's windows."""
    from dante.studies.mdc import choose_shapes
    from dante.studies.poisoning import poisoning
    from dante.studies.sample import Injection

    shape, *others = choose_shapes([shape])
    if others:
        raise DanteError("--shape takes one waveform here, and not a set")
    _require_snrs(poison_snr, snr)
    poison, sought = Injection(shape, poison_snr), Injection(shape, snr)
    study.report(lambda: poisoning(study.sample(), poison, sought, injections, windows))


@_study(*STRAIN)
def diffusivity(
    study: Study,
    release: StudiedRelease = None,
    windows: Windows = 100,
    profile: DemoProfile = None,
) -> None:
    """Compare the distances inside each family with those between events of mere noise."""
    from dante.studies.diffusivity import diffusivity, noise_descriptors

    opened = study.release(release, profile)
    opened.array("descriptors")  # a download of the tables alone is refused before the scan
    background = partial(noise_descriptors, opened, study.encoder(), windows, study.seed)
    study.report(lambda: diffusivity(opened, background(), study.seed))


@_study(*STRAIN, "seed")
def asymmetry(study: Study, release: StudiedRelease = None, profile: DemoProfile = None) -> None:
    """Measure the ratio of the detectors' event rates, and test whether it differs from one."""
    from dante.method import half_found_snr
    from dante.studies.asymmetry import asymmetry

    opened = study.release(release, profile)
    study.report(lambda: asymmetry(opened.events, opened.windows, half_found_snr(opened.profile)))


def _require_snrs(*snrs: float) -> None:
    if not all(0 < snr < math.inf for snr in snrs):
        raise DanteError("an SNR must be a number above 0")
