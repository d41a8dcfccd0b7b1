"""An event's views and saliency as bare images. Pages draw the axes around them."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from dante.release.arrays import take
from dante.release.read import Release
from dante.report.chart import Axis, Chart, Mark, linear_axis, log_axis

VIRIDIS = (
    "#440154",
    "#472d7b",
    "#3b528b",
    "#2c728e",
    "#21918c",
    "#28ae80",
    "#5ec962",
    "#addc30",
    "#fde725",
)
MAGMA = ("#000004", "#3b0f70", "#8c2981", "#de4968", "#fe9f6d", "#fcfdbf")
ABSENT = "#8a919e"
SIZE = 250
"""Pixels along the side of a figure."""
BATCH = 256


@dataclass(frozen=True)
class Pictured:
    event: dict[str, Any]
    views: bytes
    """A PNG with the views side by side, shortest first."""
    saliency: bytes
    """A PNG with a pixel a patch."""
    saliency_range: tuple[float, float]
    saliency_chart: Chart


def pictured(release: Release, rows: Sequence[int]) -> Iterator[Pictured]:
    """The events at `rows` of the table, in that order."""
    views, saliency = release.array("views"), release.array("saliency")
    view_palette = _palette(VIRIDIS, 256)
    saliency_palette = _palette(MAGMA, 255) + bytes(ImageColor.getrgb(ABSENT))
    for first in range(0, len(rows), BATCH):
        batch = list(rows[first : first + BATCH])
        events = release.events[batch].iter_rows(named=True)
        for event, own, patches in zip(
            events, take(views, batch), take(saliency, batch), strict=True
        ):
            known = patches[np.isfinite(patches)]
            low, high = (float(known.min()), float(known.max())) if len(known) else (0.0, 0.0)
            shares = (patches.astype(np.float32) - low) / ((high - low) or 1)
            yield Pictured(
                event,
                _png(np.hstack(own), view_palette),
                _png(np.nan_to_num(254 * shares, nan=255).round(), saliency_palette),
                (low, high),
                _saliency_chart(event, release),
            )


def frequency_axis(release: Release) -> Axis:
    return log_axis("Frequency (Hz)", *release.settings["scan"]["band"])


def view_seconds(release: Release) -> list[int]:
    return list(release.settings["events"]["view_seconds"])


def view_charts(release: Release) -> list[Chart]:
    """The axes of each view, which all events share."""
    axes = (linear_axis("Time from peak (s)", -s / 2, s / 2) for s in view_seconds(release))
    return [Chart(time, frequency_axis(release), SIZE, SIZE) for time in axes]


def fitting_view(seconds: float, widths: Sequence[int]) -> int:
    """The position of the shortest view that holds an event of this duration, or the longest."""
    longest = max(widths)
    return widths.index(min((s for s in widths if s >= seconds), default=longest))


def data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _saliency_chart(event: dict[str, Any], release: Release) -> Chart:
    """The axes of the window that holds the peak, with a box around the event."""
    window, peak = release.settings["scan"]["window"], event["time"]
    start = -(peak % window)
    time = linear_axis("Time from peak (s)", start, start + window)
    chart = Chart(time, frequency_axis(release), SIZE, SIZE)
    box = chart.rectangles(
        event["tstart"] - peak, event["tend"] - peak, event["fstart"], event["fend"]
    )
    chart.marks.append(Mark("box", box, "#5ff2ff"))
    return chart


def _palette(anchors: Sequence[str], size: int) -> bytes:
    channels = np.array([ImageColor.getrgb(anchor) for anchor in anchors]).T
    places = np.linspace(0, len(anchors) - 1, size)
    colours = [np.interp(places, range(len(anchors)), channel) for channel in channels]
    return np.column_stack(colours).round().astype(np.uint8).tobytes()


def _png(levels: NDArray[Any], palette: bytes) -> bytes:
    """From [frequency, time], lowest frequency first."""
    image = Image.fromarray(levels[::-1].astype(np.uint8))
    image.putpalette(palette)
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()
