"""Energy summed over boxes of time and frequency, which finds what is too faint in any one tile."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import FULL_RATE, Box, ScanSettings
from dante.signal.frames import Frames
from dante.signal.levels import allowance, band_variances, band_weights, gaussian
from dante.signal.tiles import Tiling, pixel_frequencies

RESTLESS_MARGIN = 1.2
"""This covers the error of a band's restlessness.

It was set on simulated noise that breathes by 20%.
"""
WIDE = 1.2
"""The width of the band that gives the noise's level to a box of one row."""


@dataclass(frozen=True)
class Bank:
    """Every size of box at every frequency that it can have. The first axis is the box."""

    frequencies: NDArray[np.float64]
    """The frequency at each box's middle, in hertz."""
    widths: NDArray[np.float64]
    """Each box's deviation in the logarithm of frequency."""
    durations: NDArray[np.float64]
    """The deviation in time, in seconds."""
    pixel_rows: Tensor
    bonuses: Tensor
    weights: Tensor
    """The weights [box, row], which sum to one for each box."""
    variances: Tensor
    """The variance of each box's mean energy in Gaussian noise."""
    overlaps: Tensor
    """A box keeps this share of a variance that each row has, such as that of its median."""
    level_weights: Tensor
    level_variances: Tensor
    """The variance of one second of the band that gives the box its level of noise."""
    counts: list[int]
    """The number of boxes of each size."""
    kernels: list[Tensor]
    """The weights in time for each size: [column of the frame, column of the padded window]."""


def box_significance(frames: Frames) -> Tensor:
    """Give minus the log of each box's p-value, with its bonus: [frame, box, column].

    The columns are the window's, and one more on each side.
    """
    scan, plane = frames.scan, len(frames.tiling.qs) - 1
    bank = box_bank(frames.tiling, scan, frames.white.device)
    rows = frames.tiling.plane_rows(plane)
    independent, energy = frames.independent[rows], frames.smooth / frames.swell[:, None]

    bands = (bank.weights @ energy).split(bank.counts, dim=1)
    means = torch.cat([band @ kernel for band, kernel in zip(bands, bank.kernels, strict=True)], 1)
    excess = means.div_(_level(frames, energy, bank)[..., None]).sub_(1).clamp_(min=0)
    variances = bank.variances + bank.overlaps * (bank.weights @ (1 / (0.48 * independent)))
    deviations = RESTLESS_MARGIN * frames.restlessness[:, rows] @ bank.weights.T
    excess /= allowance(1 / variances, deviations)[..., None]
    # The tail of the gamma law that has this variance.
    count = 1 / variances[:, None]
    spread = (excess * (2 * math.pi * count).sqrt()).log1p_().add_(bank.bonuses[:, None])
    return excess.sub_(excess.log1p()).mul_(count).add_(spread)


def summits(boxes: Tensor) -> Tensor:
    """Keep only the summits in time of `boxes`, so that a loud event lights no neighbour."""
    inner = boxes[..., 1:-1]
    return inner * ((inner >= boxes[..., :-2]) & (inner >= boxes[..., 2:]))


def _level(frames: Frames, energy: Tensor, bank: Bank) -> Tensor:
    """Give a frame's noise over its context's, where it is surely higher: [frame, box].

    A wide box sums so many tiles that a drift of a few percent would light it.
    """
    seconds = torch.nn.functional.adaptive_avg_pool1d(energy, frames.scan.frame)
    heard = frames.white.unflatten(1, (-1, FULL_RATE))[..., [0, -1]].all(-1)
    median = (bank.level_weights @ seconds).where(heard[:, None], torch.nan).nanmedian(-1).values
    variances = bank.level_variances
    error = 1.25 * (variances / heard.sum(1, keepdim=True)).sqrt()
    level: Tensor = median / (1 - variances / 9) ** 3 - error  # a gamma law's mean, from its median
    return level.nan_to_num(1).clamp(min=1)


@cache
def box_bank(tiling: Tiling, scan: ScanSettings, device: torch.device) -> Bank:
    rows, q = tiling.frequencies(len(tiling.qs) - 1), tiling.qs[-1]
    places = [(box, middle) for box in scan.boxes for middle in _middles(box, rows)]
    frequencies = np.array([middle for _, middle in places])
    weights = np.array([band_weights(rows, middle, box.width) for box, middle in places])
    level_weights = np.array(
        [band_weights(rows, middle, box.width or WIDE) for box, middle in places]
    )
    pixels = np.log(pixel_frequencies(scan.band, scan.image_size))
    durations = np.array([[box.duration] for box, _ in places])

    def on_device(values: NDArray[np.floating] | list[float]) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=device)

    step = scan.window / scan.image_size
    times = torch.arange(round(scan.frame / step), device=device) * step
    middles = scan.padding + torch.arange(-1, scan.image_size + 1, device=device) * step
    kernels = [gaussian(times[:, None] - middles, box.duration) for box in scan.boxes]
    return Bank(
        frequencies=frequencies,
        widths=np.array([box.width or 1 / q for box, _ in places]),
        durations=durations[:, 0],
        pixel_rows=torch.tensor(np.abs(np.log(frequencies)[:, None] - pixels).argmin(1)).to(device),
        bonuses=on_device([box.bonus for box, _ in places]),
        weights=on_device(weights),
        variances=on_device(band_variances(weights, rows, q, np.hypot(durations, step / 12**0.5))),
        overlaps=on_device(band_variances(weights, rows, q, 0.0)),
        level_weights=on_device(level_weights),
        level_variances=on_device(band_variances(level_weights, rows, q, 12**-0.5)),
        counts=[len(_middles(box, rows)) for box in scan.boxes],
        kernels=[kernel / kernel.sum(0) for kernel in kernels],
    )


def _middles(box: Box, rows: NDArray[np.float64]) -> NDArray[np.float64]:
    if not box.width:
        return rows
    steps = np.arange(0.5, math.log(rows[-1] / rows[0]) / box.width, 0.9)
    return np.asarray(rows[0] * np.exp(steps * box.width))
