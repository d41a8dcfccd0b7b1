"""Gaussian detector noise. A sample depends on its GPS time and the seed, not on the span asked."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from dante.profile import FULL_RATE
from dante.strain.spans import Span
from dante.strain.stretches import Stretch

# Hertz and strain per root hertz: the outline of LIGO's O3 spectra, without their lines.
O3_OUTLINE = np.array(
    [
        (4, 1e-23),
        (8, 1e-19),
        (10, 3e-20),
        (15, 6e-22),
        (20, 1e-22),
        (25, 3.5e-23),
        (30, 2e-23),
        (40, 1.1e-23),
        (70, 6e-24),
        (150, 4.6e-24),
        (300, 4.7e-24),
        (500, 5.5e-24),
        (1000, 8.5e-24),
        (2000, 1.5e-23),
    ]
)
CHUNK_SECONDS = 32


@dataclass(frozen=True)
class Tone:
    """A tone has the strain `amplitude`, and swings by `wander` Hz every `period` seconds."""

    frequency: float
    amplitude: float
    wander: float = 0.0
    period: float = 3600.0

    def at(self, start: float, offsets: NDArray[np.float64]) -> NDArray[np.float64]:
        """Give the strain `offsets` seconds after GPS `start`, whose sum would round the phase."""
        cycles = float(Fraction(self.frequency) * Fraction(start) % 1) + self.frequency * offsets
        turn = 2 * np.pi * (start % self.period + offsets) / self.period
        return self.amplitude * np.sin(
            2 * np.pi * cycles + self.wander * self.period * np.sin(turn)
        )


@dataclass(frozen=True)
class Noise:
    seed: int
    drift: float = 0.0
    """Over hours, the spectrum's logarithm changes by at most this, in level and in tilt."""
    lines: tuple[Tone, ...] = ()

    def asd(self, frequencies: NDArray[np.floating], time: float) -> NDArray[np.float64]:
        """Give strain per root hertz at GPS `time`, without the lines."""
        log_frequency = np.log(np.maximum(frequencies, 1.0))
        outline = np.interp(log_frequency, *np.log(O3_OUTLINE).T)
        level, tilt = self.drift * np.sin(2 * np.pi * time / np.array([18_000, 11_000]) + self.seed)
        return np.asarray(np.exp(outline + level + tilt * np.tanh(np.log(100) - log_frequency)))

    def strain(self, span: Span, rate: int = FULL_RATE) -> Stretch:
        cells = span.padded(CHUNK_SECONDS).cells(CHUNK_SECONDS)
        hop = CHUNK_SECONDS * rate
        frequencies = fft.rfftfreq(2 * hop, 1 / rate)
        # Squares of overlapping halves sum to one, and the ends are smooth enough not to click.
        fade = np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(2 * hop) + 0.5) / (2 * hop)) ** 2)
        samples = np.zeros(len(cells) * hop)
        for number, cell in enumerate(cells[:-1]):
            random = np.random.default_rng([self.seed, int(cell.end)])
            white = random.standard_normal(2 * len(frequencies)).view(np.complex128)
            spectrum = white * self.asd(frequencies, cell.end) * np.sqrt(hop * rate / 2)
            chunk = samples[number * hop : (number + 2) * hop]
            chunk += fade * fft.irfft(spectrum)
            for line in self.lines:
                if line.frequency < rate / 2:
                    chunk[:hop] += line.at(cell.start, np.arange(hop) / rate)
        return Stretch(cells[0].start, rate, samples).crop(span)


def restless_noise(seed: int) -> Noise:
    """Make noise like a detector's, with a drifting spectrum, mains, violin and wandering lines."""
    lines = (
        Tone(60.0, 3e-22, wander=0.02, period=700.0),
        Tone(143.0, 3e-23, wander=1.5, period=9000.0),
        Tone(508.3, 3e-21),
        Tone(820.0, 6e-23, wander=4.0, period=14_000.0),
    )
    return Noise(seed, drift=0.2, lines=lines)
