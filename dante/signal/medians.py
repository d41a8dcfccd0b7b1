"""Medians along the last axis. On a CPU, numpy selects five times as fast as torch."""

import numpy as np
import torch
from torch import Tensor


def lower_median(values: Tensor) -> Tensor:
    """Of an even number of values, the lower of the two in the middle."""
    if values.device.type != "cpu":
        return values.median(-1).values
    middle = (values.shape[-1] - 1) // 2
    return torch.from_numpy(np.partition(values.numpy(), middle)[..., middle].copy())


def median(values: Tensor) -> Tensor:
    """Of an even number of values, the mean of the two in the middle, as gwpy has it."""
    lower = lower_median(values)
    return lower if values.shape[-1] % 2 else (lower - lower_median(-values)) / 2
