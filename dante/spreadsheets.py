"""Read small tables as people and spreadsheets save them.

Polars finds neither the delimiter nor a header below a title, and its errors name no line to mend.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from pathlib import Path

from dante.errors import DanteError
from dante.strain.times import parse_time

DELIMITERS = ",;\t|"
CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f]")
GPS_TIMES = (6e8, 1e10)
LARGEST_SHEET = 2**29
"""This many bytes leave room for a million rows with all of Gravity Spy's columns."""
HEADER_WITHIN = 20
"""The header must lie within this many lines. A title or comments may stand above it."""


def read_sheet(
    path: Path, columns: Mapping[str, Sequence[str]], optional: Iterable[Sequence[str]] = ()
) -> Iterator[tuple[str, list[str]]]:
    """Yield the place (`file, line n`) of each row that is not blank, and its cells in `columns`.

    `columns` gives the headings that each column may have, the preferred first. The cells of
    the columns with the headings in `optional` follow, and are empty if the table has none.
    """
    try:
        if path.stat().st_size > LARGEST_SHEET or not path.is_file():
            raise DanteError(f"{path}: not a file of at most {LARGEST_SHEET:,} bytes")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DanteError(f"{path}: cannot be read ({error.strerror})") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise DanteError(f"{path}, line {line}: not UTF-8 text; save it as CSV UTF-8") from error

    lines = io.StringIO(unicodedata.normalize("NFC", text))
    header_line, delimiter, header, positions = _find_header(path, lines, columns)
    positions += [[*_places(header, headings), len(header)][0] for headings in optional]
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in rows:
            place = f"{path}, line {header_line + rows.line_num}"
            if not "".join(row).strip() or row[0].startswith("#") or row == header:
                continue
            if "".join(row[len(header) :]).strip():
                raise DanteError(
                    f"{place}: has {len(row)} cells, and the header {len(header)}; "
                    f"put quotes around a cell that holds {delimiter!r}"
                )
            cells = [" ".join(row[n].split()) if n < len(row) else "" for n in positions]
            if control := CONTROL_CHARACTER.search("".join(cells)):
                raise DanteError(f"{place}: holds the control character {control[0]!r}")
            yield place, cells
    except csv.Error as error:
        line = header_line + rows.line_num
        raise DanteError(f"{path}, line {line}: not CSV ({error})") from error


def cell_number(text: str, place: str) -> float:
    """Read a number that has a decimal point or comma."""
    try:
        return float(text.replace(",", "."))
    except ValueError as error:
        raise DanteError(f"{place}: {text!r} is not a number") from error


def cell_time(text: str, place: str) -> float:
    """Read a GPS or UTC time as GPS seconds, and refuse one that is rounded or ambiguous."""
    # No GPS time is small enough for one comma to separate thousands.
    if re.fullmatch(r"\+?\d+([.,]\d*)?([eE]\+?\d{1,2})?", text):
        number = Decimal(text.replace(",", "."))
        if int(number.as_tuple().exponent) > 0:
            raise DanteError(f"{place}: the time {text} was rounded; save it with all its digits")
        if GPS_TIMES[0] < number < GPS_TIMES[1]:
            return float(number)
    # A date in another order is ambiguous, and one without seconds places no glitch.
    if re.match(r"\d{4}-\d\d-\d\d.\d\d:\d\d:\d\d", text):
        with suppress(DanteError):
            return parse_time(text)
    raise DanteError(
        f"{place}: {text!r} is not a GPS time in seconds, such as 1252747032.963, "
        "nor a UTC time, such as 2019-09-17 09:16:54.963"
    )


def _find_header(
    path: Path, lines: Iterator[str], columns: Mapping[str, Sequence[str]]
) -> tuple[int, str, list[str], list[int]]:
    """Find the header's line number, delimiter and cells, and the position of each of `columns`."""
    best_line, missing = 1, list(columns)
    for number, line in enumerate(islice(lines, HEADER_WITHIN), start=1):
        for delimiter in DELIMITERS:
            line = line[: csv.field_size_limit()]
            header = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            found = {name: _places(header, headings) for name, headings in columns.items()}
            if all(found.values()):
                return number, delimiter, header, [places[0] for places in found.values()]
            if len(lacking := [name for name in found if not found[name]]) < len(missing):
                best_line, missing = number, lacking
    wanted = ", and no column ".join(" or ".join(columns[name]) for name in missing)
    raise DanteError(f"{path}, line {best_line}: the header has no column {wanted}")


def _places(header: list[str], headings: Sequence[str]) -> list[int]:
    keys = list(map(_key, header))
    return [keys.index(key) for key in map(_key, headings) if key in keys]


def _key(heading: str) -> str:
    return "".join(filter(str.isalnum, heading)).casefold()
