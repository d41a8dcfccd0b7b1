"""Families and novelty, blind, through `dante run` on three simulated releases."""

import argparse
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from simulated import START, dante_run, write_source
from sklearn.metrics import adjusted_rand_score, roc_auc_score

import dante
from dante.families.find import FamilyTables, History, find_families
from dante.families.novelty import Knowledge
from dante.method import make_sorter
from dante.pipeline.interpret import clear_of_noise
from dante.profile import DEFAULT
from dante.simulate.glitches import Glitch, draw_glitches
from dante.simulate.noise import Noise, restless_noise
from dante.simulate.waveforms import SHAPES
from dante.strain.spans import Span

UNEVEN_SIZES = (2100, 400, 60, 100, 80, 300, 100, 60, 50, 15, 60, 75)
"""The release that is like real data has this many glitches of each of SHAPES."""


class UpgradedNoise(Noise):
    """The detector is twice as sensitive at 30 Hz and 1.4 times at 1 kHz, but not in between."""

    def asd(self, frequencies, time):
        gain = np.interp(np.log(np.maximum(frequencies, 1)), np.log([30, 150, 1000]), [2, 1, 1.4])
        return super().asd(frequencies, time) / gain


@dataclass
class Trial:
    """Holds a release, with the shape behind each event and the loudest event of each glitch."""

    release: dante.Release
    glitches: list[Glitch]

    def __post_init__(self):
        events = self.release.events
        self.descriptors = self.release.array("descriptors")[:]
        self.clear = clear_of_noise(self.release)
        self.shapes = np.full(len(events), "noise", dtype=object)
        self.loudest = np.full(len(self.glitches), -1)
        starts, ends, snrs = (events[name].to_numpy() for name in ("tstart", "tend", "snr"))
        for number in np.argsort([glitch.snr for glitch in self.glitches]):
            span = self.glitches[number].span
            rows = np.flatnonzero((starts < span.end) & (ends > span.start))
            self.shapes[rows] = self.glitches[number].shape
            if len(rows):
                self.loudest[number] = rows[snrs[rows].argmax()]

    def families(self, above=0.0):
        """Give the shape and family of each glitch above an SNR. A miss is a family of its own."""
        ids = [*self.release.events["family_id"], None]
        pairs = enumerate(zip(self.glitches, self.loudest, strict=True))
        return [(g.shape, ids[row] or f"none {n}") for n, (g, row) in pairs if g.snr > above]

    def ari(self, above=0.0):
        return adjusted_rand_score(*zip(*self.families(above), strict=True))

    def sort(self, rows, knowledge=None) -> FamilyTables:
        """Find the families of some of the events, as `dante run` would."""
        parts = self.release.events[rows], self.descriptors[rows], self.clear[rows]
        return find_families(
            *parts,
            1.0,
            History(knowledge, ids_given=100 * bool(knowledge)),
            make_sorter(DEFAULT.families),
        )

    def knowledge(self, rows):
        found = self.sort(rows)
        return Knowledge.learn(found.families, found.events["family_id"], self.descriptors[rows])


def run(folder: Path, store: Path, noise: Noise, glitches: list[Glitch]) -> Trial:
    span = Span(np.floor(glitches[0].time - 20), np.ceil(glitches[-1].time + 20))
    source = write_source(folder, noise, span, glitches)
    return Trial(dante.open_release(dante_run(source, store)), glitches)


def even_glitches(start, seed):
    times = start + np.cumsum(np.random.default_rng(seed).uniform(12, 22, 45 * len(SHAPES)))
    return draw_glitches(times, list(SHAPES), (20, 100), seed)


def uneven_glitches(seed):
    """Draw glitches with a power law of SNR from 7 to 1,000, a third within 8 s of another."""
    random = np.random.default_rng(seed)
    names = random.permutation(np.repeat(list(SHAPES), UNEVEN_SIZES)).tolist()
    close = random.random(len(names)) < 0.185
    times = START + np.cumsum(np.where(close, *random.uniform((2, 8), (8, 14), (len(names), 2)).T))
    # The rarest shape starts at SNR 15, or its 15 glitches would not be 15 events.
    lowest = np.where(np.array(names) == list(SHAPES)[np.argmin(UNEVEN_SIZES)], 15, 7)
    snrs = 1 / random.uniform(1 / 1000, 1 / lowest)
    return [Glitch(n, t, s, SHAPES[n](random)) for n, t, s in zip(names, times, snrs, strict=True)]


