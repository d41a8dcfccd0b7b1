"""Write the report's pages, giving each template the values that it shows."""

from typing import Any

import polars as pl

from dante.release.exports import export_paths, spans_by_detector
from dante.release.read import Release
from dante.release.schema import CREDIT
from dante.report import timeline
from dante.report.colours import family_colours
from dante.report.descriptor_map import descriptor_map
from dante.report.detectors import detectors
from dante.report.distributions import PARAMETERS, parameter_charts, spectrum_chart
from dante.report.findings import LINE_HEADINGS, count_lines, line_rows, merger_warning
from dante.report.pictures import frequency_axis, pictured, view_seconds
from dante.report.selection import ranking, select
from dante.report.templating import templates, view_figures
from dante.report.text import file_stem
from dante.report.time_axis import TimeAxis

REPORT = "report"
STATUS_ORDER = ("new", "known", "baseline", "noise")
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
LINES_SHOWN = 100


def write_report(release: Release) -> None:
    """Write `report/index.html`, and all that it leads to, into the release's folder."""
    site = _Site(release)
    site.write_sections()
    site.write_families()
    site.write_events()


class _Site:
    def __init__(self, release: Release) -> None:
        self.release, self.folder = release, release.path / REPORT
        self.selection, self.time = select(release), TimeAxis(release.windows)
        self.colours = family_colours(release.families)
        self.frequency = frequency_axis(release)
        rank = pl.col("status").cast(pl.Enum(STATUS_ORDER))
        self.families = release.families.sort(rank, -pl.col("size"), "family_id").to_dicts()
        rows = self.selection.rows
        self.shared = {
            "release": release,
            "reference": release.provenance["reference"],
            "selection": self.selection,
            "ranking": ranking(release),
            "events": dict(zip(rows, release.events[rows].to_dicts(), strict=True)),
            "families": {family["family_id"]: family for family in self.families},
            "changes": release.table("changes").to_dicts(),
            "colours": self.colours,
            "frequency": self.frequency,
            "view_seconds": view_seconds(release),
        }
        for part in ("events", "families"):
            (self.folder / part).mkdir(parents=True)

    def write_sections(self) -> None:
        release, time, events = self.release, self.time, self.release.events
        both = {
            "detectors": detectors(release),
            "time": time,
            "coverage": timeline.coverage_chart(time, release.windows),
            "spectrum_changes": release.table("spectrum_changes"),
            "mergers": events["known_gw"].drop_nulls().unique().sort().to_list(),
            "coincidence": dict(events["coincidence"].value_counts().iter_rows()),
            "unassigned": events["family_id"].null_count(),
        }
        sections: dict[str, dict[str, Any]] = {
            "style.css": {},
            "index.html": {"merger_warning": merger_warning(release)},
            "families.html": {},
            "events.html": {},
            "map.html": {"map": descriptor_map(release, self.colours, self.selection.rows)},
            "timeline.html": {
                "calendar": timeline.calendar_chart(time),
                "rate": timeline.rate_chart(time, events),
                "glitchgram": timeline.glitchgram(time, events, self.frequency, self.colours),
                "most_dots": timeline.MOST_DOTS,
            },
            "scores.html": {"sensitivity": release.table("sensitivity").to_dicts()},
            "quality.html": {
                "spectra": spectrum_chart(release, self.frequency),
                "line_headings": LINE_HEADINGS,
                "line_rows": line_rows(release.lines, LINES_SHOWN),
                "line_count": count_lines(release.lines, LINES_SHOWN),
            },
            "provenance.html": {"credit": CREDIT},
        }
        for name, own in sections.items():
            self._write(name, name, both | own)

    def write_families(self) -> None:
        release = self.release
        by_family = release.events.partition_by("family_id", as_dict=True)
        rates, spans = release.table("rates"), spans_by_detector(release.windows)
        for family in self.families:
            family_id = family["family_id"]
            members = by_family[(family_id,)]
            paths = {ifo: export_paths(family_id, ifo, *span) for ifo, span in spans.items()}
            own = {
                "family": family,
                "rates": rates.filter(family_id=family_id).to_dicts(),
                "rate": timeline.rate_chart(self.time, members),
                "histograms": parameter_charts(members, self.colours[family_id]),
                "quantiles": _quantiles(members),
                "by_detector": dict(members["ifo"].value_counts().sort("ifo").iter_rows()),
                "coincidence": dict(members["coincidence"].value_counts().iter_rows()),
                "exports": {i: p for i, p in paths.items() if (release.path / p.flag).exists()},
            }
            self._write(f"families/{file_stem(family_id)}.html", "family.html", own)

    def write_events(self) -> None:
        ranks = {row: rank for rank, row in enumerate(self.selection.strangest, start=1)}
        rows, views = self.selection.rows, view_figures(self.release)
        for row, picture in zip(rows, pictured(self.release, rows), strict=True):
            stem = f"events/{file_stem(picture.event['event_id'])}"
            (self.folder / f"{stem}.png").write_bytes(picture.views)
            own = {"picture": picture, "views": views, "rank": ranks.get(row)}
            self._write(f"{stem}.html", "event.html", own)

    def _write(self, name: str, template: str, own: dict[str, Any]) -> None:
        root = "../" * name.count("/")
        page = templates().get_template(template).render(self.shared | own, root=root)
        (self.folder / name).write_text(page, encoding="utf-8")


def _quantiles(members: pl.DataFrame) -> dict[str, tuple[float, ...]]:
    return {
        label: members.select(value.quantile(q, "linear").alias(str(q)) for q in QUANTILES).row(0)
        for label, value in PARAMETERS.items()
    }
