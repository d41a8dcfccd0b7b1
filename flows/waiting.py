"""Waiting for many tasks that scan shards: progress, failures and Ctrl-C."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Thread
from typing import Any

from prefect import get_run_logger
from prefect.futures import PrefectFuture, as_completed

from dante.errors import DanteError, DiskFull
from dante.strain.plan import Shard
from dante.tasks.artifacts import shown_progress

MOST_FAILURES = 20
"""So many in a row mean that the source is down, and the rest would only fail slowly too."""

Work = dict[PrefectFuture[Any], list[Shard]]
"""Submitted tasks, each with the shards that it is to finish."""


def finish(work: Work) -> None:
    """Wait for all of `work`: a bad file stops nothing else, and then each culprit is named."""
    get_run_logger().info("Shards to scan: %d", sum(map(len, work.values())))
    seconds = {future: sum(s.science_seconds for s in shards) for future, shards in work.items()}
    with shown_progress("Scanning", sum(seconds.values())) as advance:
        causes: list[str] = []
        failures_in_a_row = 0
        for future in as_completed(list(work)):
            try:
                future.result()
            except DiskFull:
                raise
            except (DanteError, OSError) as error:
                causes += str(error).splitlines()
                failures_in_a_row += 1
                if failures_in_a_row == MOST_FAILURES:
                    break
            else:
                advance(seconds[future])
                failures_in_a_row = 0
        if causes:
            raise DanteError("\n".join(sorted(set(causes))[:MOST_FAILURES]))


@contextmanager
def left_behind_on_interrupt() -> Iterator[ExitStack]:
    """Ctrl-C does not wait for a stalled download or a slow shard: the store outlasts a kill."""
    with ExitStack() as stack:
        try:
            yield stack
        except KeyboardInterrupt:
            Thread(target=stack.pop_all().close).start()
            raise
