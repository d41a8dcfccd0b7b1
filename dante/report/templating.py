"""The templates, with the filters that they use. Every value is escaped."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from dante.release.read import Release
from dante.report.colours import detector_colour
from dante.report.findings import CLEAR_AND_FAINT, p_values
from dante.report.pictures import MAGMA, data_url, fitting_view, view_charts, view_seconds
from dante.report.text import REASONS, band, counted, duration, figure, file_stem, percent, utc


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
    filters = (counted, data_url, detector_colour, duration, figure, file_stem, fitting_view)
    environment.filters |= {
        each.__name__: each for each in (*filters, band, p_values, percent, utc)
    }
    environment.filters["grouped"] = "{:,}".format
    environment.globals |= {"reasons": REASONS, "saliency_colours": MAGMA}
    environment.globals["clear_and_faint"] = CLEAR_AND_FAINT
    return environment


def view_figures(release: Release) -> object:
    """The markup around an event's views, which the `event_figures` macro fills."""
    macros = vars(templates().get_template("figures.html").module)
    return macros["view_figures"](view_charts(release), view_seconds(release))
