"""The papers' whitening: each window by the spectrum of its own padded strain."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dante.profile import FULL_RATE, ScanSettings
from dante.signal.whiten import median_asd, segment_power, whitening_response
from dante.signal.whitener import Whitener
from dante.strain.windows import Block


def white_windows(block: Block, whitener: Whitener) -> Tensor:
    """Whole cells of the window grid, white above the band's low end: [window, sample].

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
    """The frames from GPS `starts`, moved and cut to lie inside the stretch: [window, sample]."""
    near = block.stretch.crop(block.context.padded(scan.frame))
    size = min(scan.frame * near.rate, len(near.samples))
    firsts = ((starts - near.start) * near.rate).round().long().clamp(0, len(near.samples) - size)
    return torch.from_numpy(near.samples).to(device).unfold(0, size, 1)[firsts]


@cache
def _highpass(corner: float, rate: int, duration: int, device: torch.device) -> Tensor:
    """The response of gwpy's Chebyshev filter, run both ways: [duration * rate / 2 + 1]."""
    from scipy.signal import iirdesign, sosfreqz

    sections = iirdesign(corner, corner * 2 / 3, 2, 30, ftype="cheby1", output="sos", fs=rate)
    _, response = sosfreqz(sections, np.fft.rfftfreq(duration * rate, 1 / rate), fs=rate)
    return torch.from_numpy(np.abs(response) ** 2).to(device)
