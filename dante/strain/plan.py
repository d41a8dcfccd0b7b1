"""The plan of a run: which shards there are, and which files each of them reads."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dante.errors import DanteError
from dante.profile import FULL_RATE, ScanSettings
from dante.strain.files import Selection, Source, StrainFile
from dante.strain.spans import ALL_TIME, Skip, Span, explain, hull, merge, subtract

SHARD_SECONDS = 4096
"""Shards lie on a GPS grid of this many seconds, as GWOSC's files do."""


@dataclass(frozen=True)
class Shard:
    """A shard is one detector's time in one cell of the GPS grid: the unit of work and of retry."""

    ifo: str
    span: Span
    files: tuple[StrainFile, ...]
    """These are all the files that the span or its context touches."""

    @property
    def label(self) -> str:
        return f"{self.ifo}-{self.span.start:.0f}-{self.span.duration:.0f}"

    @property
    def alone(self) -> "Shard":
        """Drop the neighbours' files, which are not worth fetching for a sample of a run."""
        return replace(self, files=tuple(f for f in self.files if f.span.overlaps(self.span)))

    @property
    def science(self) -> list[Span]:
        return merge(span & self.span for file in self.files for span in file.science)

    @property
    def science_seconds(self) -> float:
        return sum(span.duration for span in self.science)


@dataclass(frozen=True)
class Plan:
    dataset: str
    restricted: bool
    """A plan is restricted if the user asked for only some of the source's time or detectors."""
    files: tuple[StrainFile, ...]
    shards: tuple[Shard, ...]
    skips: dict[str, list[Skip]]
    """This lists, for each detector, the requested time that lies in no shard."""

    @property
    def span(self) -> Span:
        return hull([shard.span for shard in self.shards])

    def shards_of(self, ifo: str) -> list[Shard]:
        return [shard for shard in self.shards if shard.ifo == ifo]

    def top_rate(self, ifo: str) -> int:
        """Give the sample rate (Hz) at which the detector's fastest strain is analysed."""
        rates = (file.rate for file in self.files if file.ifo == ifo and file.science)
        return min(max(rates), FULL_RATE)

    @property
    def detectors(self) -> list[str]:
        """List the detectors that have science time."""
        return sorted({shard.ifo for shard in self.shards})


def make_plan(
    source: Source, selection: Selection, scan: ScanSettings, shard_seconds: int = SHARD_SECONDS
) -> Plan:
    if not selection.span.duration:
        raise DanteError(
            f"the end, GPS {selection.span.end:.0f}, is not after the start, "
            f"GPS {selection.span.start:.0f}"
        )
    # Strain just outside the requested time is context, so that its ends lose nothing.
    reach = Selection(selection.detectors, selection.span.padded(scan.reach), selection.excluded)
    files = sorted(source.files(reach), key=lambda file: (file.ifo, file.span, file.name))
    shards: list[Shard] = []
    skips = {}
    for ifo in sorted({*selection.detectors, *(file.ifo for file in files)}):
        own = [file for file in files if file.ifo == ifo]
        if not any(file.span.overlaps(selection.span) for file in own):
            if ifo in selection.detectors:
                raise DanteError(f"{source.name}: no {ifo} strain in the requested time")
            continue
        requested = _requested_span(own, selection.span)
        planned = _shards(own, requested, scan.reach, shard_seconds)
        causes = (veto for file in own for veto in file.vetoes)
        skips[ifo] = explain(subtract(requested, (shard.span for shard in planned)), causes)
        shards += planned
    if not shards:
        raise DanteError(f"{source.name}: no strain in the requested time passes its quality flags")
    dataset = dataset_name(source.name, selection)
    return Plan(dataset, dataset != source.name, tuple(files), tuple(shards), skips)


def spread(shards: Sequence[Shard]) -> list[Shard]:
    """Order the shards so that the first few, however many are taken, lie evenly over all."""
    golden_ratio = (1 + 5**0.5) / 2
    return [shards[n] for n in sorted(range(len(shards)), key=lambda n: n * golden_ratio % 1)]


def dataset_name(source_name: str, selection: Selection) -> str:
    """Name the dataset. A restricted run has its own, such as `O4a-L1-from1368195072`."""
    parts = [source_name, *sorted(set(selection.detectors))]
    for word, edge, open_edge in zip(("from", "to"), selection.span, ALL_TIME, strict=True):
        if edge != open_edge:
            parts.append(f"{word}{edge:.14g}")
    return "-".join(parts)


def _requested_span(files: Sequence[StrainFile], span: Span) -> Span:
    """Close each open end of `span` where the files end."""
    return Span(
        min(file.span.start for file in files) if span.start == ALL_TIME.start else span.start,
        max(file.span.end for file in files) if span.end == ALL_TIME.end else span.end,
    )


def _shards(files: Sequence[StrainFile], requested: Span, reach: float, length: int) -> list[Shard]:
    nearby: defaultdict[Span, list[StrainFile]] = defaultdict(list)
    for file in files:
        for cell in file.span.padded(reach).cells(length):
            nearby[cell].append(file)
    shards = []
    for cell, near in sorted(nearby.items()):
        # Ending a shard with its own files keeps its key the same when distant files arrive.
        covered = merge(file.span & cell & requested for file in near)
        if covered:
            span = hull(covered)
            touched = tuple(file for file in near if file.span.overlaps(span.padded(reach)))
            shards.append(Shard(near[0].ifo, span, touched))
    return [shard for shard in shards if shard.science]
