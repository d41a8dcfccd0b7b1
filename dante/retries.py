"""Guard requests to a server: retry failures that may pass, and cap the size of an answer."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from threading import Event
from typing import TypeVar

import requests
import tenacity
from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from dante.errors import DanteError, Transient

LONGEST_RETRY_AFTER = 3600
"""A server's Retry-After header is obeyed for at most this many seconds."""

logger = logging.getLogger(__name__)
Result = TypeVar("Result")


class BadAnswer(requests.RequestException):
    """The server reported success, but did not send what was asked for."""


@dataclass(frozen=True)
class Patience:
    attempts: int = 6
    first_wait: float = 2.0
    """The second attempt waits this many seconds, and each later one twice as long as the last."""
    stall: float = 60.0
    """A download starts again after this many seconds of silence."""


DEFAULT_PATIENCE = Patience()


def persevere(
    subject: str, attempt: Callable[[], Result], patience: Patience, cancel: Event | None = None
) -> Result:
    """Repeat `attempt` while its failure may pass. A lasting one names `subject` and the cause."""
    cancel = cancel or Event()
    # The jitter keeps parallel downloads that failed together from returning together.
    back_off = tenacity.wait_exponential(patience.first_wait) + tenacity.wait_random(
        0, patience.first_wait / 2
    )
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(_may_pass),
        wait=lambda state: max(back_off(state), _retry_after(_failure(state))),
        stop=tenacity.stop_after_attempt(patience.attempts) | tenacity.stop_when_event_set(cancel),
        sleep=tenacity.sleep_using_event(cancel),
        before_sleep=lambda state: logger.warning(
            "%s: %s; trying again in %.0f s", subject, _failure(state), state.upcoming_sleep
        ),
        reraise=True,
    )
    try:
        return retrying(attempt)
    except requests.RequestException as error:
        attempts = retrying.statistics["attempt_number"]
        # An answer that is wrong every time is more likely a fault than an outage.
        kind = Transient if _may_pass(error) and not isinstance(error, BadAnswer) else DanteError
        raise kind(f"{subject}: could not be fetched (attempt {attempts}: {error})") from error


def capped(chunks: Iterable[bytes], largest: int, refusal: Exception) -> Iterator[bytes]:
    """Yield a download's chunks, and raise `refusal` as soon as they exceed `largest` bytes."""
    for chunk in chunks:
        if (largest := largest - len(chunk)) < 0:
            raise refusal
        yield chunk


def _failure(state: tenacity.RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code in (408, 429) or error.response.status_code >= 500
    return isinstance(error, requests.RequestException)


def _retry_after(error: BaseException | None) -> float:
    """Give the seconds for which the server asked us to wait."""
    if not isinstance(error, requests.HTTPError) or error.response is None:
        return 0.0
    header = error.response.headers.get("Retry-After", "0")
    try:
        return Retry(retry_after_max=LONGEST_RETRY_AFTER).parse_retry_after(header)
    except InvalidHeader:
        return 0.0
