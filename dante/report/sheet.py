"""Write one self-contained page that pictures any events of a release."""

from collections.abc import Sequence
from pathlib import Path

from dante.errors import DanteError, writing
from dante.release.read import Release
from dante.report.pictures import pictured, view_seconds
from dante.report.templating import templates, view_figures


def write_sheet(release: Release, event_ids: Sequence[str], title: str, path: Path) -> None:
    if path.resolve().is_relative_to(release.path.resolve()):
        raise DanteError(f"{path}: is inside the release, which never changes")
    pictures = pictured(release, [release.row(event_id) for event_id in event_ids])
    values = {"views": view_figures(release), "view_seconds": view_seconds(release)}
    template = templates().get_template("sheet.html")
    page = template.render(values, title=title, release=release, pictures=pictures)
    path.parent.mkdir(parents=True, exist_ok=True)
    with writing(path):
        path.write_text(page, encoding="utf-8")
