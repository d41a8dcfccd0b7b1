"""How large GWOSC's 4 kHz files are. Neither the API nor the MD5 list says."""

from collections.abc import Iterable

from dante.profile import FULL_RATE
from dante.strain.files import StrainFile

RAW_BYTES_PER_SECOND = 8 * FULL_RATE
COMPRESSED_FRACTION = 0.96
"""Of noise in float64. The NaNs that fill a gap shrink to almost nothing."""


def estimated_size(seconds_with_data: float) -> int:
    """Bytes."""
    return round(seconds_with_data * RAW_BYTES_PER_SECOND * COMPRESSED_FRACTION)


def largest_size(file: StrainFile) -> int:
    """Bytes that the file cannot exceed: raw samples, and room for flags and header."""
    return round(1.25 * file.span.duration * RAW_BYTES_PER_SECOND) + 2**15


def files_to_fetch(files: Iterable[StrainFile]) -> list[StrainFile]:
    """Those with science time, each once, in the order of their first appearance."""
    return [file for file in dict.fromkeys(files) if file.science]


def download_size(files: Iterable[StrainFile]) -> int:
    """Bytes, estimated, that reading `files` will download into an empty cache."""
    return sum(file.size for file in files_to_fetch(files))