def new_families(found: FamilyTables) -> list[np.ndarray]:
    """Say which events are in each new family."""
    ids = found.families.filter(status="new")["family_id"]
    return [
        found.events.select(pl.col("family_id").eq_missing(i)).to_series().to_numpy() for i in ids
    ]


def report_novelty(first: Trial, second: Trial, random) -> None:
    found, aurocs, spurious = [], [], 0
    for shape in SHAPES:
        knowledge = first.knowledge(np.flatnonzero(first.shapes != shape))
        others, own = (
            random.permutation(np.flatnonzero((second.shapes == shape) == is_it))
            for is_it in (False, True)
        )
        rows = np.sort([*others[:485], *own[:15]])
        result, planted = second.sort(rows, knowledge), second.shapes[rows] == shape
        purities = [planted[members].mean() for members in new_families(result)]
        if max(purities, default=0) > 0.5:
            found.append(shape)
        spurious += sum(purity <= 0.5 for purity in purities)
        aurocs.append(roc_auc_score(planted, -result.events["novelty_p"].to_numpy()))
    print(
        f"absent shape found as new: {len(found)} of 12, but not {set(SHAPES) - set(found) or '-'}"
    )
    print(f"other new families in those 12 trials: {spurious}")
    print(f"event AUROC: mean {np.mean(aurocs):.3f}, worst {min(aurocs):.3f}")

    clean = Counter()
    for _ in range(20):
        one, other = np.array_split(random.permutation(len(first.shapes)), 2)
        clean["the same"] += not new_families(first.sort(other, first.knowledge(one)))
        one, other = (np.flatnonzero(random.random(len(t.shapes)) < 0.8) for t in (first, second))
        clean["another"] += not new_families(second.sort(other, first.knowledge(one)))
    for curve, count in clean.items():
        print(f"nothing new, {curve} noise curve: no new family in {count} of 20")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path, help="a folder for 2 GB of strain and the stores")
    parser.add_argument("--seed", type=int, default=950)
    options = parser.parse_args()
    scratch, seed = options.scratch, options.seed

    store = scratch / "store"
    first = run(scratch / "first", store, restless_noise(seed), even_glitches(START, seed))
    later = even_glitches(START + 10**6, seed + 1)
    second = run(scratch / "second", store, UpgradedNoise(seed + 1), later)
    print(f"ARI at SNR 20 to 100: {first.ari():.3f}; next release: {second.ari():.3f}")
    print(f"statuses in the next release: {Counter(second.release.families['status'])}")
    commonest = reversed(Counter(first.families()).most_common())
    homes = {family: shape for (shape, family), _ in commonest}
    ids = second.release.events["family_id"]
    kept = [homes.get(i) == s for s, i in zip(second.shapes, ids, strict=True) if s != "noise"]
    print(f"events that keep their family's id: {np.mean(kept):.1%}")
    print(f"novelty_p under 0.05: {(second.release.events['novelty_p'] < 0.05).mean():.1%}")
    report_novelty(first, second, np.random.default_rng(seed))

    uneven = run(
        scratch / "uneven", scratch / "other", restless_noise(seed + 2), uneven_glitches(seed + 2)
    )
    pairs = Counter(uneven.families())
    rare = list(SHAPES)[np.argmin(UNEVEN_SIZES)]
    family, together = max(((f, n) for (s, f), n in pairs.items() if s == rare), key=lambda p: p[1])
    size = (uneven.release.events["family_id"] == family).sum()
    print(f"like real data: {len(uneven.shapes)} events, ARI above SNR 15 {uneven.ari(15):.3f}")
    print(f"the shape of 15: {together} of them in a family of {size}")


if __name__ == "__main__":
    main()
