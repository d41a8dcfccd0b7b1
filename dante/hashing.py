"""SHA-256 of files and of settings."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path


def file_hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def value_hash(*values: object) -> str:
    """A hash of JSON values and dataclasses that is the same in every process."""
    text = json.dumps(values, sort_keys=True, default=asdict)
    return hashlib.sha256(text.encode()).hexdigest()
