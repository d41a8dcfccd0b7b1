"""Sharing a CPU's cores among batches, whose steps are too small for torch to spread well."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 4
"""Each holds a batch's tiles, about 400 MB."""


def side_by_side(
    function: Callable[[Item], Result], items: Sequence[Item], device: torch.device
) -> Iterator[Result]:
    """The results in order. A GPU takes one item at a time."""
    threads = torch.get_num_threads()
    workers = min(threads, len(items), MOST_WORKERS) if device.type == "cpu" else 1
    if workers <= 1:
        yield from map(function, items)
        return
    try:
        with ThreadPoolExecutor(
            workers, "scan", torch.set_num_threads, (math.ceil(threads / workers),)
        ) as pool:
            yield from pool.map(function, items)
    finally:
        torch.set_num_threads(threads)  # threads that start later inherit the last setting
