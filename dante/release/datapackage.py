"""The Frictionless descriptor of a release."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dante.release.schema import FORMAT_VERSION, TABLES

DESCRIPTOR = "datapackage.json"
GWOSC = {"title": "Gravitational Wave Open Science Center", "path": "https://gwosc.org"}
CREDIT = (
    "Strain from the Gravitational Wave Open Science Center is the work of the LIGO, Virgo and "
    "KAGRA collaborations. If this catalogue was made from it, acknowledge it as "
    "https://gwosc.org/acknowledgement/ asks."
)


def datapackage(
    folder: Path, hashes: Mapping[str, str], dataset: str, version: str, created: str
) -> dict[str, Any]:
    """Describe the files in `folder`, given their SHA-256 by name."""
    return {
        "name": f"dante-{_slug(dataset)}",
        "title": f"DANTE catalogue of noise transients: {dataset}",
        "description": CREDIT,
        "version": version,
        "created": created,
        "format_version": FORMAT_VERSION,
        "licenses": [{"name": "CC-BY-4.0", "path": "https://creativecommons.org/licenses/by/4.0/"}],
        "sources": [GWOSC],
        "resources": [_resource(folder, name, digest) for name, digest in hashes.items()],
    }


def _resource(folder: Path, name: str, digest: str) -> dict[str, Any]:
    path = folder / name
    resource: dict[str, Any] = {
        "name": _slug(name),
        "path": name,
        "type": "file",
        "bytes": path.stat().st_size,
        "hash": f"sha256:{digest}",
    }
    if name == path.name and path.stem in TABLES and path.suffix in (".csv", ".parquet"):
        fields = [{k: v for k, v in c._asdict().items() if v} for c in TABLES[path.stem]]
        if path.suffix == ".csv":
            dialect = {"csv": {"delimiter": ","}, "headerRows": [1]}
            resource |= {"type": "table", "encoding": "utf-8", "dialect": dialect}
            resource["schema"] = {"fields": fields}
        else:
            # As a table, Frictionless would need a Parquet plug-in, and would not check the hash.
            resource["columns"] = fields
    return resource


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9._-]", "-", text.lower())
