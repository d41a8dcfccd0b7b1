"""Choose the times of Gravity Spy's table that make the labelled index."""

from bisect import bisect_right
from collections import defaultdict
from itertools import starmap
from pathlib import Path

from dante.annotate.labels import read_labels
from dante.hashing import value_hash
from dante.paper.labelled import Example
from dante.profile import Profile
from dante.strain.plan import Plan
from dante.strain.spans import Span, merge


def choose_examples(path: Path, plan: Plan, profile: Profile) -> list[Example]:
    """Draw each class's sure labels in the plan's science time, at most one in a window."""
    science = {
        ifo: merge(span for shard in plan.shards_of(ifo) for span in shard.science)
        for ifo in plan.detectors
    }
    by_class: defaultdict[str, dict[str, Example]] = defaultdict(dict)
    for example in starmap(Example, read_labels(path, only_sure=True).iter_rows()):
        if _inside(example.time, science.get(example.ifo, [])):
            window = example.ifo, example.time // profile.scan.window
            lot = value_hash(profile.calibration.seed, window)
            by_class[example.label].setdefault(lot, example)
    most = profile.calibration.class_windows
    return sorted(lots[lot] for lots in by_class.values() for lot in sorted(lots)[:most])


def _inside(time: float, spans: list[Span]) -> bool:
    later = bisect_right(spans, time, key=lambda span: span.start)
    return later > 0 and time < spans[later - 1].end
