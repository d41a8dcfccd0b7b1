"""Cut a stretch of excess power into events: arches, and the short glitches on top of them.

The ratios here were set on simulated storms and the twelve benchmark shapes, and checked on the
real strain that docs/measurements.md names. Times count from the frame's start.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from dante.events.closeup import COLUMNS_PER_SECOND, Closeup, Values
from dante.events.pulses import BELOW, FLANK, HIGHEST_STORM, Pulse, find_pulses
from dante.strain.spans import Span, hull, runs

SMOOTHING = 0.1
"""Power is followed under a Gaussian with a deviation of these seconds."""
TILT = 60.0
"""Power below these hertz counts for less, which deepens the valleys between arches."""
FAINTEST_HUMP = 4.0
"""A hump must rise this many deviations of noise."""
HIGHEST_ARCH = 80.0
"""Power above these hertz is a sweep's, which dims wherever the detector is less sensitive."""
ARCH_VALLEY, SWEEP_VALLEY = 0.4, 0.08
"""The share of the fainter hump's power under which a valley parts two events."""
CLOSEST = 0.75
"""Humps that follow within these seconds, as repeating blips do, are one event."""
RINGING_SECONDS = 1.3
"""Whitening spreads a glitch over these seconds."""
RINGING = 0.01
"""The share of a glitch's power that its ringing can have within that time."""
LOUD_RINGING = 40.0
"""Ringing of this many deviations of noise always counts toward a pulse's duration."""
STORM_SECONDS = 6.0
"""The rest of a storm is sought within these seconds of a pulse."""
TONE_ROWS = 8
"""A tone and its harmonics fill no more rows than this, and a sweep fills more."""
STEADY = 2 / 3
"""Power that keeps this share of its height has not faded."""
RECURRING = 5.0
"""A storm's arches lie within this factor in power, and rise by at least as much from a valley."""
LONGEST_IN_BAND = 0.12
"""The arches of fast scattering last longer than these seconds."""
UNIQUE = 2.5
"""A longer pulse needs a tile that is this much louder than its row in the rest of the storm."""
FAINTEST_IN_STORM = 18.0
"""A pulse needs this energy, or SNR 6, to be taken out of a storm. Noise makes fainter ones."""
SHARP = 36.0
"""A pulse of this contrast is no glitch's ringing."""


class Region(NamedTuple):
    span: Span
    room: Span
    """The time up to its neighbours."""
    pulse: Pulse | None = None
    """The pulse that it is, if it lies on top of a storm."""
    crossed_by: tuple[Span, ...] = ()
    """The times of the pulses on top of it."""


class _Profile(NamedTuple):
    """Excess energy a second in the rows where there is some: [column]."""

    power: Values
    noise: float
    """The power's deviation in Gaussian noise."""
    frequency: Values
    """The frequency at the middle of that power, in hertz."""
    shares: Values
    """The share of the excess in each row."""


class _Hump(NamedTuple):
    first: int
    last: int
    top: int


def find_regions(closeup: Closeup, span: Span) -> list[Region]:
    """Cut the excess power in `span` into regions, of which each is one event."""
    pulses = find_pulses(closeup, span)
    on_top = [pulse for pulse in pulses if _is_in_storm(closeup, pulse, pulses)]
    regions = [Region(pulse.span, closeup.span, pulse) for pulse in on_top]
    crossings = [_reach(closeup, pulse) for pulse in on_top]

    # A broadband pulse would drown a narrow neighbour in the noise of its own band.
    whole, rest = closeup.inside(span), ~closeup.inside(*(_reach(closeup, p) for p in pulses))
    weighed = [whole, whole & rest] if pulses else [whole]
    profiles = [_profile(closeup, within, crossings) for within in weighed]
    sharp = [pulse.column for pulse in pulses if pulse.contrast >= SHARP]
    cuttings = [(_humps(profile, closeup.columns(span), sharp), profile) for profile in profiles]
    humps, profile = max(cuttings, key=lambda cutting: len(cutting[0]))
    cuts = [float(closeup.times[hump.first]) for hump in humps[1:]]
    rooms = list(map(Span, [closeup.span.start, *cuts], [*cuts, closeup.span.end]))
    for hump, room in zip(humps, rooms, strict=True):
        extent = span & room
        if len(humps) > 1 or on_top:
            lit = _lit(closeup, profile, hump)
            around_pulse = (crossing.padded(FLANK.end - FLANK.start) for crossing in crossings)
            if not lit or any(near.covers(lit) for near in around_pulse):
                continue  # nothing is left but the skirts of a pulse
            extent = lit
        own = [p for p in pulses if p.span.overlaps(extent) and not any(p is q for q in on_top)]
        crossed = tuple(filter(extent.overlaps, crossings))
        regions.append(
            Region(_around(closeup, own, extent) if own else extent, room, None, crossed)
        )
    return regions


