"""Bands of frequency, and the band in which each detector's public strain is valid."""

import math
from typing import NamedTuple

from dante.strain.flags import ADVANCED_ERA


class Band(NamedTuple):
    """A band holds the frequencies from `low` to `high`, in hertz."""

    low: float
    high: float


ALL_FREQUENCIES = Band(0.0, math.inf)

PUBLISHED_BANDS = {"K1": Band(30.0, 1500.0), "G1": Band(40.0, 1620.0)}
"""GWOSC gives these limits for KAGRA and GEO in its notes on O3GK."""
INITIAL_LIGO_BAND = Band(40.0, math.inf)
"""The strain of S5 and S6 was not calibrated below 40 Hz."""


def valid_band(ifo: str, time: float) -> Band:
    """Give the band in which the detector's strain at GPS `time` is calibrated."""
    if ifo[0] in "HL" and time < ADVANCED_ERA:
        return INITIAL_LIGO_BAND
    return PUBLISHED_BANDS.get(ifo, ALL_FREQUENCIES)
