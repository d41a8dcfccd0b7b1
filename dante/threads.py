"""Share a CPU's cores among batches, whose steps are too small for torch to spread well."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_WORKERS = 4
"""Each holds a batch's tiles, about 400 MB."""


def side_by_side(
    function: Callable[[Item], Result], items: Sequence[Item], device: torch.device
) -> Iterator[Result]:
    """Give `function` of each item, in order. A GPU takes one item at a time."""
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads == 1 or not items:
        yield from map(function, items)
        return
    workers = min(threads, MOST_WORKERS)

    def with_its_share(item: Item) -> Result:
        torch.get_num_threads()  # or torch would reset this thread's number at its first use
        torch.set_num_threads(math.ceil(threads / min(workers, len(items))))
        return function(item)

    try:
        yield from _pool(workers).map(with_its_share, items)
    finally:
        torch.set_num_threads(threads)  # threads that start later inherit the last setting


@cache
def _pool(workers: int) -> ThreadPoolExecutor:
    """Give the same threads each time, as the C library keeps a heap for each of them."""
    return ThreadPoolExecutor(workers, "scan")