def _reach(closeup: Closeup, pulse: Pulse) -> Span:
    time = float(closeup.times[pulse.column])
    return hull([pulse.span, Span(time, time).padded(FLANK.start)])


def _profile(closeup: Closeup, within: NDArray[np.bool_], holes: list[Span]) -> _Profile:
    """Follow the power of the rows that have an excess `within`, with the `holes` bridged."""
    rows, known = closeup.profile_rows, ~closeup.inside(*holes)
    excess, hertz = closeup.mean[rows] - 1, closeup.profile_hertz
    frequencies = closeup.frequencies[rows]
    seconds = max((within & known).sum(), 1) / COLUMNS_PER_SECOND
    spectrum = excess[:, within & known].sum(1) / COLUMNS_PER_SECOND / seconds
    tiles = np.maximum(seconds / (2 * math.sqrt(math.pi) * closeup.durations[rows]), 1)
    spectrum = np.maximum(spectrum - 1.5 / np.sqrt(tiles), 0)
    weights = spectrum / (1 + spectrum) * np.minimum(frequencies / TILT, 1) ** 2
    sums = np.stack([weights * hertz, weights * hertz * np.log(frequencies)]) @ excess
    if known.any():
        columns = np.arange(len(known))
        sums = np.minimum(sums, [np.interp(columns, columns[known], each[known]) for each in sums])
    power, moment = ndimage.gaussian_filter1d(sums, SMOOTHING * COLUMNS_PER_SECOND)
    blur = 2 * math.sqrt(math.pi) * np.hypot(SMOOTHING, closeup.durations[rows])
    noise = max(math.sqrt(np.sum(weights**2 * hertz / blur)), 1e-9)
    middle = np.exp((moment / np.maximum(power, noise)).clip(0, 8))
    energies = spectrum**2 / (1 + spectrum) * hertz
    return _Profile(power, noise, middle, energies / max(energies.sum(), 1e-9))


def _is_in_storm(closeup: Closeup, pulse: Pulse, pulses: list[Pulse]) -> bool:
    """Tell whether a pulse lies on scattering or on a tone, and not just on its own ringing."""
    if closeup.loudest[pulse.row, pulse.column] < FAINTEST_IN_STORM:
        return False
    offsets = closeup.times - closeup.times[pulse.column]
    near, holes = np.abs(offsets) <= RINGING_SECONDS, [_reach(closeup, each) for each in pulses]
    far = ~near & (np.abs(offsets) <= STORM_SECONDS)
    profile, beside = _profile(closeup, near, holes), near & ~closeup.inside(*holes)
    power, here = profile.power, profile.power[beside].max(initial=0)
    if here <= FAINTEST_HUMP * profile.noise or _may_be_arch(closeup, pulse, far):
        return False

    # Scattering lies low, and a tone is steady. Anything else is a glitch with pulses of its own.
    frequencies = closeup.frequencies[closeup.profile_rows]
    is_low = profile.shares[frequencies < HIGHEST_STORM].sum() > 0.5
    under = min(closeup.frequencies[pulse.row] / BELOW, 2 * HIGHEST_STORM)
    is_below = profile.shares[frequencies < under].sum() > 0.9
    is_steady = np.quantile(power[beside], 0.3) > here / 2
    is_tone = is_steady and np.sum(profile.shares**2) > 1 / TONE_ROWS
    if not (is_low or is_below or is_tone):
        return False

    # Ringing is faint if it comes first. If it follows, it is loudest at once and fades for good.
    ringing = np.zeros(len(power))
    for each in pulses:
        is_reached = np.abs(closeup.times - closeup.times[each.column]) <= RINGING_SECONDS
        ringing[is_reached] += _ringing_power(closeup, each)
    fading = np.minimum.accumulate(np.where(offsets > FLANK.start, power, np.inf))
    is_strong = power > STEADY * here
    is_arch = (
        near
        & (np.abs(offsets) > FLANK.end)
        & is_strong
        & ((offsets < 0) | (power > fading / STEADY))
    )
    goes_on = (
        far
        & (power > here / RECURRING)
        & ((offsets < 0) | is_strong | (power > RECURRING * fading))
    )
    return bool(
        ((is_arch | goes_on) & (power > np.maximum(FAINTEST_HUMP * profile.noise, ringing))).any()
    )


def _may_be_arch(closeup: Closeup, pulse: Pulse, far: NDArray[np.bool_]) -> bool:
    """Tell whether a pulse is as long as a fast arch, and no louder than those `far` from it."""
    is_unique = closeup.loudest[:, pulse.column] > UNIQUE * closeup.loudest[:, far].max(
        1, initial=1
    )
    is_broad = closeup.qs[pulse.row] <= closeup.qs[closeup.profile_rows.start]
    return pulse.span.duration > LONGEST_IN_BAND and not (
        is_unique.any() if is_broad else is_unique[pulse.row]
    )


