"""An event, and the joining of its parts across window boundaries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from dante.profile import JOINING_GAP


@dataclass(frozen=True, slots=True)
class Event:
    """Times are GPS seconds and frequencies hertz. The peak is the loudest Q tile."""

    ifo: str
    time: float
    tstart: float
    tend: float
    frequency: float
    fstart: float
    fend: float
    q: float
    snr: float
    score: float
    p_value: float
    native_score: float | None = None
    """This and the rest are given for the first paper's candidates only."""
    verdict: str | None = None
    nearest_class: str | None = None
    class_cosine: float | None = None
    known_class: bool | None = None


def join_parts(parts: Sequence[Event]) -> list[tuple[int, Event]]:
    """Whole events in order of detector and time, each with the position of its loudest part.

    Windows are localised one by one, so that no result depends on where shards end.
    """
    joined: list[tuple[int, Event]] = []
    for position, part in sorted(enumerate(parts), key=lambda p: (p[1].ifo, p[1].tstart)):
        if joined and _follows(part, joined[-1][1]):
            both = (joined.pop(), (position, part))
            position, loudest = max(both, key=lambda pair: pair[1].snr)
            part = replace(
                loudest,
                tstart=both[0][1].tstart,
                tend=max(event.tend for _, event in both),
                fstart=min(event.fstart for _, event in both),
                fend=max(event.fend for _, event in both),
                score=max(event.score for _, event in both),
                p_value=min(event.p_value for _, event in both),
            )
        joined.append((position, part))
    return joined


def _follows(later: Event, earlier: Event) -> bool:
    # The allowance covers the rounding of GPS times, where a gap is just the joining gap.
    return later.ifo == earlier.ifo and later.tstart - earlier.tend <= JOINING_GAP + 1e-3
