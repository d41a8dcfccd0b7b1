"""Write Markdown with punctuation escaped, so that names of files and datasets stay plain text."""

import re
from collections.abc import Iterable, Sequence


def text(value: object) -> str:
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(value).split()))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [headings, ["---"] * len(headings), *([text(cell) for cell in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
