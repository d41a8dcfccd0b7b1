"""The templates, with the filters that they use. Every value is escaped."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from dante.report.colours import detector_colour
from dante.report.pictures import MAGMA, data_url, fitting_view
from dante.report.reasons import REASONS
from dante.report.text import counted, duration, figure, file_stem, percent, utc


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
    environment.filters |= {each.__name__: each for each in (*filters, percent, utc)}
    environment.filters["grouped"] = "{:,}".format
    environment.globals |= {"reasons": REASONS, "saliency_colours": MAGMA}
    return environment
