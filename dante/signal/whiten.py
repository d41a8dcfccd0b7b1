"""Spectrum estimation and whitening, as gwpy defines them. Strain stays float64 until white."""

import math

import torch
from torch import Tensor

from dante.signal.medians import median

LOUDEST_SAMPLE = 1e5
"""Whitened strain saturates here, or float32's rounding of a lock loss would fill its frame."""


def segment_power(strain: Tensor, rate: int, fft_length: int, overlap: float = 0.5) -> Tensor:
    """Give Welch's segments in strain squared per Hz: [..., sample] to [..., segment, frequency].

    Segments are `fft_length` seconds under a Hann window, and share the fraction `overlap`.
    """
    size = fft_length * rate
    segments = strain.unfold(-1, size, round(size * (1 - overlap)))
    taper = torch.hann_window(size, dtype=strain.dtype, device=strain.device)
    taper /= (rate * taper.square().sum()).sqrt()
    spectra = torch.fft.rfft((segments - segments.mean(-1, keepdim=True)).mul_(taper))
    power: Tensor = spectra.real.square().addcmul_(spectra.imag, spectra.imag)
    power[..., 1:-1] *= 2
    return power


def median_asd(power: Tensor) -> Tensor:
    """Give the median of segments' `power` [..., segment, frequency], in strain per root hertz."""
    count = power.shape[-2]
    median_bias = sum((-1) ** n / (n + 1) for n in range(count - 1 + count % 2))
    return torch.sqrt(median(power.mT.contiguous()) / median_bias)


def whitening_response(
    asd: Tensor, rate: int, duration: int, filter_length: int, highpass: float = 0.0
) -> Tensor:
    """The real frequency response of a `filter_length` s filter that gives noise unit variance.

    It is sampled as the transform of `duration` seconds is: [duration * rate / 2 + 1].
    """
    size, half = duration * rate, filter_length * rate // 2
    fine = torch.nn.functional.interpolate(
        asd[None, None], size // 2 + 1, mode="linear", align_corners=True
    )[0, 0]
    transfer = fine.reciprocal()
    corner = int(highpass * duration)
    ramp = torch.hann_window(10, periodic=False, dtype=asd.dtype, device=asd.device)
    transfer[:corner] = 0
    transfer[corner : corner + 5] *= ramp[:5]
    transfer[-5:] *= ramp[5:]

    taper = torch.hann_window(2 * half, dtype=asd.dtype, device=asd.device)
    centred = torch.nn.functional.pad(taper, (0, size - 2 * half)).roll(-half)
    impulse = torch.fft.irfft(transfer, size) * centred
    response: Tensor = torch.fft.rfft(impulse).real * math.sqrt(2 / rate)
    return response


def whiten(frames: Tensor, response: Tensor, size: int) -> Tensor:
    """Filter faded frames [frame, sample], and give them as float32 with `size` samples each.

    Half a filter length beyond each fade is spoiled. Upsampled noise keeps its unit variance.
    """
    spectrum = torch.fft.rfft(frames, norm="forward") * response
    white: Tensor = torch.fft.irfft(spectrum, size, norm="forward")
    return white.clamp_(-LOUDEST_SAMPLE, LOUDEST_SAMPLE).float()


def fade(samples: Tensor, length: int) -> None:
    """Fade the first and the last `length` samples in and out, in place."""
    ramp = torch.hann_window(2 * length, dtype=samples.dtype, device=samples.device)
    samples[..., :length] *= ramp[:length]
    samples[..., -length:] *= ramp[length:]
