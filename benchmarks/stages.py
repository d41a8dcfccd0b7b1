"""Where a scan's time goes: each stage's seconds, less those of the stages inside it."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from inspect import isgeneratorfunction
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import torch

STAGES = {
    "read and inflate": ["dante.strain.ingest.read_strain"],
    "quality checks": ["dante.strain.ingest.cut_bad_windows", "dante.signal.blocks._broadband_rms"],
    "whiten": ["dante.signal.whiten.Whitener.fit", "dante.signal.whiten.Whitener.frames"],
    "Q tiles": ["dante.signal.tiles.Tiling.energies"],
    "render and boxes": ["dante.scanner.tile", "dante.scanner.render"],
    "encode": ["dante.detect.encoder.Encoder._encode"],
    "score": ["dante.scanner.Scanner.score"],
    "localise and describe": ["dante.scanner.Scanner.localise", "dante.scanner.Scanner._describe"],
}


@contextmanager
def timed_stages(device: torch.device) -> Iterator[Counter[str]]:
    """Count seconds by stage, summed over threads. Waiting for a GPU after each slows the scan."""
    seconds: Counter[str] = Counter()
    state = threading.local()
    # Threads that share two cores would count each other's time on a wall clock.
    clock = time.thread_time if device.type == "cpu" else time.perf_counter

    def timed(stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **options: Any) -> Any:
            outer, state.inner, began = getattr(state, "inner", 0.0), 0.0, clock()
            result = function(*arguments, **options)
            if isgeneratorfunction(function):
                result = list(result)
            if device.type == "cuda":
                torch.cuda.synchronize(device)
            spent = clock() - began
            seconds[stage] += spent - state.inner
            state.inner = outer + spent
            return result

        return run

    with ExitStack() as stack:
        for stage, names in STAGES.items():
            for name in names:
                stack.enter_context(patch(name, timed(stage, resolve_name(name))))
        yield seconds
