"""The searches of the mock data challenge, and their scores, none of which is measured twice."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import NamedTuple

from dante.detect.encoder import Encoder
from dante.hashing import value_hash
from dante.profile import DEFAULT, FULL_RATE, SCAN_VERSION, Profile
from dante.signal.blocks import whiten_blocks
from dante.signal.frames import tile
from dante.signal.images import loudest_tiles
from dante.simulate.glitches import Glitch
from dante.simulate.injections import CELL, blocks_showing
from dante.strain.plan import Shard
from dante.strain.spans import Span
from dante.strain.windows import plan_blocks
from dante.studies.scenes import QUIET_LIMIT, box_excess
from dante.studies.testbed import Testbed

Search = Profile | None
"""A search is a profile, or None for the search by the loudest tile."""
LOUDEST_TILE = "loudest tile"


class Journal:
    """Keeps scores in a file, one line for each `add`, so that a kill loses at most that line."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.values: dict[str, float] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):
                self.values |= json.loads(line)

    def add(self, values: Mapping[str, float]) -> None:
        with self.path.open("a") as stream:
            stream.write("\n" + json.dumps(values))
        self.values |= values


class Probe(NamedTuple):
    """A probe asks a search for the highest score of the windows that overlap `span`."""

    span: Span
    glitch: Glitch | None = None


class Bench:
    """Runs searches on a testbed, and keeps each result in the testbed's store."""

    def __init__(self, testbed: Testbed, encoder: Encoder) -> None:
        self.testbed, self.encoder = testbed, encoder
        self.journal = Journal(testbed.store.work / "mdc.jsonl")
        self._stretches = lru_cache(maxsize=1)(testbed.stretches)
        self.scanner = cache(partial(testbed.scanner, encoder=encoder))

    def scores(self, search: Search, shard: Shard, probes: Sequence[Probe]) -> list[float]:
        """Answer the probes, whose glitches are injected together.

        A run of the default profile also records the answers of the loudest tile.
        """
        known = self.journal.values
        if missing := [p for p in probes if self._key(search, shard, p) not in known]:
            self.journal.add(
                {
                    key: max(score for span, score in scores if span.overlaps(probe.span))
                    for answering, scores in self._run(search, shard, missing).items()
                    for probe in missing
                    if (key := self._key(answering, shard, probe)) not in known
                }
            )
        return [known[self._key(search, shard, probe)] for probe in probes]

    def quiet_cells(self, shard: Shard) -> list[Span]:
        """List the whole cells that were analysed, and in which `box_excess` finds nothing."""
        scan = DEFAULT.scan
        margin = round((scan.padding - 0.5) * FULL_RATE)  # a glitch just outside is felt too
        prefix = value_hash(SCAN_VERSION, "box excess", scan, self.testbed.key(shard))[:24]
        keys = {cell: f"{prefix}-{cell.start:.0f}" for cell in shard.span.cells(CELL)}
        if not self.journal.values.keys() >= set(keys.values()):
            excess = dict.fromkeys(keys.values(), math.inf)
            for block in plan_blocks(self._stretches(shard, scan), shard.span, scan):
                if keys.keys() & set(block.windows):
                    white = (
                        tile(whiten_blocks([block], scan, self.encoder.device)).white.cpu().numpy()
                    )
                    rows = zip(block.windows, white[:, margin:-margin], strict=True)
                    excess |= {keys[w]: box_excess(frame) for w, frame in rows if w in keys}
            self.journal.add(excess)
        return [cell for cell, key in keys.items() if self.journal.values[key] < QUIET_LIMIT]

    def _run(
        self, search: Search, shard: Shard, probes: Sequence[Probe]
    ) -> dict[Search, list[tuple[Span, float]]]:
        scan = (search or DEFAULT).scan
        glitches = [probe.glitch for probe in probes if probe.glitch]
        noise = None if self.testbed.source else self.testbed.noise(shard.ifo)
        spans, stretches = [probe.span for probe in probes], self._stretches(shard, scan)
        scores: dict[Search, list[tuple[Span, float]]] = {search: []}
        for block in blocks_showing(spans, stretches, glitches, scan, noise):
            if search:
                scored = self.scanner(search, shard.ifo).score(block)
                frames, windows = scored.rendered.frames, scored.windows
                scores[search] += [(w.span, w.score) for w in windows if w.score is not None]
            else:
                frames = tile(whiten_blocks([block], scan, self.encoder.device))
            if scan == DEFAULT.scan:
                tiles = zip(block.windows, loudest_tiles(frames).amax((1, 2)).tolist(), strict=True)
                scores.setdefault(None, []).extend(tiles)
        return scores

    def _key(self, search: Search, shard: Shard, probe: Probe) -> str:
        method = self.scanner(search, shard.ifo).scorer.calibration.hash if search else DEFAULT.scan
        injected = probe.glitch and (probe.glitch.shape, probe.glitch.snr)
        return value_hash(SCAN_VERSION, method, self.testbed.key(shard), probe.span, injected)[:24]
