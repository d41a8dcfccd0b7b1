"""Give each detector and family one colour, which it keeps on every page."""

from itertools import cycle

import polars as pl

INK = "#1c2433"
UNASSIGNED = "#b4bbc8"
NOISE = "#7b8494"
SKIPPED = "#f0a500"
DETECTORS = {"H1": "#e03131", "L1": "#1c8ae6", "V1": "#9b59b6", "K1": "#0ca678"}
FAMILIES = (
    *("#4269d0", "#e8a10c", "#f2593f", "#2fb5a0", "#a463f2", "#3c9a41", "#f067a6"),
    *("#8c5a3c", "#56b4e9", "#a3a31b", "#b0173f", "#1b3a75", "#d9770b", "#0b6e75"),
)


def detector_colour(ifo: str) -> str:
    return DETECTORS.get(ifo, INK)


def family_colours(families: pl.DataFrame) -> dict[str | None, str]:
    """Give the colour of each family id. The key None stands for the events in no family."""
    palette = cycle(FAMILIES)
    rows = families.select("family_id", "status").iter_rows()
    colours = {family: NOISE if status == "noise" else next(palette) for family, status in rows}
    return {None: UNASSIGNED, **colours}
