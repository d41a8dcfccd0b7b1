"""What the reader of each format finds in a file, before any of it is checked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dante.strain.spans import Skip

MOST_SAMPLES = 2**31
"""In one file: 36 hours at 16,384 Hz, and 32 times GWOSC's largest."""


class Unusable(Exception):
    """Why a file cannot be used. The message follows the file's name."""


class NoStrain(Unusable):
    """The file is sound, but holds nothing that could be strain."""


@dataclass(frozen=True)
class Series:
    labels: str
    """The file's own text that may name its detector."""
    start: float
    step: float
    """Seconds from one sample to the next."""
    length: int
    read_into: Callable[[int, NDArray[np.float64]], None]
    """Fills an array with the samples from a given one on."""
    vetoes: tuple[Skip, ...] = ()


def strain_channel(names: list[str]) -> str:
    """The only name, or the only one that speaks of strain."""
    candidates = names if len(names) == 1 else [n for n in names if "strain" in n.lower()]
    if len(candidates) != 1:
        found = ", ".join(names[:5]) or "no time series"
        raise Unusable(f"expected one strain series, but it holds {found}")
    return candidates[0]


def require_floats(shape: tuple[int, ...] | None, dtype: np.dtype[np.generic]) -> None:
    if len(shape or ()) != 1 or dtype.kind != "f":
        raise Unusable("its strain is not a series of floating-point samples")
