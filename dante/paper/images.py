"""The papers' image of a window: gwpy's Q scan, point-sampled, scaled to its extremes, coloured."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import FULL_RATE, ScanSettings
from dante.signal.medians import median
from dante.signal.tiles import Tiling
from dante.signal.whiten import Whitener, median_asd, segment_power, whitening_response
from dante.strain.windows import Block

SAMPLES = 256
"""The image has this many points along each side, picked from gwpy's grid below."""
GRID_TIMES, GRID_FREQUENCIES = 1000, 500
SPLINE_KNOTS = 16
"""This many tiles give one point. In a cubic spline, one further away weighs under 0.0001."""


def white_windows(block: Block, whitener: Whitener) -> Tensor:
    """Whiten whole cells of the window grid above the band's low end: [window, sample].

    The time and the band that a window lacks hold Gaussian noise, seeded by its GPS time. Median,
    plane and scale then come out as for whole strain, so that the same index and background fit.
    Of the block's `whitener`, only the strain and the passband are used.
    """
    scan, device, rate = whitener.scan, whitener.samples.device, block.stretch.rate
    passband = whitener.noise.passband
    cells = np.array(block.windows)[:, 0] // scan.window * scan.window
    strain = _padded_strain(block, scan, torch.from_numpy(cells - scan.padding), device)
    asds = median_asd(segment_power(strain, rate, scan.fft_length, overlap=0)).cpu().numpy()
    asd = torch.from_numpy(np.array([passband.bridged(each) for each in asds])).to(device)
    response = torch.vmap(whitening_response, in_dims=(0, None, None, None))(
        asd, rate, scan.frame, scan.filter_length
    )
    response *= _highpass(scan.band[0], rate, scan.frame, device) * math.sqrt(rate / FULL_RATE)
    gain = passband.response()
    response *= torch.from_numpy(gain).to(device)
    frames = replace(whitener, response=response, subtracted=[]).frames(
        (cells - scan.padding).tolist()
    )
    white = frames[:, scan.padding * FULL_RATE : (scan.padding + scan.window) * FULL_RATE]
    whole = all(span.duration == scan.window for span in block.windows)
    if whole and rate == FULL_RATE and not passband.absent.any():
        return white
    edges = torch.from_numpy((np.array(block.windows) - cells[:, None]) * FULL_RATE).to(device)
    positions = torch.arange(white.shape[1], device=device)
    present = (positions >= edges[:, :1]) & (positions < edges[:, 1:])
    return _filled(white, present, cells, gain, scan)


def _filled(
    white: Tensor,
    present: Tensor,
    cells: NDArray[np.float64],
    gain: NDArray[np.float64],
    scan: ScanSettings,
) -> Tensor:
    """Add noise to `white` [window, sample] where it is not `present` or `gain` stops it."""
    device = white.device
    samples = [np.random.default_rng(int(cell)).standard_normal(white.shape[1]) for cell in cells]
    spectra = torch.fft.rfft(torch.from_numpy(np.stack(samples)).to(device))
    spectra *= _highpass(scan.band[0], FULL_RATE, scan.window, device)
    noise = torch.fft.irfft(spectra).float()
    bins = np.arange(spectra.shape[1]) * scan.frame / scan.window
    passed = np.interp(bins, np.arange(len(gain)), gain, right=0).clip(0, 1)
    spectra *= torch.from_numpy(np.sqrt(1 - passed**2)).to(device)
    above = torch.fft.irfft(spectra).float()
    # A spectrum from few segments leaves the strain louder than unit noise, and it would stand out.
    own, unit = (
        x.abs().where(present, torch.nan).nanmedian(1).values for x in (white, noise - above)
    )
    level = (own / unit).nan_to_num(1.0)[:, None]
    return torch.where(present, white + level * above, level * noise)


