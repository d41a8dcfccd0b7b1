"""The papers' image of a window: gwpy's Q scan, point-sampled, scaled to its extremes, coloured."""

import math
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import ScanSettings
from dante.signal.medians import median
from dante.signal.paper_whiten import white_windows
from dante.signal.tiles import Tiling
from dante.signal.whitener import Whitener
from dante.strain.windows import Block

SAMPLES = 256
"""Points along each side, picked from gwpy's grid of so many times and frequencies:"""
GRID_TIMES, GRID_FREQUENCIES = 1000, 500
SPLINE_KNOTS = 16
"""Tiles that give one point. In a cubic spline, one further away weighs under 0.0001."""


def paper_images(block: Block, whitener: Whitener) -> Tensor:
    """What the encoder sees, from 0 to 1: [window, colour, time, frequency]."""
    scan = whitener.scan
    images = coloured(loudest_plane(white_windows(block, whitener), scan))
    enlarged: Tensor = torch.nn.functional.interpolate(images, scan.paper_size, mode="bilinear")
    return enlarged


def loudest_plane(white: Tensor, scan: ScanSettings) -> Tensor:
    """Energy over its row's median: [window, sample] to [window, time, frequency]."""
    tiling = _tiling(scan, white.device)
    rows: list[list[Tensor]] = [[] for _ in tiling.qs]
    peaks = white.new_zeros(len(tiling.qs), len(white))
    for group, energy in zip(tiling.rows, tiling.energies(white), strict=True):
        medians = median(energy)
        peaks[group.plane].clamp_(min=(energy.amax(-1) / medians).amax(-1))
        tiles, weights = _time_spline(energy.shape[-1], scan.window, white.device)
        rows[group.plane].append((energy[..., tiles] * weights).sum(-1) / medians[..., None])
    planes = torch.stack(
        [
            _frequency_spline(scan, plane, white.device) @ torch.cat(parts, dim=1)
            for plane, parts in enumerate(rows)
        ]
    )
    return planes[peaks.argmax(0), torch.arange(len(white))].mT


def coloured(energy: Tensor) -> Tensor:
    """Cividis from each window's least energy to its most: [window, colour, time, frequency]."""
    low, high = energy.amin((1, 2), keepdim=True), energy.amax((1, 2), keepdim=True)
    table = _cividis(energy.device)
    levels = ((energy - low) / (high - low) * len(table)).long().clamp_(0, len(table) - 1)
    return table[levels].movedim(-1, 1).contiguous()


@cache
def _tiling(scan: ScanSettings, device: torch.device) -> Tiling:
    """Of the bare window, with a power of two tiles in each row."""
    return Tiling(
        scan.window,
        scan.band,
        scan.q_range,
        scan.mismatch,
        nyquist=math.inf,
        base_rate=1 / scan.window,
        device=device,
    )


@cache
def _time_spline(count: int, window: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """Which of a row's `count` tiles give each sampled time, and their weights: [time, knot]."""
    # gwpy's step is rounded as GPS times are, which moves its last points by 65 microseconds.
    step = (2.0**30 + window / GRID_TIMES) - 2.0**30
    positions = _picked(GRID_TIMES) * step * count / window
    knots = np.arange(min(SPLINE_KNOTS, count))
    first = np.clip(positions.astype(int) + 1 - len(knots) // 2, 0, count - len(knots))
    tiles = torch.from_numpy(first[:, None] + knots)
    return tiles.to(device), _spline_weights(knots.astype(float), positions - first).to(device)


@cache
def _frequency_spline(scan: ScanSettings, plane: int, device: torch.device) -> Tensor:
    """Weights [frequency, row]. Beyond the outermost rows, gwpy repeats them."""
    rows = _tiling(scan, device).frequencies(plane)
    hertz = np.geomspace(*scan.band, GRID_FREQUENCIES)[_picked(GRID_FREQUENCIES)]
    return _spline_weights(rows, hertz.clip(rows[0], rows[-1])).to(device)


def _spline_weights(knots: NDArray[np.float64], points: NDArray[np.float64]) -> Tensor:
    """A cubic spline is linear in the values at its knots: [point, knot]."""
    from scipy.interpolate import CubicSpline

    weights = CubicSpline(knots, np.eye(len(knots)))(points)
    # Denormal numbers make a CPU's products crawl.
    return torch.from_numpy(np.where(np.abs(weights) > 1e-12, weights, 0)).float()


def _picked(count: int) -> NDArray[np.int64]:
    return np.linspace(0, count - 1, SAMPLES).astype(np.int64)


@cache
def _cividis(device: torch.device) -> Tensor:
    """[level, colour]."""
    from matplotlib import colormaps

    return torch.from_numpy(colormaps["cividis"](np.arange(256))[:, :3]).float().to(device)