def _ringing_power(closeup: Closeup, pulse: Pulse) -> float:
    """Give the most energy a second that whitening spreads from a pulse into a profile."""
    return float(RINGING * closeup.loudest[pulse.row, pulse.column] / SMOOTHING)


def _humps(profile: _Profile, columns: slice, pulses: list[int]) -> list[_Hump]:
    """Cut `columns` at the valleys that part events. `pulses` are the columns of clear ones."""
    power, noise = profile.power, profile.noise
    inside = np.arange(columns.start, columns.stop)
    is_top = (power == ndimage.maximum_filter1d(power, 3)) & (power > FAINTEST_HUMP * noise)
    tops = inside[is_top[inside]].tolist() or [int(inside[power[inside].argmax()])]

    def valley(left: int, right: int) -> int:
        return left + int(power[left : right + 1].argmin())

    def shallowness(left: int, right: int) -> float:
        is_low = min(profile.frequency[[left, right]]) < HIGHEST_ARCH
        are_pulses = _is_pulse(left, pulses) and _is_pulse(right, pulses)
        limit = (ARCH_VALLEY if is_low or are_pulses else SWEEP_VALLEY) * min(power[[left, right]])
        return float((max(power[valley(left, right)], 0) + 1.5 * noise) / limit)

    depths = [shallowness(*pair) for pair in pairwise(tops)]
    while depths and max(depths) >= 1:
        gap = int(np.argmax(depths))
        del tops[gap + int(power[tops[gap + 1]] <= power[tops[gap]])], depths[gap]
        for beside in range(max(gap - 1, 0), min(gap + 1, len(depths))):
            depths[beside] = shallowness(tops[beside], tops[beside + 1])

    edges = [columns.start, *(valley(*pair) for pair in pairwise(tops)), columns.stop]
    humps = list(map(_Hump, edges, edges[1:], tops))
    joined = [_joins(power, humps, number, pulses) for number in range(len(humps) - 1)]
    groups = np.split(np.arange(len(humps)), np.flatnonzero(np.logical_not(joined)) + 1)
    return [
        _Hump(
            humps[g[0]].first, humps[g[-1]].last, max((tops[n] for n in g), key=power.__getitem__)
        )
        for g in groups
    ]


def _is_pulse(top: int, pulses: list[int]) -> bool:
    return any(abs(top - column) < SMOOTHING * COLUMNS_PER_SECOND for column in pulses)


def _joins(power: Values, humps: list[_Hump], number: int, pulses: list[int]) -> bool:
    """Tell whether this hump and the next are one event, as they are close or one rings."""

    def middle(hump: _Hump) -> float:
        columns = np.arange(hump.first, hump.last)
        return float(np.average(columns, weights=np.maximum(power[columns], 0) ** 2 + 1e-30))

    def rings(faint: _Hump, loud: _Hump) -> bool:
        if _is_pulse(faint.top, pulses):
            return False
        seconds = abs(faint.top - loud.top) / COLUMNS_PER_SECOND
        # Further away only the tiles' sidelobes are left, which fall as the sixth power.
        share = (
            RINGING if seconds <= RINGING_SECONDS else RINGING**2 * (RINGING_SECONDS / seconds) ** 6
        )
        return bool(power[faint.top] < share * power[loud.top])

    left, right = humps[number : number + 2]
    return (
        middle(right) - middle(left) < CLOSEST * COLUMNS_PER_SECOND
        or any(rings(right, loud) for loud in humps[: number + 1])
        or any(rings(left, loud) for loud in humps[number + 1 :])
    )


def _lit(closeup: Closeup, profile: _Profile, hump: _Hump) -> Span | None:
    """Give the time in which a hump stands above the noise and the valleys beside it."""
    power, top = profile.power[hump.first : hump.last], profile.power[hump.top]
    if top <= FAINTEST_HUMP * profile.noise:
        return None
    start = closeup.span.start + hump.first / COLUMNS_PER_SECOND
    faintest = min(
        max(2.5 * profile.noise, 2 * power[0], 2 * power[-1]), max(top / 20, 2.5 * profile.noise)
    )
    return hull(runs(power > faintest, start, 1 / COLUMNS_PER_SECOND))


def _around(closeup: Closeup, pulses: list[Pulse], extent: Span) -> Span:
    """Narrow `extent` to its pulses, unless there is more to it than them."""
    holes = [_reach(closeup, pulse) for pulse in pulses]
    rest = closeup.inside(extent) & ~closeup.inside(*holes)
    power, noise, *_ = _profile(closeup, rest, holes)
    # Whitening gives every pulse faint skirts. They count once they are a glitch in themselves.
    skirts = min(max(_ringing_power(closeup, pulse) for pulse in pulses), LOUD_RINGING * noise)
    if power[rest].max(initial=0) > max(1.5 * FAINTEST_HUMP * noise, skirts):
        return hull([extent, *(pulse.span for pulse in pulses)])
    return hull([pulse.span for pulse in pulses])
