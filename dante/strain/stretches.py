"""From files to stretches: unbroken good strain, with every kind of gap cut out."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from dante.errors import DanteError
from dante.profile import FULL_RATE
from dante.strain.bands import ALL_FREQUENCIES, Band, valid_band
from dante.strain.files import Source, StrainFile
from dante.strain.formats import open_recording
from dante.strain.spans import Skip, Span, merge, runs, subtract

STUCK_SAMPLES = 8
"""Noise never repeats a value this often, even in float32."""
NOT_FLAT = "expect_strain_not_flat"
"""Zeros are a gap on purpose, but a channel that is stuck at another value is bad data."""


def find_faults(samples: NDArray[np.float64], rate: int) -> list[Skip]:
    """Find NaNs, zeros and stuck values, as spans that count samples and not seconds.

    Even a single zero is a fault, because it would be a loud click.
    """

    def spans(mask: NDArray[np.bool_], shortest: int = 1) -> list[Span]:
        # Bridging a second loses nothing that could be analysed, and bounds the count.
        return runs(mask, 0, 1, shortest, bridged=rate)

    faults = [Skip(span, "nan") for span in spans(~np.isfinite(samples))]
    faults += [Skip(span, "dropout") for span in spans(samples == 0)]
    for first, last in spans(samples[1:] == samples[:-1], STUCK_SAMPLES - 1):
        span = Span(first, last + 1)
        stuck = span.duration >= rate and 0 < abs(samples[int(first)]) < np.inf
        faults.append(Skip(span, NOT_FLAT if stuck else "dropout"))
    return faults


@dataclass(frozen=True)
class Stretch:
    """A stretch is evenly spaced strain from GPS time `start`, at `rate` samples a second."""

    start: float
    rate: int
    samples: NDArray[np.float64]
    valid: Band = ALL_FREQUENCIES
    """The detector was calibrated in this band."""

    @property
    def span(self) -> Span:
        return Span(self.start, self.time(len(self.samples)))

    def index(self, time: float) -> int:
        return round(time * self.rate) - round(self.start * self.rate)

    def time(self, index: float) -> float:
        """Give a sample's GPS time, counted from zero so that it rounds alike in every stretch."""
        return (round(self.start * self.rate) + index) / self.rate

    def crop(self, span: Span) -> "Stretch":
        """Give the part inside `span`, which shares this stretch's memory."""
        first, last = (max(self.index(edge), 0) for edge in span)
        return replace(self, start=self.time(first), samples=self.samples[first:last])

    def without(self, holes: Iterable[Span]) -> list["Stretch"]:
        return [self.crop(span) for span in subtract(self.span, holes)]


@dataclass(frozen=True)
class Strain:
    """Holds one detector's good stretches, in order, and the known causes of the gaps.

    Stretches overlap only where files of different rates do.
    """

    stretches: list[Stretch]
    skips: list[Skip]


def read_strain(source: Source, files: Sequence[StrainFile], span: Span) -> Strain:
    """Read `span` from one detector's files, however they cut, repeat or overlap it."""
    skips = [veto for file in files for veto in file.vetoes]
    needed = [file for file in files if any(science.overlaps(span) for science in file.science)]
    joined: list[Stretch] = []
    for rate in sorted({file.rate for file in needed}, key=lambda r: (-min(r, FULL_RATE), r)):
        alike = [file for file in needed if file.rate == rate]
        for reach in merge(file.span for file in alike):
            first, last = (round(edge * rate) for edge in reach & span)
            valid = valid_band(alike[0].ifo, reach.start)
            joined.append(Stretch(first / rate, rate, np.empty(last - first), valid))
            skips += _fill(joined[-1], source, [f for f in alike if f.span.overlaps(reach)])

    # A flag speaks of the detector, so it also rules out copies of that time that lack flags.
    vetoed = [skip.span for skip in skips if skip.reason not in ("excluded", "no_data")]
    stretches: list[Stretch] = []
    for stretch in joined:
        found = find_faults(stretch.samples, stretch.rate)
        faults = [Skip(Span(*map(stretch.time, indices)), reason) for indices, reason in found]
        skips += faults
        better = [other.span for other in stretches]
        for piece in stretch.without([*vetoed, *(fault.span for fault in faults)]):
            if not any(other.covers(piece.span) for other in better):
                stretches.append(_downsample(piece))
                skips += [Skip(lost, "edge") for lost in subtract(piece.span, [stretches[-1].span])]
    return Strain(sorted(stretches, key=lambda stretch: stretch.start), skips)


def _fill(joined: Stretch, source: Source, files: Sequence[StrainFile]) -> list[Skip]:
    """Read `files`, which together cover `joined`, straight into it, and give their vetoes."""
    vetoes: list[Skip] = []
    for number, file in enumerate(files):
        earlier = [other for other in files[:number] if other.span.overlaps(file.span)]
        shared = [joined.crop(span) for span in merge(other.span & file.span for other in earlier)]
        copies = [piece.samples.copy() for piece in shared]
        with source.open(file) as path, open_recording(path) as recording:
            if (recording.span, recording.rate) != (file.span, file.rate):
                raise DanteError(f"{file.name}: does not hold the strain that it is listed with")
            vetoes += recording.series.vetoes
            target = joined.crop(file.span)
            recording.read_into(target.start, target.samples)
        for veto in file.vetoes:
            if veto.reason == "no_data":
                target.crop(veto.span).samples[:] = np.nan
        for piece, theirs in zip(shared, copies, strict=True):
            ours = piece.samples
            np.copyto(ours, theirs, where=np.isnan(ours))
            # The tolerance admits a float32 copy; a comparison with NaN is false.
            with np.errstate(invalid="ignore"):
                differ = np.abs(ours - theirs) > 1e-6 * np.abs(ours)
            if differ.any():
                time = piece.time(int(differ.argmax()))
                other = next(other for other in earlier if other.span.end > time)
                raise DanteError(
                    f"{other.name} and {file.name} hold different strain for the same detector "
                    f"from GPS {time:.0f}; leave one of them out"
                )
    return vetoes


def _downsample(stretch: Stretch) -> Stretch:
    if stretch.rate <= FULL_RATE:
        return stretch
    from scipy.signal import firwin, resample_poly

    common = math.gcd(FULL_RATE, stretch.rate)
    up, down = FULL_RATE // common, stretch.rate // common
    # Start on a sample that both rates share, so that the result is the same from any start.
    shared, lead = divmod(round(stretch.start * stretch.rate), down)
    padded = np.pad(stretch.samples, (lead, 0)) if lead else stretch.samples
    # Flat to 1,700 Hz, and 120 dB down for all that would alias below it: violin lines are loud.
    low_pass = firwin(48 * down + 1, 1 / down, window=("kaiser", 12.0))
    samples = resample_poly(padded, up, down, window=low_pass)
    first, last = math.ceil(lead * up / down), len(padded) * up // down
    return Stretch((shared * up + first) / FULL_RATE, FULL_RATE, samples[first:last], stretch.valid)
