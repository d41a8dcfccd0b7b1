"""A task tries again after a failure that may pass, such as an outage or a stale mount."""

import errno
from typing import Any

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State, TaskRun

from dante.errors import Transient

SHARED_DISK_ERRORS = (errno.EIO, errno.ESTALE, errno.ETIMEDOUT)
DELAYS = [10, 120]
"""A task waits this many seconds before each further attempt."""


def may_pass(task: Task[..., Any], run: TaskRun, state: State[Any]) -> bool:
    error = state.data
    return isinstance(error, Transient) or (
        isinstance(error, OSError) and error.errno in SHARED_DISK_ERRORS
    )


PERSISTENT: dict[str, Any] = {
    "retries": len(DELAYS),
    "retry_delay_seconds": DELAYS,
    "retry_condition_fn": may_pass,
    "cache_policy": NO_CACHE,
}
"""A task that may be repeated takes these options. Its checkpoint is the store, not a cache."""
