"""Which of Gravity Spy's labelled times make the labelled index."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from dante.detect.labelled import Example
from dante.errors import DanteError
from dante.families.labels import LABEL_COLUMNS
from dante.families.sheets import read_sheet
from dante.hashing import value_hash
from dante.profile import Profile
from dante.strain.plan import Plan
from dante.strain.spans import Span, merge

LEAST = {("ml_confidence", "confidence"): 0.95, ("snr",): 7.5}
"""By the headings of a column that a table may have."""


def choose_examples(path: Path, plan: Plan, profile: Profile) -> list[Example]:
    """For each class, a seeded choice of sure labels in the plan's science time, one a window."""
    science = {
        ifo: merge(span for shard in plan.shards_of(ifo) for span in shard.science)
        for ifo in plan.detectors
    }
    by_class: defaultdict[str, dict[str, Example]] = defaultdict(dict)
    for example in sorted(_sure_labels(path)):
        if _inside(example.time, science.get(example.ifo, [])):
            window = example.ifo, example.time // profile.scan.window
            lot = value_hash(profile.calibration.seed, window)
            by_class[example.label].setdefault(lot, example)
    most = profile.calibration.class_windows
    return sorted(lots[lot] for lots in by_class.values() for lot in sorted(lots)[:most])


def _sure_labels(path: Path) -> Iterator[Example]:
    # Where the table lacks one of these columns, the detector's cell is read in its place.
    optional = {headings[0]: (*headings, *LABEL_COLUMNS["ifo"]) for headings in LEAST}
    for place, (ifo, time, label, *cells) in read_sheet(path, LABEL_COLUMNS | optional):
        if label and all(
            cell in ("", ifo) or _number(cell, place) >= least
            for cell, least in zip(cells, LEAST.values(), strict=True)
        ):
            yield Example(ifo.upper(), _number(time, place), label)


def _number(text: str, place: str) -> float:
    try:
        return float(text.replace(",", "."))
    except ValueError as error:
        raise DanteError(f"{place}: {text!r} is not a number") from error


def _inside(time: float, spans: list[Span]) -> bool:
    later = bisect_right(spans, time, key=lambda span: span.start)
    return later > 0 and time < spans[later - 1].end
