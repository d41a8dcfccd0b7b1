"""Numbers that took long to get, kept by key in a file that only grows."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


class Journal:
    """Each `add` is one line, so that a kill loses no more than the line being written."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.values: dict[str, float] = {}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        for line in path.read_bytes().splitlines():
            with suppress(ValueError):
                self.values |= json.loads(line)

    def add(self, values: Mapping[str, float]) -> None:
        with self.path.open("a") as stream:
            stream.write("\n" + json.dumps(values))
        self.values |= values
