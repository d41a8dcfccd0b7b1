"""The Gaussian reference: the calibration for sources with too little quiet time of their own.

`python -m dante.detect.gaussian NAME` makes the named profile's copy in the package again.
"""

import argparse
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from dante.detect.calibrate import calibrate
from dante.detect.calibration import RECORD, Calibration
from dante.detect.encoder import Encoder, choose_device
from dante.errors import DanteError
from dante.paper.labelled import LabelledIndex
from dante.profile import FULL_RATE, NAMED, Profile
from dante.strain.spans import Span
from dante.strain.windows import Block, plan_blocks

SHIPPED = Path(__file__).with_name("gaussian_reference")
EPOCH = 2**30
"""The GPS time at which the simulated noise starts."""


def gaussian_reference(profile: Profile, encoder: Callable[[], Encoder]) -> Calibration:
    """A shipped reference or, for other settings, one that is simulated now."""
    return shipped_reference(profile) or simulate_reference(profile, encoder())


def shipped_reference(profile: Profile) -> Calibration | None:
    for record in SHIPPED.glob(f"*/{RECORD}"):
        if json.loads(record.read_bytes())["profile_hash"] == profile.calibration_hash:
            return Calibration.load(record.parent)
    return None


def simulate_reference(
    profile: Profile,
    encoder: Encoder,
    labelled: LabelledIndex | None = None,
    on_quiet: Callable[[int], object] = lambda windows: None,
) -> Calibration:
    settings = profile.calibration
    # Far more than is needed: a sample is simulated only when it is read.
    count = 10 * (settings.index_windows[1] + settings.background_windows[1])
    samples = [partial(simulated_blocks, number, profile) for number in range(count)]
    allowance = count if settings.simulated_windows == "most" else 0
    reference = calibrate(
        samples, None, FULL_RATE, profile, encoder, allowance, on_quiet, labelled=labelled
    )
    if reference is None:
        raise DanteError("with this profile, not even Gaussian noise counts as quiet")
    return reference


def simulated_blocks(number: int, profile: Profile) -> list[Block]:
    """The `number`th context of the reference's noise."""
    from dante.simulate.noise import Noise

    scan = profile.scan
    span = Span(0, scan.context).shifted((EPOCH // scan.context + number) * scan.context)
    strain = Noise(profile.calibration.seed).strain(span.padded(scan.padding))
    return plan_blocks([strain], span, scan)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMED)
    name = parser.parse_args().name
    simulate_reference(NAMED[name], Encoder(choose_device())).save(SHIPPED / name)
