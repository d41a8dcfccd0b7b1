"""Derive the bonuses of the boxes and channels from Gaussian noise, beside the default profile's.

Each size of box and each channel has a highest significance in every window. They all raise
equally many false alarms if their bonuses bring the same quantile of those maxima to one level.
Only differences matter for that, so the first size of box keeps the bonus that it has.
"""

import argparse

import numpy as np
import torch
from numpy.typing import NDArray

from dante.profile import DEFAULT
from dante.signal.boxes import box_bank, summits
from dante.signal.images import render_blocks
from dante.simulate.noise import Noise
from dante.strain.spans import Span
from dante.strain.windows import plan_blocks

SCAN = DEFAULT.scan
START = 5_000_000 * SCAN.context
RESAMPLES = 400


def window_maxima(windows: int, seed: int) -> NDArray[np.float32]:
    """Give the highest significance, without its bonus, as [window, box size and then channel]."""
    device, maxima = torch.device("cpu"), []
    for cell in Span(START, START + windows * SCAN.window).split(SCAN.context):
        (block,) = plan_blocks([Noise(seed).strain(cell.padded(SCAN.padding))], cell, SCAN)
        rendered = render_blocks([block], SCAN, device)
        bank = box_bank(rendered.frames.tiling, SCAN, device)
        boxes = summits(rendered.boxes).amax(2) - bank.bonuses
        sizes = torch.stack([size.amax(1) for size in boxes.split(bank.counts, dim=1)], dim=1)
        maxima.append(torch.cat([sizes, rendered.significance.amax((2, 3))], dim=1))
    return torch.cat(maxima).numpy()


def equalising_bonuses(maxima: NDArray[np.float32], rate: float) -> NDArray[np.float64]:
    """Give the bonuses with which each column passes one level in the share `rate` of windows."""
    levels = np.quantile(maxima, 1 - rate, axis=0)
    return np.asarray(SCAN.boxes[0].bonus + levels[0] - levels)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=2000)
    parser.add_argument("--rate", type=float, default=0.01, help="of false alarms, for each")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    maxima, random = window_maxima(options.windows, options.seed), np.random.default_rng(0)
    derived = equalising_bonuses(maxima, options.rate)
    resampled = (random.choice(maxima, len(maxima)) for _ in range(RESAMPLES))
    again = [equalising_bonuses(sample, options.rate) for sample in resampled]
    low, high = np.quantile(again, [0.025, 0.975], axis=0)
    used = np.array([kind.bonus for kind in (*SCAN.boxes, *SCAN.channels)])
    # With the profile's bonuses, these pass the level that the average column passes at the rate.
    alarms = (maxima + used > np.quantile(maxima + used, 1 - options.rate)).sum(0)

    names = [f"box of {box.duration:g} s by {box.width:g}" for box in SCAN.boxes]
    names += [f"{channel.pooling} of planes {list(channel.planes)}" for channel in SCAN.channels]
    print(f"{len(maxima)} windows, with false alarms in {options.rate:.1%} for each")
    print(f"{'':22}{'profile':>8}{'derived':>8}{'95% interval':>14}  alarms with the profile's")
    for name, *row in zip(names, used, derived, low, high, alarms, strict=True):
        print("{:22}{:8.1f}{:8.1f}{:6.1f} to{:5.1f}{:8d}".format(name, *row))


if __name__ == "__main__":
    main()
