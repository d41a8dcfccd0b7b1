"""Turn a shard's files into blocks that are ready to scan, with a reason for all other time."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice

import joblib

from dante.profile import ScanSettings
from dante.strain.files import Source
from dante.strain.plan import Plan, Shard
from dante.strain.quality import Audit, audit_limits, cut_bad_windows
from dante.strain.spans import Skip, Span, explain, subtract
from dante.strain.stretches import Strain, read_strain
from dante.strain.windows import SHORTEST_STRETCH, Block, Window, plan_blocks

MOST_READERS = 16


@dataclass(frozen=True)
class ShardStrain:
    blocks: list[Block]
    skipped: list[Window]


def ingest(
    source: Source, shard: Shard, scan: ScanSettings, audit: Audit = audit_limits
) -> ShardStrain:
    strain = read_strain(source, shard.files, shard.span.padded(scan.reach))
    return divide(cut_bad_windows(strain, scan.window, audit), shard.span, scan)


def divide(strain: Strain, span: Span, scan: ScanSettings) -> ShardStrain:
    """Put each instant of `span` into exactly one window, of a block or skipped."""
    blocks = plan_blocks(strain.stretches, span, scan)
    unusable = [
        Skip(stretch.span, "short_stretch" if stretch.span.duration < SHORTEST_STRETCH else "edge")
        for stretch in strain.stretches
    ]
    gaps = subtract(span, (window for block in blocks for window in block.windows))
    skips = explain(gaps, [*unusable, *strain.skips])
    return ShardStrain(blocks, [Window(*skip) for skip in skips])


def read_ahead(
    source: Source, plan: Plan, scan: ScanSettings, readers: int | None = None
) -> Iterator[tuple[Shard, ShardStrain]]:
    """Yield the plan's shards with their strain, while `readers` threads read the next ones.

    Each thread holds a shard in memory. By default they take all cores but two, which a GPU needs.
    """
    readers = readers or min(max(joblib.cpu_count() - 2, 1), MOST_READERS)
    threads = ThreadPoolExecutor(readers, "reader")
    try:
        reads = (threads.submit(ingest, source, shard, scan) for shard in plan.shards)
        coming = deque(islice(reads, readers))
        for shard in plan.shards:
            strain = coming.popleft().result()
            coming.extend(islice(reads, 1))
            yield shard, strain
    finally:
        threads.shutdown(cancel_futures=True)
