"""Hash files and settings."""

import hashlib
import json
from dataclasses import asdict
from functools import cache
from pathlib import Path


def file_hash(path: Path, algorithm: str = "sha256") -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, lambda: digest).hexdigest()


def checksum(path: Path, algorithm: str = "sha256") -> str:
    """Give `<algorithm>:<hex digest>`. The file is read again only after it has changed."""
    status = path.stat()
    return _checksum_of_version(path, algorithm, status.st_size, status.st_ctime_ns)


@cache
def _checksum_of_version(path: Path, algorithm: str, size: int, changed: int) -> str:
    return f"{algorithm}:{file_hash(path, algorithm)}"


def value_hash(*values: object) -> str:
    """Hash JSON values and dataclasses, with the same result in every process."""
    text = json.dumps(values, sort_keys=True, default=asdict)
    return hashlib.sha256(text.encode()).hexdigest()
