"""Encode an event's views and saliency as bare PNG images, around which pages draw the axes."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap
from numpy.typing import NDArray
from PIL import Image, ImageColor

from dante.release.arrays import take
from dante.release.read import Release
from dante.report.chart import Axis, Chart, Mark, linear_axis, log_axis

VIEW_COLOURS = colormaps["viridis"]
SALIENCY_COLOURS = colormaps["magma"]
ABSENT = "#8a919e"
SIZE = 250
"""A figure's side is this many pixels long."""
BATCH = 256


@dataclass(frozen=True)
class Pictured:
    event: dict[str, Any]
    views: bytes
    """This PNG holds the views side by side, shortest first."""
    saliency: bytes
    """This PNG has one pixel for each patch of the window."""
    saliency_range: tuple[float, float]
    saliency_chart: Chart


def pictured(release: Release, rows: Sequence[int]) -> Iterator[Pictured]:
    """Yield the pictures of the events at `rows` of the events table, in that order."""
    views, saliency = release.array("views"), release.array("saliency")
    view_palette = _palette(VIEW_COLOURS, 256)
    saliency_palette = _palette(SALIENCY_COLOURS, 255) + bytes(ImageColor.getrgb(ABSENT))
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
    """Give the axes of each view, which all events share."""
    axes = (linear_axis("Time from peak (s)", -s / 2, s / 2) for s in view_seconds(release))
    return [Chart(time, frequency_axis(release), SIZE, SIZE) for time in axes]


def fitting_view(seconds: float, widths: Sequence[int]) -> int:
    """Give the index of the shortest view that holds `seconds`, or else of the longest view."""
    longest = max(widths)
    return widths.index(min((s for s in widths if s >= seconds), default=longest))


def data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def _saliency_chart(event: dict[str, Any], release: Release) -> Chart:
    """Give the axes of the window that holds the event's peak, with a box around the event."""
    window, peak = release.settings["scan"]["window"], event["time"]
    start = -(peak % window)
    time = linear_axis("Time from peak (s)", start, start + window)
    chart = Chart(time, frequency_axis(release), SIZE, SIZE)
    box = chart.rectangles(
        event["tstart"] - peak, event["tend"] - peak, event["fstart"], event["fend"]
    )
    chart.marks.append(Mark("box", box, "#5ff2ff"))
    return chart


def _palette(colours: Colormap, size: int) -> bytes:
    return colours(np.linspace(0, 1, size), bytes=True)[:, :3].tobytes()


def _png(levels: NDArray[Any], palette: bytes) -> bytes:
    """Encode palette indices of shape [frequency, time], lowest frequency first, as a PNG."""
    image = Image.fromarray(levels[::-1].astype(np.uint8))
    image.putpalette(palette)
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()
