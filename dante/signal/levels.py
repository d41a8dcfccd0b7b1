"""Measure how the level of noise moves within a context, and how much louder it can then seem.

Real noise is not stationary: below about 50 Hz it breathes with the microseism, and at times the
whole band swells. Energy that a band's own ups and downs explain is no transient.
The constants were set on the tuning seeds of benchmarks/storms.py, and on real O3 stretches.
"""

import math
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import ndtri
from torch import Tensor

from dante.signal.tiles import Tiling

BAND_WIDTH = 0.4
"""The deviation, in the logarithm of frequency, of the bands whose level is followed."""
QUANTILES = (0.1, 0.5, 0.9)
"""A band's scatter is measured between the outer two, so that a few glitches do not count."""
STORMY = 2.5
"""A band that rises this many times as far as it falls holds glitches, and only its fall counts."""
MOST_RESTLESS = 0.6
"""The largest relative deviation of a band's power, which is 30% in amplitude."""
TYPICAL_THRESHOLD = 14.0
"""The significance, before any bonus, at which tiles and boxes raise an alarm."""
SWELL_SECONDS = (0.5, 2.5)
"""The deviations of the Gaussians over which a swell is measured, and seen to last."""
SWELL_ERROR = 0.03
"""The scatter of the first measurement in half of the full band."""
LARGEST_SWELL = 1.5
"""Energy that rises by more than this factor across the band is a broadband glitch."""


def restlessness(seconds: Tensor, tiling: Tiling) -> Tensor:
    """Measure the relative deviation of each row's noise power: [block, row of any plane].

    `seconds` [block, row, second] is the highest Q's mean energy over the context.
    """
    weights, gaussian_variances, to_rows = _bands(tiling, seconds.device)
    # The cube root of a gamma variable is nearly normal, with a ninth of its relative variance.
    roots = (weights @ seconds).pow(1 / 3)
    low, middle, high = roots.quantile(roots.new_tensor(QUANTILES), dim=-1)
    # Noise that breathes falls as far as it rises, while a storm of glitches only rises.
    fall, rise = middle - low, high - middle
    scatter = torch.where(rise < STORMY * fall, (rise + fall) / 2, 0.9 * fall) / ndtri(QUANTILES[2])
    variances = (3 * scatter / middle).square()
    excess = (variances - gaussian_variances).nan_to_num(0)
    # An excess near its own error is likely none, and a real one is rounded up.
    error = gaussian_variances * 2 / math.sqrt(seconds.shape[-1])
    sure = torch.minimum(5 * (excess - 2 * error), excess + error / 2).clamp(0, MOST_RESTLESS**2)
    return (sure @ to_rows).sqrt()


def allowance(counts: Tensor, deviations: Tensor, slack: Tensor | float = 0.0) -> Tensor:
    """Give the factor by which a moving level widens the excess that noise can reach.

    That is for a mean of `counts` independent tiles, whose level has the relative `deviations`.
    Noise may then pass a threshold exp(`slack`) times as often as if it were steady.
    """

    def excess(significance: Tensor | float) -> Tensor:
        """Give about the excess that steady noise reaches with the chance exp(-significance)."""
        each = significance / counts[..., None]
        return (2 * each).sqrt() + 0.8 * each

    # A rare excess is in part the level's and in part the tiles': take the likeliest split.
    rarity = (TYPICAL_THRESHOLD - slack + torch.zeros_like(counts))[..., None]
    of_level = rarity * torch.linspace(0, 1, 8, device=counts.device)
    level = (1 + (of_level / 2).sqrt() * deviations[..., None]).square()
    raised = (level * (1 + excess(rarity - of_level))).amax(-1) - 1
    return (raised / excess(TYPICAL_THRESHOLD)[..., 0]).clamp(min=1)


def swell(energy: Tensor, hertz: Tensor, heard: Tensor, step: float) -> Tensor:
    """Measure the factor, 1 or more, by which the whole band's noise is raised: [frame, column].

    `energy` [frame, row, column] is over the noise's, in columns of `step` seconds. `hertz`
    [frame, row] is the band that each row stands for, and `heard` [frame, column] is 1 or 0.
    """
    is_upper = hertz.cumsum(1) > hertz.sum(1, keepdim=True) / 2
    halves = torch.stack([hertz * ~is_upper, hertz * is_upper], dim=1)
    times = torch.arange(energy.shape[-1], device=energy.device) * step
    sums, sizes = halves @ (energy - 1) * heard[:, None], halves.sum(2, keepdim=True)

    def excess(seconds: float) -> Tensor:
        kernel = gaussian(times[:, None] - times, seconds)
        return sums @ kernel / (sizes * (heard @ kernel)[:, None]).clamp(min=1e-3)

    now, lasting = (excess(seconds) for seconds in SWELL_SECONDS)
    # A broadband glitch is brief, and fills the lower half of the band more than the upper.
    uneven = ((now[:, 0] - now[:, 1]).abs() - 2 * SWELL_ERROR).clamp(min=0)
    not_glitch = torch.maximum(2 * lasting.amin(1), now.mean(1) - 3 * uneven)
    in_both = torch.minimum(2 * (now.amin(1) - SWELL_ERROR), not_glitch)
    return 1 + torch.minimum(now.mean(1), in_both).clamp(0, LARGEST_SWELL - 1)


def gaussian(offsets: Tensor, deviation: Tensor | float) -> Tensor:
    # Cut off, as denormal numbers make a CPU's products crawl.
    exponent = (offsets / deviation).square().clamp(max=100)
    return torch.exp(-exponent / 2) / (deviation * math.sqrt(2 * math.pi))


def band_weights(rows: NDArray[np.float64], middle: float, width: float) -> NDArray[np.float64]:
    """Give weights [row] that count each hertz alike, under a Gaussian in log frequency."""
    if not width:
        return np.asarray(rows == middle, float)
    weights = rows * gaussian(torch.from_numpy(np.log(rows / middle)), width).numpy()
    return np.asarray(weights / weights.sum())


def band_variances(
    weights: NDArray[np.float64],
    rows: NDArray[np.float64],
    q: float,
    seconds: NDArray[np.float64] | float,
) -> NDArray[np.float64]:
    """Give the variance of Gaussian noise's unit energy under each of `weights` [band, row].

    The energy is also smoothed by a Gaussian in time, whose deviation is `seconds`.
    """
    bandwidths = rows / q  # the tiles' deviations in hertz; those in time are 1 / (4 pi) over them
    apart = (rows[:, None] - rows) ** 2 / (bandwidths[:, None] ** 2 + bandwidths**2)
    smoothed = weights * (1 + (4 * math.pi * bandwidths * seconds) ** 2) ** -0.25
    return np.asarray((smoothed @ np.exp(-apart / 2) * smoothed).sum(1))


@cache
def _bands(tiling: Tiling, device: torch.device) -> tuple[Tensor, ...]:
    """Give the bands' weights [band, row], their variance in a second, and weights back to rows."""
    rows = tiling.frequencies(len(tiling.qs) - 1)
    middles = np.arange(math.log(rows[0]), math.log(rows[-1]) + BAND_WIDTH, BAND_WIDTH)
    weights = np.array([band_weights(rows, math.exp(middle), BAND_WIDTH) for middle in middles])
    variances = band_variances(weights, rows, tiling.qs[-1], 12**-0.5)
    places = np.log(tiling.row_frequencies)
    to_rows = [np.interp(places, np.log(weights @ rows), band) for band in np.eye(len(middles))]
    return tuple(
        torch.from_numpy(np.array(each)).float().to(device)
        for each in (weights, variances, to_rows)
    )
