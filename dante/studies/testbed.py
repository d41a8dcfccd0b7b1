"""The strain that a study runs on: seeded Gaussian noise with an O3 spectrum, or any source."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from scipy.signal import firwin, oaconvolve, resample_poly, welch

from dante.detect import weights
from dante.detect.calibration import Calibration
from dante.detect.encoder import Encoder
from dante.hashing import value_hash
from dante.method import calibrate, gaussian_reference, make_scanner
from dante.profile import DEFAULT, FULL_RATE, Profile, ScanSettings
from dante.scanner import Scanner
from dante.simulate.noise import Noise
from dante.store.store import Store
from dante.strain.files import Selection, Source
from dante.strain.plan import Shard, make_plan, spread
from dante.strain.quality import audit_limits, cut_bad_windows
from dante.strain.spans import Span, hull
from dante.strain.stretches import Stretch, read_strain
from dante.strain.windows import SHORTEST_STRETCH, Block, plan_blocks

SIMULATED_DETECTORS = ("H1", "L1")
SIMULATED_SPAN = Span(0, 2**22).shifted(5 * 2**28)
"""These 48 days lie far from the noise of the Gaussian reference."""
SIMULATED_SHARD_SECONDS = 256
NATIVE_SECONDS = DEFAULT.calibration.fewest_windows * DEFAULT.scan.window
REAL_SHARE = 0.43
"""Above this share of the sample rate (440 Hz at 1,024 Hz), strain shows its anti-aliasing."""
SPOILED_SECONDS = 0.25


@dataclass(frozen=True)
class Testbed:
    """A testbed reads `source` or, without one, simulates as much noise as a study asks for.

    All strain is at the full rate: what slower strain lacks is filled with Gaussian noise.
    """

    store: Store
    """The store keeps calibrations, downloads and finished work."""
    seed: int = 0
    source: Source | None = None
    selection: Selection = field(default_factory=Selection)

    @cached_property
    def shards(self) -> list[Shard]:
        """List the shards of all detectors together, in order of time."""
        if self.source:
            plan = make_plan(self.source, self.selection, DEFAULT.scan)
            return sorted((shard.alone for shard in plan.shards), key=lambda shard: shard.span)
        detectors = self.selection.detectors or SIMULATED_DETECTORS
        cells = SIMULATED_SPAN.cells(SIMULATED_SHARD_SECONDS)
        return [Shard(ifo, cell, ()) for cell in cells for ifo in detectors]

    @property
    def detectors(self) -> list[str]:
        return sorted({shard.ifo for shard in self.shards})

    def noise(self, ifo: str) -> Noise:
        """Give the detector's simulated noise, which also fills the band of a slow source."""
        return Noise(int(value_hash(self.seed, ifo)[:8], 16))

    def key(self, shard: Shard) -> str:
        """Hash all that the shard's strain depends on."""
        files = [(file.checksum, file.span, file.vetoes) for file in shard.files]
        return value_hash(self.noise(shard.ifo), shard.span, files)

    def stretches(self, shard: Shard, scan: ScanSettings) -> list[Stretch]:
        """Read the shard's good strain, with as much around it as `scan` needs."""
        noise = self.noise(shard.ifo)
        if not self.source:
            return [noise.strain(hull(shard.span.cells(scan.context)).padded(scan.padding))]
        strain = read_strain(self.source, shard.files, shard.span.padded(DEFAULT.scan.reach))
        good = cut_bad_windows(strain, DEFAULT.scan.window, audit_limits).stretches
        return [fill_band(s, noise) for s in good if s.span.duration >= SHORTEST_STRETCH]

    def shard_blocks(self, shard: Shard, scan: ScanSettings) -> list[Block]:
        return plan_blocks(self.stretches(shard, scan), shard.span, scan)

    def blocks(self, profile: Profile, ifo: str | None = None) -> Iterator[tuple[str, Block]]:
        """Yield each block with its detector, in order of time, reading strain only as needed."""
        for shard in self.shards:
            if ifo in (None, shard.ifo):
                yield from ((shard.ifo, block) for block in self.shard_blocks(shard, profile.scan))

    def calibration_shards(self, ifo: str) -> list[Shard]:
        """List every second shard, or none if these are too few for an index and a threshold."""
        shards = [shard for shard in self.shards if shard.ifo == ifo][1::2]
        return shards if sum(shard.science_seconds for shard in shards) >= NATIVE_SECONDS else []

    def calibration(self, profile: Profile, ifo: str, encoder: Encoder) -> Calibration:
        """Calibrate once on `calibration_shards`, or else take the Gaussian reference."""
        shards = spread(self.calibration_shards(ifo))

        def write(folder: Path) -> None:
            samples = [partial(self.shard_blocks, shard, profile.scan) for shard in shards]
            native = calibrate(samples, ifo, FULL_RATE, profile, encoder, allowance=0)
            (native or gaussian_reference(profile, lambda: encoder)).save(folder)

        key = value_hash(profile.calibration_hash, weights.SHA256, list(map(self.key, shards)))
        folder = self.store.calibration(key[:24])
        self.store.ensure(folder, write)
        return Calibration.load(folder)

    def scanner(self, profile: Profile, ifo: str, encoder: Encoder) -> Scanner:
        return make_scanner(ifo, profile, encoder, self.calibration(profile, ifo, encoder))


def fill_band(stretch: Stretch, noise: Noise) -> Stretch:
    """Bring slow strain to the full rate, with Gaussian noise in the band that it lacks.

    `noise` is scaled to meet the strain's spectrum. The filter costs 0.25 s at each end.
    """
    if stretch.rate == FULL_RATE:
        return stretch
    seam = REAL_SHARE * stretch.rate
    frequencies, power = welch(stretch.samples, stretch.rate, nperseg=stretch.rate)
    below = (frequencies > 0.8 * seam) & (frequencies < seam)
    level = np.median(np.sqrt(power[below]) / noise.asd(frequencies[below], stretch.start))

    real = resample_poly(stretch.samples, FULL_RATE, stretch.rate)
    filler = level * noise.strain(stretch.span.padded(1)).samples[FULL_RATE:][: len(real)]
    taps = 2 * round(SPOILED_SECONDS * FULL_RATE) + 1
    low_pass = firwin(taps, seam, window=("kaiser", 12.0), fs=FULL_RATE)
    samples = filler + oaconvolve(real - filler, low_pass, "same")
    filled = Stretch(stretch.start, FULL_RATE, samples, stretch.valid)
    return filled.crop(stretch.span.padded(-SPOILED_SECONDS))
