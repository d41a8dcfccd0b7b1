"""Lay out charts as plain geometry, which the `chart` macro turns into SVG.

Matplotlib's SVG takes no classes from the report's style sheet, and each of the hundreds of event
pages needs its own axes: matplotlib took 47 ms and 10 kB for one set, and this 0.1 ms and 1.6 kB.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dante.report.colours import INK


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()
    log: bool = False

    def share(self, values: ArrayLike) -> NDArray[np.float64]:
        """Scale values from 0 at `low` to 1 at `high`, and clip those that lie outside."""
        scale = np.log if self.log else np.asarray
        inside = np.clip(np.asarray(values, np.float64), self.low, self.high)
        return np.asarray((scale(inside) - scale(self.low)) / (scale(self.high) - scale(self.low)))


def linear_axis(label: str, low: float, high: float) -> Axis:
    high = high if high > low else low + 1
    decade = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(m * decade for m in (1, 2, 5, 10) if (high - low) / (m * decade) <= 5)
    values = [n * step for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return Axis(label, low, high, [(value, _tick(value)) for value in values])


def log_axis(label: str, low: float, high: float) -> Axis:
    decades = math.log10(high / low)
    steps = (1, 2, 3, 5, 7) if decades < 1 else (1, 2, 5) if decades < 2.5 else (1,)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = [step * 10.0**power for power in powers for step in steps]
    return Axis(label, low, high, [(v, _tick(v)) for v in values if low <= v <= high], log=True)


def _tick(value: float) -> str:
    for suffix, size in (("M", 1e6), ("k", 1e3)):
        if value >= 10 * size or value == 1e6:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


class Mark(NamedTuple):
    kind: Literal["area", "band", "line", "dots", "rule", "cut", "box"]
    """The kind is the mark's class in the style sheet."""
    path: str
    colour: str
    title: str = ""
    link: str = ""


class Note(NamedTuple):
    x: float
    y: float
    text: str
    colour: str
    anchor: Literal["start", "middle", "end"] = "middle"
    link: str = ""


@dataclass
class Chart:
    """A chart takes data values, and holds marks and notes in pixels from its top left corner."""

    x: Axis
    y: Axis
    width: int = 480
    height: int = 220
    marks: list[Mark] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    legend: dict[str, str] = field(default_factory=dict)
    """The legend maps each name to its colour."""

    def across(self, values: ArrayLike) -> NDArray[np.float64]:
        return (self.width * self.x.share(values)).round(1)

    def down(self, values: ArrayLike) -> NDArray[np.float64]:
        return (self.height * (1 - self.y.share(values))).round(1)

    def points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        pixels = zip(self.across(x).tolist(), self.down(y).tolist(), strict=True)
        return [f"{across:g} {down:g}" for across, down in pixels]

    def line(self, x: ArrayLike, y: ArrayLike, colour: str) -> None:
        self.marks.append(Mark("line", "M" + " ".join(self.points(x, y)), colour))

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str) -> None:
        outline = self.points(x, high) + self.points(x, low)[::-1]
        self.marks.append(Mark("band", f"M{' '.join(outline)}Z", colour))

    def dots(self, x: ArrayLike, y: ArrayLike, colour: str, title: str, link: str = "") -> None:
        path = "".join(f"M{point}h0" for point in self.points(x, y))
        self.marks.append(Mark("dots", path, colour, title, link))

    def rectangles(
        self, left: ArrayLike, right: ArrayLike, bottom: ArrayLike, top: ArrayLike
    ) -> str:
        """Give the SVG path of the rectangles, leaving out those without height."""
        sides = self.across(left), self.across(right), self.down(bottom), self.down(top)
        rows = np.column_stack(np.broadcast_arrays(*sides)).tolist()
        return "".join(f"M{a:g} {c:g}V{d:g}H{b:g}V{c:g}Z" for a, b, c, d in rows if c != d)

    def bars(self, left: ArrayLike, right: ArrayLike, heights: ArrayLike, colour: str) -> None:
        """Draw pale bars with a solid top edge, so that a height of zero shows too."""
        self.marks.append(Mark("band", self.rectangles(left, right, self.y.low, heights), colour))
        tops = zip(self.points(left, heights), self.across(right).tolist(), strict=True)
        self.marks.append(Mark("line", "".join(f"M{a}H{b:g}" for a, b in tops), colour))

    def rule(self, x: float, text: str) -> None:
        across = float(self.across(x))
        self.marks.append(Mark("rule", f"M{across:g} 0V{self.height}", INK))
        leftward = across > 0.7 * self.width
        anchor: Literal["start", "end"] = "end" if leftward else "start"
        self.notes.append(Note(across + (-6 if leftward else 6), 14, text, INK, anchor))
