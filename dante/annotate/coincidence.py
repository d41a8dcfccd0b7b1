"""What the other detectors say about each event: coincident, local or unverifiable."""

from functools import cache, lru_cache
from itertools import combinations, permutations

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import optimize, special

from dante.annotate.correlation import FREQUENCIES, Clip, Pair, share_band
from dante.annotate.observing import Observing, read_observing
from dante.annotate.sites import amplitude_ratios, light_travel_time
from dante.events.event import Event
from dante.profile import DEFAULT_HALF_FOUND_SNR
from dante.release.read import Release

FARTHEST_PEAKS = 0.75
"""Clips whose peaks are more seconds apart than this share too little strain to compare."""
LONGEST_SLIDE = 64.0
"""Time slides reach only this many seconds, because glitches come in bursts."""
SLIDE_SHARE = 0.005
"""At most this share of the slides may correlate as well as a coincident pair does."""

SNR_SCATTER = 1.4
"""The partner's SNR scatters this much about its prediction: by one for each detector's noise."""
MISSED_SHARE = 0.05
"""A partner may miss at most this share of the waves that look like a local event."""
CLEARANCE = 0.1
"""A partner must have analysed this many seconds around a local event, and found them empty."""
TILE_BAND = np.linspace(-1, 1, 15) * np.sqrt(np.pi)
"""Spectra are compared at these offsets from a tile's middle, in units of frequency / Q."""
TILE_REACH = np.sqrt(11)
"""A tile's window ends at this offset. No tile of the scan passes the Nyquist frequency."""


def coincidence(catalogue: Release, half_found: float = DEFAULT_HALF_FOUND_SNR) -> pl.Series:
    """Judge each of the catalogue's events to be `coincident`, `local` or `unverifiable`.

    `half_found` is the `half_found_snr` of the profile that the catalogue was scanned with.
    """
    verdicts = np.zeros(len(catalogue.events), np.uint8)
    if len(verdicts):
        network = _Network(catalogue)
        for ifo, partner in permutations(network.observing, 2):
            verdicts[network.unseen(ifo, partner, snr_needed(ifo, partner, half_found))] = 1
        for ifo, partner in combinations(network.observing, 2):
            verdicts[network.correlated(ifo, partner)] = 2
    return pl.Series("coincidence", ["unverifiable", "local", "coincident"]).gather(verdicts)


@cache
def snr_needed(ifo: str, partner: str, half_found: float) -> float:
    """Give the SNR that the spectra must predict in `partner`, whose antenna may point away.

    The default scan's curve of recall is stretched so that it passes a half at SNR `half_found`.
    """
    ratios, shares = amplitude_ratios(ifo, partner)

    def excess_missed(snr: float) -> float:
        missed = special.ndtr((DEFAULT_HALF_FOUND_SNR - snr * ratios) / SNR_SCATTER)
        return float(shares @ missed - MISSED_SHARE)

    stretch = half_found / DEFAULT_HALF_FOUND_SNR
    return stretch * float(optimize.brentq(excess_missed, 0, 1000, xtol=0.01))


class _Network:
    """Compares a catalogue's detectors two at a time, and answers with rows of its events."""

    def __init__(self, catalogue: Release) -> None:
        self.observing: dict[str, Observing] = read_observing(catalogue)
        self._table = catalogue.events.select(Event.__slots__)
        ordered = self._table.with_row_index("row").sort("time")
        self._events = {ifo: ordered.filter(pl.col("ifo") == ifo) for ifo in self.observing}
        clips = catalogue.array("clips")
        self._chunk_rows = size = clips.chunks[0]
        # Pairs are visited in time order, so a few chunks for each detector are enough.
        self._chunk = lru_cache(8)(lambda number: clips[number * size : (number + 1) * size])

    def unseen(self, ifo: str, partner: str, least_snr: float) -> NDArray[np.uint32]:
        """Find the events that `partner` would have seen if they were waves, and did not see."""
        events, listener = self._events[ifo], self.observing[partner]
        start, end = events["tstart"].to_numpy() - CLEARANCE, events["tend"].to_numpy() + CLEARANCE
        analysed = listener.seconds(start, end) > end - start - 1e-3
        begun = np.searchsorted(self._events[partner]["tstart"].sort().to_numpy(), end)
        over = np.searchsorted(self._events[partner]["tend"].sort().to_numpy(), start)
        events = events.filter(analysed & (begun == over))

        time, frequency, q = events.select("time", "frequency", "q").to_numpy().T[..., None]
        band = frequency * (1 + TILE_BAND / q)
        gain = np.median(self.observing[ifo].asd(time, band) / listener.asd(time, band), axis=1)
        in_band = np.isfinite(listener.asd(time, frequency * (1 + TILE_REACH / q)))[:, 0]
        in_band &= listener.hears(time[:, 0], frequency[:, 0])
        loud_enough = events["snr"].to_numpy() * gain >= least_snr
        return np.asarray(events["row"].to_numpy()[in_band & loud_enough])

    def correlated(self, ifo: str, partner: str) -> list[int]:
        """Find the events of both detectors that are one wave with an event of the other."""
        own, others = self._events[ifo], self._events[partner]
        first, last = (
            np.searchsorted(others["time"].to_numpy(), own["time"].to_numpy() + offset)
            for offset in (-FARTHEST_PEAKS, FARTHEST_PEAKS)
        )
        found = []
        for position in np.flatnonzero(last > first).tolist():
            row = own["row"][position]
            for other in others["row"][first[position] : last[position]]:
                pair = self._pair(row, other)
                if (
                    pair
                    and pair.is_one_wave()
                    and self._slide_share(row, partner, pair.observed) <= SLIDE_SHARE
                    and self._slide_share(other, ifo, pair.observed) <= SLIDE_SHARE
                ):
                    found += [row, other]
        return found

    def _slide_share(self, row: int, partner: str, correlation: float) -> float:
        """Give the share of the time slides of `partner` that match the event as well.

        Slides are a sample apart and include the pair's own, so a single short file has enough.
        """
        time, others = self._table["time"][row], self._events[partner]
        span = time - LONGEST_SLIDE, time + LONGEST_SLIDE
        first, last = np.searchsorted(others["time"].to_numpy(), span)
        pairs = (self._pair(row, other) for other in others["row"][first:last])
        seconds = sum(pair.seconds_as_high(correlation) for pair in pairs if pair)
        return seconds / float(self.observing[partner].seconds(*span))

    def _pair(self, row: int, other: int) -> Pair | None:
        first, second = (Event(*self._table.row(number)) for number in (row, other))
        if not share_band(first, second):
            return None
        travel_time = light_travel_time(first.ifo, second.ifo)
        return Pair(self._clip(row, first), self._clip(other, second), travel_time)

    def _clip(self, row: int, event: Event) -> Clip:
        number, position = divmod(row, self._chunk_rows)
        white = np.asarray(self._chunk(number))[position].astype(np.float64)
        return Clip(event, white, self.observing[event.ifo].asd(event.time, FREQUENCIES))
