"""Show progress bars on standard error, but only inside `shown()`, so libraries stay silent."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    BarColumn(),
    TaskProgressColumn(),
    TimeRemainingColumn(elapsed_when_finished=True),
    console=console,
    redirect_stdout=False,
    speed_estimate_period=600,
)


@contextmanager
def shown() -> Iterator[None]:
    # Importing polars makes every wait for a thread deaf to Ctrl-C.
    signal.siginterrupt(signal.SIGINT, True)
    with _bars:
        yield


@contextmanager
def stage(name: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Add a bar for `total` units of work, and yield the function that advances it by an amount."""
    bar = _bars.add_task(name, total=total)
    try:
        yield partial(_bars.advance, bar)
        _bars.update(bar, total=1, completed=1)
    finally:
        if not _bars.live.is_started:
            _bars.remove_task(bar)
