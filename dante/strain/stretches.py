"""From files to stretches: unbroken good strain, with every kind of gap cut out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dante.errors import DanteError
from dante.profile import FULL_RATE
from dante.strain.files import Source, StrainFile
from dante.strain.formats import open_recording
from dante.strain.spans import Skip, Span, merge, runs, subtract

# Noise never repeats a value this often, even in float32; gates and stuck channels do.
DROPOUT_SAMPLES = 8
NOT_FLAT = "expect_strain_not_flat"
"""Zeros are a gap on purpose, but a channel that is stuck at another value is bad data."""


@dataclass(frozen=True)
class Stretch:
    """Evenly spaced strain from GPS time `start`, at `rate` samples a second."""

    start: float
    rate: int
    samples: NDArray[np.float64]

    @property
    def span(self) -> Span:
        return Span(self.start, self.start + len(self.samples) / self.rate)

    def index(self, time: float) -> int:
        return round((time - self.start) * self.rate)

    def crop(self, span: Span) -> "Stretch":
        """The part inside `span`, sharing this stretch's memory."""
        first, last = (max(self.index(edge), 0) for edge in span)
        return Stretch(self.start + first / self.rate, self.rate, self.samples[first:last])

    def without(self, holes: Iterable[Span]) -> list["Stretch"]:
        return [self.crop(span) for span in subtract(self.span, holes)]


@dataclass(frozen=True)
class Strain:
    """One detector's good stretches, in order, and the known causes of the gaps between them."""

    stretches: list[Stretch]
    skips: list[Skip]


def read_strain(source: Source, files: Sequence[StrainFile], span: Span) -> Strain:
    """Read `span` from one detector's files, however they cut, repeat or overlap it."""
    skips = [veto for file in files for veto in file.vetoes]
    needed = [file for file in files if any(science.overlaps(span) for science in file.science)]
    joined: list[Stretch] = []
    for rate in sorted({file.rate for file in needed}, key=lambda r: (-min(r, FULL_RATE), r)):
        alike = [file for file in needed if file.rate == rate]
        for reach in merge(file.span.padded(0.25 / rate) for file in alike):
            whole = reach.padded(-0.25 / rate) & span
            start = round(whole.start * rate) / rate
            joined.append(Stretch(start, rate, np.empty(round((whole.end - start) * rate))))
            skips += _fill(joined[-1], source, [f for f in alike if f.span.overlaps(reach)])

    # A flag speaks of the detector, so it also rules out copies of that time that lack flags.
    vetoed = [skip.span for skip in skips if skip.reason not in ("excluded", "no_data")]
    stretches: list[Stretch] = []
    for stretch in joined:
        faults = _faults(stretch)
        skips += faults
        holes = [*vetoed, *(fault.span for fault in faults), *(s.span for s in stretches)]
        stretches += map(_downsample, stretch.without(holes))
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
            vetoes += recording.vetoes
            target = joined.crop(file.span)
            recording.read_into(target.start, target.samples)
        for piece, theirs in zip(shared, copies, strict=True):
            ours = piece.samples
            np.copyto(ours, theirs, where=np.isnan(ours))
            # The tolerance admits a float32 copy; a comparison with NaN is false.
            if (differ := np.abs(ours - theirs) > 1e-6 * np.abs(ours)).any():
                time = piece.start + differ.argmax() / piece.rate
                other = next(other for other in earlier if other.span.end > time)
                raise DanteError(
                    f"{other.name} and {file.name} hold different strain for the same detector "
                    f"from GPS {time:.0f}; leave one of them out"
                )
    return vetoes


def _faults(stretch: Stretch) -> list[Skip]:
    samples, step = stretch.samples, 1 / stretch.rate
    missing = runs(~np.isfinite(samples), stretch.start, step)
    repeats = runs(samples[1:] == samples[:-1], stretch.start, step, DROPOUT_SAMPLES - 1)
    faults = [Skip(span, "nan") for span in missing]
    for span in repeats:
        stuck = span.duration >= 1 and 0 < abs(samples[stretch.index(span.start)]) < np.inf
        faults.append(Skip(Span(span.start, span.end + step), NOT_FLAT if stuck else "dropout"))
    return faults


def _downsample(stretch: Stretch) -> Stretch:
    if stretch.rate <= FULL_RATE:
        return stretch
    from scipy.signal import firwin, resample_poly

    common = np.gcd(FULL_RATE, stretch.rate)
    up, down = FULL_RATE // common, stretch.rate // common
    # Start on a sample that both rates share, so that the result is the same from any start.
    stretch = stretch.crop(Span(np.ceil(stretch.start * common) / common, stretch.span.end))
    # Flat to 1,700 Hz, and 120 dB down for all that would alias below it: violin lines are loud.
    low_pass = firwin(48 * down + 1, 1 / down, window=("kaiser", 12.0))
    samples = resample_poly(stretch.samples, up, down, window=low_pass)
    return Stretch(float(stretch.start), FULL_RATE, samples[: len(stretch.samples) * up // down])
