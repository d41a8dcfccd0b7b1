"""These commands of `dante study` repeat the papers' analyses."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dante.cli.options import Device, Weights
from dante.cli.study import DEFAULT_OUT, Exclude, Out, Seed, StudySource, Time, open_testbed
from dante.errors import DanteError

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from dante.detect.encoder import Encoder
    from dante.release.read import Release
    from dante.studies.sample import Sample
    from dante.studies.testbed import Testbed

ProfileName = Annotated[str, Option("--profile", help="A profile's name, or a TOML file.")]
Detector = Annotated[str | None, Option(help="By default the first, such as H1.")]
Windows = Annotated[int, Option(min=10, help="Windows of noise.")]
Injections = Annotated[int, Option(min=1, help="Of each shape and SNR.")]
StudiedRelease = Annotated[
    Path | None,
    Argument(metavar="[RELEASE]", help="Without it, one is made of the demo's simulated strain."),
]
DemoProfile = Annotated[
    str | None, Option("--profile", help="For the demo's strain; a RELEASE has its own.")
]


def distribution(
    source: StudySource = None,
    windows: Windows = 1000,
    profile: ProfileName = "default",
    out: Out = DEFAULT_OUT,
    detector: Detector = None,
    start: Time = None,
    end: Time = None,
    exclude: Exclude = None,
    seed: Seed = 0,
    device: Device = "auto",
    weights: Weights = None,
) -> None:
    """Fit the scores' distribution and tail, and compare the dynamic and empirical thresholds."""
    from dante import progress
    from dante.studies.distribution import distribution

    testbed = open_testbed(source, out, seed, [detector] if detector else None, start, end, exclude)
    with progress.shown():
        result = distribution(_sample(testbed, profile, device, weights), windows)
    _report(out, *result)


def ablation(
    source: StudySource = None,
    shape: Annotated[
        list[str] | None,
        Option(help="A waveform; may be repeated.", show_default="ShortBlip, HarmonicComb"),
    ] = None,
    snr: Annotated[
        list[float] | None, Option(help="Optimal SNR; may be repeated.", show_default="8, 16, 64")
    ] = None,
    injections: Injections = 40,
    profile: ProfileName = "default",
    out: Out = DEFAULT_OUT,
    detector: Detector = None,
    start: Time = None,
    end: Time = None,
    exclude: Exclude = None,
    seed: Seed = 0,
    device: Device = "auto",
    weights: Weights = None,
) -> None:
    """Measure the recall of short and extended glitches, for each k from one patch to all."""
    from dante import progress
    from dante.studies.ablation import ablation
    from dante.studies.mdc import choose_shapes

    shapes = choose_shapes(shape or ["ShortBlip", "HarmonicComb"])
    snrs = sorted(set(snr or [8.0, 16.0, 64.0]))
    _require_snrs(*snrs)
    testbed = open_testbed(source, out, seed, [detector] if detector else None, start, end, exclude)
    with progress.shown():
        result = ablation(_sample(testbed, profile, device, weights), shapes, snrs, injections)
    _report(out, *result)


def tails(
    source: StudySource = None,
    other: Annotated[
        str | None,
        Argument(metavar="[OTHER]", help="Without it, SOURCE is set against simulated noise."),
    ] = None,
    windows: Windows = 300,
    profile: ProfileName = "default",
    out: Out = DEFAULT_OUT,
    detector: Detector = None,
    seed: Seed = 0,
    device: Device = "auto",
    weights: Weights = None,
) -> None:
    """Draw the tail QQ plot of two runs, or else of plain and of restless simulated noise."""
    from dataclasses import replace

    from dante import progress
    from dante.studies.tails import RestlessGround, tails

    second = open_testbed(other or source, out, seed, [detector] if detector else None)
    first = open_testbed(source if other else None, out, seed, second.detectors[:1])
    if not source:
        second = RestlessGround(first.store, seed, None, first.selection)
    with progress.shown():
        sample = _sample(first, profile, device, weights)
        result = tails(sample, replace(sample, testbed=second), windows)
    _report(out, *result)


