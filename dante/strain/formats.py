"""Opening a strain file of any format, and checking what it says of itself."""

import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dante.errors import DanteError
from dante.strain.gwf import open_gwf
from dante.strain.hdf5 import open_hdf5
from dante.strain.series import MOST_SAMPLES, NoStrain, Series, Unusable
from dante.strain.spans import ALL_TIME, Span
from dante.strain.text import open_text

READERS = {
    ".hdf5": open_hdf5,
    ".h5": open_hdf5,
    ".hdf": open_hdf5,
    ".gwf": open_gwf,
    ".txt": open_text,
    ".txt.gz": open_text,
}
SUFFIXES = tuple(READERS)
DETECTORS = ("H1", "H2", "L1", "V1", "K1", "G1")
LOWEST_RATE, HIGHEST_RATE = 1024, 16384
DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    KeyError,
    RuntimeError,
    ValueError,
    TypeError,
    AttributeError,
)
"""What the libraries raise for a file that is not as its format says."""


class StrayFile(DanteError):
    """A sound file that holds no strain, such as notes or triggers."""


@dataclass(frozen=True)
class Recording:
    """An open strain file. Its samples are moved to the nearest multiples of 1 / rate."""

    ifo: str
    span: Span
    rate: int
    series: Series

    def read(self, span: Span) -> NDArray[np.float64]:
        samples = np.empty(round(span.duration * self.rate))
        self.read_into(span.start, samples)
        return samples

    def read_into(self, start: float, out: NDArray[np.float64]) -> None:
        self.series.read_into(round((start - self.span.start) * self.rate), out)


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """Open `path`. A failure to read it, now or inside the context, names the file."""
    reader = next((READERS[s] for s in SUFFIXES if path.name.lower().endswith(s)), open_hdf5)
    try:
        path.open("rb").close()  # the libraries bury this cause, or call it damage
    except OSError as error:
        raise DanteError(f"{path}: cannot be read ({error.strerror})") from error
    try:
        with reader(path) as series:
            yield _checked(path.name, series)
    except Unusable as error:
        kind = StrayFile if isinstance(error, NoStrain) else DanteError
        raise kind(f"{path}: {error}") from error
    except DAMAGE as error:
        raise DanteError(f"{path}: damaged, or not a strain file ({error!s:.200})") from error


def detectors_in_name(name: str) -> set[str]:
    # In H-H1_LOSC_4_V1-... and in gw150914_v1.h5, V1 is a version and not Virgo.
    return _detectors_in(re.sub(r"(?<=.)(?<!^V-)V1", "", name.upper()))


def _detectors_in(text: str) -> set[str]:
    text = re.sub(r"_\d+_V\d", "", text.upper())
    return set(re.findall(rf"(?<![A-Z0-9])(?:{'|'.join(DETECTORS)})(?![A-Z0-9])", text))


def _checked(name: str, series: Series) -> Recording:
    channels = _detectors_in(" ".join(re.findall(r"(\w\d):", series.labels)))
    named = channels or _detectors_in(series.labels) or detectors_in_name(name)
    if len(named) != 1:
        raise Unusable("cannot tell its detector; put one, such as H1, at the start of its name")
    if not 0 < series.length <= MOST_SAMPLES:
        raise Unusable(f"declares {series.length:,} samples, not from 1 to {MOST_SAMPLES:,}")
    exact_rate = 1 / series.step if series.step > 1e-9 else 0.0
    rate = round(exact_rate)
    # The tolerance admits a step that was kept in float32.
    if not LOWEST_RATE <= rate <= HIGHEST_RATE or abs(exact_rate - rate) > 1e-7 * rate:
        raise Unusable(
            f"sampled at {exact_rate:.10g} Hz, "
            f"not a whole number from {LOWEST_RATE} to {HIGHEST_RATE}"
        )
    if not ALL_TIME.start <= series.start <= ALL_TIME.end - series.length / rate:
        raise Unusable(f"its start, {series.start}, is not a GPS time")
    # Files that start midway between samples must all move the same way, or they would not join.
    first = math.floor(series.start * rate + 0.51)
    return Recording(named.pop(), Span(first / rate, (first + series.length) / rate), rate, series)
