"""Where the detectors are, and how differently two of them can see one wave."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

SPEED_OF_LIGHT = 299_792_458.0
SOURCES = 20_000


class Site(NamedTuple):
    """A site is a detector's place and response in the Earth-fixed frame, as in LALSuite."""

    position: tuple[float, float, float]
    """The position is in metres."""
    response: tuple[float, float, float, float, float, float]
    """The response lists the detector tensor's xx, xy, xz, yy, yz and zz."""

    @property
    def tensor(self) -> NDArray[np.float64]:
        return np.array(self.response)[[[0, 1, 2], [1, 3, 4], [2, 4, 5]]]


_HANFORD = Site((-2161415, -3834695, 4600350), (-0.3926, -0.0776, -0.2474, 0.3195, 0.228, 0.0731))
SITES = {
    "H1": _HANFORD,
    "H2": _HANFORD,
    "L1": Site((-74276, -5496284, 3224257), (0.4113, 0.1402, 0.2473, -0.109, -0.1816, -0.3023)),
    "V1": Site((4546374, 842990, 4378577), (0.2439, -0.0991, -0.2326, -0.4478, 0.1878, 0.204)),
    "K1": Site((-3777336, 3484898, 3765314), (-0.186, 0.1532, -0.325, 0.3495, -0.1709, -0.1635)),
    "G1": Site((3856310, 666599, 5019641), (-0.0968, -0.3658, 0.1221, 0.223, 0.2497, -0.1261)),
}


def light_travel_time(ifo: str, partner: str) -> float:
    """Give the seconds that light takes from one detector to the other."""
    baseline = np.subtract(SITES[ifo].position, SITES[partner].position)
    return float(np.linalg.norm(baseline)) / SPEED_OF_LIGHT


def amplitude_ratios(ifo: str, partner: str) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Give the strain in `partner` over that in `ifo`, for binaries all over the sky: [source].

    With it comes each source's share of those that `ifo` detects, which goes as a volume.
    """
    own = _amplitudes(ifo)
    return _amplitudes(partner) / own, own**3 / np.sum(own**3)


@cache
def _amplitudes(ifo: str) -> NDArray[np.float64]:
    """Give the amplitude in `ifo` of a fixed set of binaries, placed at random: [source]."""
    random = np.random.default_rng(0)
    x, y = random.standard_normal((2, SOURCES, 3))
    y = np.cross(x, y)
    x, y = (axis / np.linalg.norm(axis, axis=1, keepdims=True) for axis in (x, y))
    cos_inclination = random.uniform(-1, 1, SOURCES)
    tensor = SITES[ifo].tensor
    plus = np.sum(x @ tensor * x - y @ tensor * y, axis=1)
    cross = 2 * np.sum(x @ tensor * y, axis=1)
    return np.asarray(np.hypot(plus * (1 + cos_inclination**2) / 2, cross * cos_inclination))
