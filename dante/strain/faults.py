"""Samples that are no measurement: NaNs, zeros and a stuck channel."""

import numpy as np
from numpy.typing import NDArray

from dante.strain.spans import Skip, Span, runs

STUCK_SAMPLES = 8
"""Noise never repeats a value this often, even in float32."""
NOT_FLAT = "expect_strain_not_flat"
"""Zeros are a gap on purpose, but a channel that is stuck at another value is bad data."""


def find_faults(samples: NDArray[np.float64], rate: int) -> list[Skip]:
    """In samples, not seconds. Even a single zero is a fault: it would be a loud click."""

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
