"""An event, the joining of its parts across windows, and the episodes that events form."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from dante.profile import JOINING_GAP
from dante.strain.spans import Span

SHARED_SECONDS = 0.5
"""Two windows see the same event if what each saw of it overlaps by this, or by half of it."""
EPISODE_PAUSE = 10.0
"""A pause of more seconds ends an episode. Arches recur faster, with the microseism."""
BRIEF, BRIEF_PAUSE = 0.25, 3.0
"""Two events of so few seconds must follow this closely, as blips also meet by chance."""
EPISODE_RATIO = 2.5
"""The peak frequencies of an episode's neighbours lie within this factor, as harmonics do."""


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
    episode_id: str | None = None

    @property
    def id(self) -> str:
        return f"{self.ifo}-{self.time:.3f}"


@dataclass(frozen=True, slots=True, kw_only=True)
class Part(Event):
    """A part is what one window holds of an event. Windows are cut alone, as shards may end."""

    seen_from: float
    """This and `seen_until` bound the event as this window saw it, also beyond its own ends."""
    seen_until: float
    in_storm: bool = False
    """This marks a short glitch on top of something that lasts."""
    is_tail: bool = False
    """This marks what is only the spill of something louder outside the window."""
    details: Mapping[str, object] = field(default_factory=dict)
    """These are further columns of the events table, by name, which only some methods fill."""


def join_parts(parts: Sequence[Part]) -> list[tuple[int, Part]]:
    """Give whole events in order of detector and time, each with the position of its loudest part.

    A tail alone is no event: what it spills from lies in time that was not analysed.
    """
    wholes: list[list[int]] = []
    under_way: list[list[int]] = []
    for position in sorted(range(len(parts)), key=lambda n: (parts[n].ifo, parts[n].tstart)):
        part = parts[position]
        under_way = [whole for whole in under_way if _may_reach(parts[whole[-1]], part)]
        if whole := next((w for w in reversed(under_way) if _continues(part, parts[w[-1]])), None):
            whole.append(position)
        else:
            wholes.append([position])
            under_way.append(wholes[-1])

    joined: dict[str, tuple[int, Part]] = {}
    for whole in wholes:
        if peaked := [position for position in whole if not parts[position].is_tail]:
            loudest = max(peaked, key=lambda position: parts[position].snr)
            event = _enclosing(parts[loudest], [parts[position] for position in whole])
            # Two windows may cut one glitch differently, but a peak belongs to one event.
            twin = joined.get(event.id, (loudest, event))
            joined[event.id] = twin[0], _enclosing(twin[1], [twin[1], event])
    ordered = sorted(joined.values(), key=lambda pair: (pair[1].ifo, pair[1].time))
    episodes = _episodes([event for _, event in ordered])
    return [
        (position, replace(event, episode_id=episode))
        for (position, event), episode in zip(ordered, episodes, strict=True)
    ]


def _may_reach(earlier: Part, later: Part) -> bool:
    return earlier.ifo == later.ifo and later.tstart <= earlier.seen_until + JOINING_GAP


def _continues(later: Part, earlier: Part) -> bool:
    if later.in_storm != earlier.in_storm:
        return False
    if earlier.seen_until <= earlier.tend and later.seen_from >= later.tstart:
        return False  # neither goes on beyond its window
    first, second = (Span(part.seen_from, part.seen_until) for part in (earlier, later))
    enough = min(SHARED_SECONDS, first.duration / 2, second.duration / 2)
    return later.tstart >= earlier.tend and (first & second).duration >= enough


def _enclosing(loudest: Part, parts: Sequence[Part]) -> Part:
    return replace(
        loudest,
        tstart=min(part.tstart for part in parts),
        tend=max(part.tend for part in parts),
        fstart=min(part.fstart for part in parts),
        fend=max(part.fend for part in parts),
        score=max(part.score for part in parts),
        p_value=min(part.p_value for part in parts),
    )


def _is_next_in_train(later: Part, earlier: Part) -> bool:
    are_brief = max(event.tend - event.tstart for event in (later, earlier)) < BRIEF
    is_alike = abs(math.log(later.frequency / earlier.frequency)) <= math.log(EPISODE_RATIO)
    return is_alike and not (are_brief and later.tstart - earlier.tend > BRIEF_PAUSE)


def _episodes(events: Sequence[Part]) -> list[str | None]:
    """Name each train of events at like frequencies after its first; a lone event gets None."""
    episodes: list[str | None] = [None] * len(events)
    recent: list[int] = []
    for number, event in enumerate(events):
        if event.in_storm:
            continue
        recent = [
            other
            for other in recent
            if events[other].ifo == event.ifo and event.tstart - events[other].tend <= EPISODE_PAUSE
        ]
        for other in reversed(recent):
            if _is_next_in_train(event, events[other]):
                episodes[number] = episodes[other] = episodes[other] or f"E-{events[other].id}"
                break
        recent.append(number)
    return episodes
