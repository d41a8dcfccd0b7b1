"""The mock data challenge: blind injections into raw strain, and searches side by side."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from dante import progress
from dante.errors import DanteError
from dante.profile import Profile
from dante.simulate.injections import CELL
from dante.simulate.waveforms import ALL_SHAPES, FURTHER_SHAPES, SHAPES
from dante.studies.recall import next_snr
from dante.studies.scenes import Visit, lay_out, quiet_scenes
from dante.studies.searches import LOUDEST_TILE, Bench, Probe, Search
from dante.studies.thresholds import OperatingPoint, operating_point, require_background

SETS = {"all": ALL_SHAPES, "benchmark": SHAPES}
USUAL_POINTS = 5
"""A curve usually has this many points. The number only sizes the progress bar."""

Curves = dict[str, dict[float, int]]
"""Curves count the injections that were found, by shape and SNR."""


@dataclass(frozen=True)
class Challenge:
    profiles: Mapping[str, Profile]
    shapes: Sequence[str]
    injections: int
    """Each point of a curve has this many injections."""
    false_alarms: float
    """Each search is to raise an alarm in this share of the quiet cells of 32 s."""
    background: int
    """A threshold is set on this many quiet cells, and as many again are held out."""

    def __post_init__(self) -> None:
        if not 0 < self.false_alarms < 0.5:
            raise DanteError("--false-alarms must lie between 0 and 0.5; 0.01 is 1%")
        require_background(self.background, self.false_alarms, "--background is")
        for name, profile in self.profiles.items():
            if profile.scan.window > CELL:
                raise DanteError(f"{name}: the challenge takes windows of at most {CELL} s")


@dataclass(frozen=True)
class Outcome:
    point: OperatingPoint
    curves: Curves


def choose_shapes(names: Sequence[str]) -> list[str]:
    """List the shapes that these names of shapes and of sets stand for, in any letter case."""
    known = {shape.lower(): [shape] for shape in ALL_SHAPES} | {n: [*s] for n, s in SETS.items()}
    if unknown := [name for name in names if name.lower() not in known]:
        raise DanteError(f"{unknown[0]}: none of the shapes {', '.join([*SETS, *ALL_SHAPES])}")
    return [shape for shape in ALL_SHAPES if any(shape in known[name.lower()] for name in names)]


def run_challenge(bench: Bench, challenge: Challenge) -> dict[str, Outcome]:
    """Run the challenge for each profile and then for the loudest tile; give outcomes by name."""
    # Whole sets are laid out, so that an injection stays put whichever shapes are asked for.
    visits = [
        visit
        for shapes in (SHAPES, FURTHER_SHAPES)
        if shapes.keys() & challenge.shapes
        for visit in lay_out(
            quiet_scenes(bench.testbed, bench.quiet_cells),
            list(shapes),
            challenge.injections,
            bench.testbed.seed,
        )
    ]
    visits.sort(key=lambda visit: visit.scene.shard.label)  # each is read once in a round
    searches: dict[str, Search] = {**challenge.profiles, LOUDEST_TILE: None}
    outcomes = {}
    for name, search in searches.items():
        point = operating_point(bench, name, search, challenge.false_alarms, challenge.background)
        work = USUAL_POINTS * len(challenge.shapes) * challenge.injections
        with progress.stage(f"Injections for {name}", work) as advance:
            curves = _climb(bench, search, point.threshold, visits, challenge, advance)
        outcomes[name] = Outcome(point, curves)
    return outcomes


def _climb(
    bench: Bench,
    search: Search,
    threshold: float,
    visits: Sequence[Visit],
    challenge: Challenge,
    advance: Callable[[float], None],
) -> Curves:
    """Measure the curves of recall, adding in each round a point to every curve that needs one."""
    curves: Curves = {shape: {} for shape in challenge.shapes}

    def wanted(shape: str) -> float | None:
        return next_snr({snr: n / challenge.injections for snr, n in curves[shape].items()})

    while snrs := {shape: snr for shape in curves if (snr := wanted(shape))}:
        for shape, snr in snrs.items():
            curves[shape][snr] = 0
        for scene, placed in visits:
            glitches = [replace(g, snr=snrs[g.shape]) for g in placed if g.shape in snrs]
            scores = bench.scores(search, scene.shard, [Probe(g.span, g) for g in glitches])
            for glitch, score in zip(glitches, scores, strict=True):
                curves[glitch.shape][glitch.snr] += score > threshold
            advance(len(glitches))
    return curves
