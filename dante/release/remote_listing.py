"""Reading an `index.json` that someone else may have written."""

import json
import re

from dante.errors import DanteError


def parse_listing(data: bytes, origin: str) -> dict[str, list[str]]:
    """Versions by dataset, the latest last. A name that leads out of the folder is refused."""
    try:
        datasets = {
            name: [*(v for v in entry["versions"] if v != entry["latest"]), entry["latest"]]
            for name, entry in json.loads(data)["datasets"].items()
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise DanteError(f"{origin}: not a list of releases ({error!r})") from error
    for dataset, versions in datasets.items():
        for version in versions:
            require_release_name(dataset, version, origin)
    return datasets


def require_release_name(dataset: object, version: object, origin: str) -> None:
    """Both become the names of folders."""
    if not (
        isinstance(dataset, str)
        and dataset.isprintable()
        and dataset.strip(".")
        and not re.search(r"[/\\]", dataset)
        and isinstance(version, str)
        and re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9})+", version)
    ):
        raise DanteError(f"{origin}: {dataset!r} and {version!r} do not name a release inside it")
