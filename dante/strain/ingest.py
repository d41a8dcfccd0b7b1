"""From a shard's files to blocks that are ready to scan, with a reason for all other time."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from dante.profile import ScanSettings
from dante.strain.checks import Audit, audit_limits, cut_bad_windows
from dante.strain.files import Source
from dante.strain.plan import Plan, Shard
from dante.strain.spans import Skip, Span, explain, subtract
from dante.strain.stretches import Strain, read_strain
from dante.strain.windows import SHORTEST_STRETCH, Block, Window, plan_blocks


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
    source: Source, plan: Plan, scan: ScanSettings
) -> Iterator[tuple[Shard, ShardStrain]]:
    """The plan's shards with their strain, each read while the one before it is in use."""
    with ThreadPoolExecutor(1) as reader:
        reads = (reader.submit(ingest, source, shard, scan) for shard in plan.shards)
        coming = next(reads)
        for shard in plan.shards:
            strain = coming.result()
            coming = next(reads, coming)
            yield shard, strain
