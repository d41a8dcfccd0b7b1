"""GWOSC's quality and injection flags: which of them rule time out."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from dante.strain.spans import Skip, runs

# Flags that must be on, with the reason given where one is off. NO_CW_HW_INJ is not among them:
# that injection is nearly always on, and is no transient.
REQUIRED_FLAGS = {
    "DATA": "no_data",
    "CBC_CAT1": "cbc_cat1",
    "CBCHIGH_CAT1": "cbc_cat1",
    "NO_CBC_HW_INJ": "hardware_injection",
    "NO_BURST_HW_INJ": "hardware_injection",
    "NO_DETCHAR_HW_INJ": "hardware_injection",
}
FORBIDDEN_FLAGS = {"HW_CBC": "hardware_injection", "HW_BURST": "hardware_injection"}
"""S5 and S6 set a bit during an injection, where later runs clear one."""

ADVANCED_ERA = 1.1e9
"""This GPS time lies between S6 and O1."""
QUALITY_FLAGS = ("DATA", *(f"{kind}_CAT{n}" for kind in ("CBC", "BURST") for n in (1, 2, 3)))
INJECTION_FLAGS = tuple(f"NO_{kind}_HW_INJ" for kind in ("CBC", "BURST", "DETCHAR", "CW", "STOCH"))
"""From O1 on, the quality and injection masks begin with these bits."""


def vetoes(mask: NDArray[np.number], flags: Iterable[str], start: float) -> list[Skip]:
    """Find the time that a mask rules out.

    `mask` has a value for each second from GPS `start`, with a bit for each of `flags`.
    """
    bits = mask.astype(np.int64)
    found = []
    for bit, flag in enumerate(flags):
        if reason := REQUIRED_FLAGS.get(flag) or FORBIDDEN_FLAGS.get(flag):
            bad = (bits >> bit) & 1 == (flag in FORBIDDEN_FLAGS)
            found += [Skip(span, reason) for span in runs(bad, start, step=1.0)]
    return found
