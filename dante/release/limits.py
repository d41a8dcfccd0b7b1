"""How large a release may say that it is. One of a million events has 20,000 files and 30 GB."""

from pathlib import Path

from dante.errors import DanteError

LARGEST_RECORD = 2**27
"""Bytes of the listing, the manifest, a JSON file or an index's array."""
MOST_FILES = 500_000
LARGEST_RELEASE = 10**12
"""Bytes."""
MOST_CELLS = 2 * 10**8
"""Rows times columns of a table."""
LARGEST_CHUNK = 2**26
"""Bytes of an array's chunk, unpacked."""
LARGEST_IN_MEMORY = 2**33
"""Bytes of an array that is read whole."""


def require_at_most(limit: int, amount: int, unit: str, culprit: object) -> None:
    if amount > limit:
        raise DanteError(f"{culprit}: has {amount:,} {unit}, and the limit is {limit:,}")


def read_record(path: Path) -> bytes:
    with path.open("rb") as stream:
        require_at_most(LARGEST_RECORD, size := stream.seek(0, 2), "bytes", path)
        stream.seek(0)
        return stream.read(size)
