"""The Gaussian reference: the calibration for sources with too little quiet time of their own.

`python -m dante.detect.gaussian NAME` makes the named profile's copy in the package again.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dante.detect.calibrate import calibrate_indexes
from dante.detect.calibration import RECORD, Calibration
from dante.detect.embedder import Embedder
from dante.detect.encoder import Encoder, choose_device
from dante.errors import DanteError
from dante.profile import FULL_RATE, NAMED, Profile
from dante.strain.spans import Span
from dante.strain.windows import Block, plan_blocks

SHIPPED = Path(__file__).with_name("gaussian_reference")
EPOCH = 2**30
"""The GPS time at which the simulated noise starts."""


def shipped_reference(profile: Profile) -> Calibration | None:
    for record in SHIPPED.glob(f"*/{RECORD}"):
        if json.loads(record.read_bytes())["profile_hash"] == profile.calibration_hash:
            return Calibration.load(record.parent)
    return None


def simulate_references(
    embedder: Embedder, on_quiet: Callable[[int], object], given: Sequence[NDArray[np.float16]] = ()
) -> list[Calibration]:
    """Calibrate a new index, and then the `given` ones, on simulated Gaussian noise."""
    settings = embedder.profile.calibration
    # Far more than is needed: a sample is simulated only when it is read.
    count = 10 * (settings.index_windows[1] + settings.background_windows[1])
    samples = [partial(simulated_blocks, number, embedder.profile) for number in range(count)]
    allowance = count if settings.simulated_windows == "most" else 0
    if made := calibrate_indexes(samples, None, FULL_RATE, embedder, allowance, on_quiet, given):
        return made
    raise DanteError("with this profile, not even Gaussian noise counts as quiet")


def simulated_blocks(number: int, profile: Profile) -> list[Block]:
    """Give the `number`th context of the reference's noise."""
    from dante.simulate.noise import Noise

    scan = profile.scan
    span = Span(0, scan.context).shifted((EPOCH // scan.context + number) * scan.context)
    strain = Noise(profile.calibration.seed).strain(span.padded(scan.padding))
    return plan_blocks([strain], span, scan)


if __name__ == "__main__":
    from dante.method import simulate_reference

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMED)
    name = parser.parse_args().name
    simulate_reference(NAMED[name], Encoder(choose_device())).save(SHIPPED / name)
