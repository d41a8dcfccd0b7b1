"""Load the report's Jinja templates and their filters. Every value is escaped."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.colors import to_hex

from dante.release.read import Release
from dante.report import pictures, text
from dante.report.colours import detector_colour
from dante.report.findings import CLEAR_AND_FAINT, p_values


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("dante.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    words = (text.band, text.counted, text.duration, text.figure, text.percent, text.utc, p_values)
    others = (text.file_stem, pictures.data_url, pictures.fitting_view, detector_colour)
    environment.filters |= {each.__name__: each for each in (*words, *others)}
    environment.filters["grouped"] = "{:,}".format
    environment.globals |= {"reasons": text.REASONS, "clear_and_faint": CLEAR_AND_FAINT}
    stops = [to_hex(pictures.SALIENCY_COLOURS(stop / 5)) for stop in range(6)]
    environment.globals["saliency_colours"] = stops
    return environment


def view_figures(release: Release) -> object:
    """Draw the axes around an event's views, which the `event_figures` macro then fills."""
    macros = vars(templates().get_template("figures.html").module)
    return macros["view_figures"](pictures.view_charts(release), pictures.view_seconds(release))
