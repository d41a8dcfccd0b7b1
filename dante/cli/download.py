"""`dante download`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def download(
    url: Annotated[
        str,
        Argument(
            metavar="URL",
            help="HTTP(S), s3:// or a folder: a release, a dataset for its latest, "
            "or the folder of datasets.",
        ),
    ],
    folder: Annotated[
        Path, Argument(metavar="[DIR]", help="The release goes to DIR/<dataset>/<version>.")
    ] = Path(),
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="Which dataset, where URL has several.")
    ] = None,
    tables: Annotated[
        bool, Option("--tables", help="Leave out the large arrays and the report's pictures.")
    ] = False,
) -> None:
    """Fetch and verify a release, and print its folder."""
    from dante import progress
    from dante.release import download as release

    with progress.shown():
        path = release.download(url, folder, dataset=dataset, tables=tables)
    print(path)