def _padded_strain(
    block: Block, scan: ScanSettings, starts: Tensor, device: torch.device
) -> Tensor:
    """Give the frames from GPS `starts`, moved and cut to lie inside the stretch.

    The shape is [window, sample].
    """
    near = block.stretch.crop(block.context.padded(scan.frame))
    size = min(scan.frame * near.rate, len(near.samples))
    firsts = ((starts - near.start) * near.rate).round().long().clamp(0, len(near.samples) - size)
    return torch.from_numpy(near.samples).to(device).unfold(0, size, 1)[firsts]


@cache
def _highpass(corner: float, rate: int, duration: int, device: torch.device) -> Tensor:
    """Give the response of gwpy's Chebyshev filter, run both ways: [duration * rate / 2 + 1]."""
    from scipy.signal import iirdesign, sosfreqz

    sections = iirdesign(corner, corner * 2 / 3, 2, 30, ftype="cheby1", output="sos", fs=rate)
    _, response = sosfreqz(sections, np.fft.rfftfreq(duration * rate, 1 / rate), fs=rate)
    return torch.from_numpy(np.abs(response) ** 2).to(device)


def paper_images(block: Block, whitener: Whitener) -> Tensor:
    """Give what the encoder sees, from 0 to 1: [window, colour, time, frequency]."""
    scan = whitener.scan
    images = coloured(loudest_plane(white_windows(block, whitener), scan))
    enlarged: Tensor = torch.nn.functional.interpolate(images, scan.paper_size, mode="bilinear")
    return enlarged


def loudest_plane(white: Tensor, scan: ScanSettings) -> Tensor:
    """Give the loudest plane's energy over its rows' medians: [window, time, frequency]."""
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
    """Colour each window in cividis, between its extremes: [window, colour, time, frequency]."""
    low, high = energy.amin((1, 2), keepdim=True), energy.amax((1, 2), keepdim=True)
    table = _cividis(energy.device)
    levels = ((energy - low) / (high - low) * len(table)).long().clamp_(0, len(table) - 1)
    return table[levels].movedim(-1, 1).contiguous()


@cache
def _tiling(scan: ScanSettings, device: torch.device) -> Tiling:
    """Give the tiling of the bare window, with a power of two tiles in each row."""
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
    """Give the tiles of a row that make each sampled time, and their weights: [time, knot]."""
    # gwpy's step is rounded as GPS times are, which moves its last points by 65 microseconds.
    step = (2.0**30 + window / GRID_TIMES) - 2.0**30
    positions = _picked(GRID_TIMES) * step * count / window
    knots = np.arange(min(SPLINE_KNOTS, count))
    first = np.clip(positions.astype(int) + 1 - len(knots) // 2, 0, count - len(knots))
    tiles = torch.from_numpy(first[:, None] + knots)
    return tiles.to(device), _spline_weights(knots.astype(float), positions - first).to(device)


@cache
def _frequency_spline(scan: ScanSettings, plane: int, device: torch.device) -> Tensor:
    """Give the spline's weights [frequency, row]. Beyond the outermost rows, gwpy repeats them."""
    rows = _tiling(scan, device).frequencies(plane)
    hertz = np.geomspace(*scan.band, GRID_FREQUENCIES)[_picked(GRID_FREQUENCIES)]
    return _spline_weights(rows, hertz.clip(rows[0], rows[-1])).to(device)


def _spline_weights(knots: NDArray[np.float64], points: NDArray[np.float64]) -> Tensor:
    """Give a cubic spline as weights [point, knot] for the values at its knots."""
    from scipy.interpolate import CubicSpline

    weights = CubicSpline(knots, np.eye(len(knots)))(points)
    # Denormal numbers make a CPU's products crawl.
    return torch.from_numpy(np.where(np.abs(weights) > 1e-12, weights, 0)).float()


def _picked(count: int) -> NDArray[np.int64]:
    return np.linspace(0, count - 1, SAMPLES).astype(np.int64)


@cache
def _cividis(device: torch.device) -> Tensor:
    """Give the colour map as a table [level, colour]."""
    from matplotlib import colormaps

    return torch.from_numpy(colormaps["cividis"](np.arange(256))[:, :3]).float().to(device)