def poisoning(
    source: StudySource = None,
    shape: Annotated[str, Option(help="The waveform.")] = "ScatteredLight",
    poison_snr: Annotated[float, Option(help="Of the glitches in the index.")] = 30.0,
    snr: Annotated[float, Option(help="Of the glitches that are then looked for.")] = 20.0,
    injections: Injections = 40,
    windows: Windows = 300,
    profile: ProfileName = "default",
    out: Out = DEFAULT_OUT,
    detector: Detector = None,
    start: Time = None,
    end: Time = None,
    exclude: Exclude = None,
    seed: Seed = 0,
    device: Device = "auto",
    weights: Weights = None,
) -> None:
    """Measure the recall of a glitch that is in 0.01% to 10% of the index's windows."""
    from dante import progress
    from dante.studies.mdc import choose_shapes
    from dante.studies.poisoning import poisoning
    from dante.studies.sample import Injection

    shape, *others = choose_shapes([shape])
    if others:
        raise DanteError("--shape takes one waveform here, and not a set")
    _require_snrs(poison_snr, snr)
    testbed = open_testbed(source, out, seed, [detector] if detector else None, start, end, exclude)
    with progress.shown():
        sample = _sample(testbed, profile, device, weights)
        result = poisoning(
            sample, Injection(shape, poison_snr), Injection(shape, snr), injections, windows
        )
    _report(out, *result)


def diffusivity(
    release: StudiedRelease = None,
    windows: Windows = 100,
    profile: DemoProfile = None,
    out: Out = DEFAULT_OUT,
    seed: Seed = 0,
    device: Device = "auto",
    weights: Weights = None,
) -> None:
    """Compare the distances inside each family with those between events of mere noise."""
    from dante import progress
    from dante.studies.diffusivity import diffusivity, noise_descriptors

    opened = _release(release, profile, out, device, weights)
    opened.array("descriptors")  # a download of the tables alone is refused before the scan
    with progress.shown():
        background = noise_descriptors(opened, _encoder(device, weights), windows, seed)
    _report(out, *diffusivity(opened, background, seed))


def asymmetry(
    release: StudiedRelease = None,
    profile: DemoProfile = None,
    out: Out = DEFAULT_OUT,
    device: Device = "auto",
    weights: Weights = None,
) -> None:
    """Measure the ratio of the detectors' event rates, and test whether it differs from one."""
    from dante.method import half_found_snr
    from dante.studies.asymmetry import asymmetry

    opened = _release(release, profile, out, device, weights)
    _report(out, *asymmetry(opened.events, opened.windows, half_found_snr(opened.profile)))


def _sample(testbed: "Testbed", profile: str, device: str, weights: Path | None) -> "Sample":
    from dante.profile_file import load_profile
    from dante.studies.sample import Sample

    return Sample(testbed, load_profile(profile), _encoder(device, weights))


def _encoder(device: str, weights: Path | None) -> "Encoder":
    from dante.detect.encoder import Encoder, choose_device

    return Encoder(choose_device(device), weights)


def _release(
    release: Path | None, profile: str | None, out: Path, device: str, weights: Path | None
) -> "Release":
    from dante.cli.run import demo
    from dante.release.read import open_release
    from dante.release.reference import DEMO_DATASET
    from dante.store.store import Store

    if release:
        if profile:
            raise DanteError("a RELEASE has its own profile; leave --profile out")
        return open_release(release)
    demo(out, profile, device, weights)
    return open_release(Store(out.resolve()).releases / DEMO_DATASET)


def _require_snrs(*snrs: float) -> None:
    if not all(0 < snr < math.inf for snr in snrs):
        raise DanteError("an SNR must be a number above 0")


def _report(out: Path, tables: "dict[str, pl.DataFrame]", figure: "Figure") -> None:
    """Report the first table as the study's own, and write the others as STUDY_NAME.csv."""
    from dante.studies.output import print_table, report, write_study

    (study, table), *others = tables.items()
    report(out, study, table, figure)
    for name, table in others:
        write_study(out, f"{study}_{name}", table)
        print_table(table)
