"""A reader refuses a release that says it is larger than these limits.

A release of a million events has 20,000 files and 30 GB.
"""

from pathlib import Path

from dante.errors import DanteError

LARGEST_RECORD = 2**27
"""The listing, the manifest, a JSON file or an index's array may have this many bytes."""
MOST_FILES = 500_000
LARGEST_RELEASE = 10**12
"""A whole release may have this many bytes."""
MOST_CELLS = 2 * 10**8
"""A table's rows times its columns may come to this."""
LARGEST_CHUNK = 2**26
"""An array's chunk may unpack to this many bytes."""
LARGEST_IN_MEMORY = 2**33
"""An array that is read whole may have this many bytes."""


def require_at_most(limit: int, amount: int, unit: str, culprit: object) -> None:
    if amount > limit:
        raise DanteError(f"{culprit}: has {amount:,} {unit}, and the limit is {limit:,}")


def read_record(path: Path) -> bytes:
    with path.open("rb") as stream:
        require_at_most(LARGEST_RECORD, size := stream.seek(0, 2), "bytes", path)
        stream.seek(0)
        return stream.read(size)
