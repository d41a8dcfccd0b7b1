"""Strain in frame files, which gwpy reads whole."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dante.strain import flags
from dante.strain.series import Series, Unusable, require_floats, strain_channel

LARGEST_FILE = 2**32
"""Bytes; GWOSC's largest has an eighth of this."""
HEADER_BYTES = 40
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


@contextmanager
def open_gwf(path: Path) -> Iterator[Series]:
    from gwpy.io.gwf import get_channel_names
    from gwpy.timeseries import TimeSeries

    if (size := path.stat().st_size) > LARGEST_FILE:
        raise Unusable(f"has {size:,} bytes, and the limit for GWF is {LARGEST_FILE:,}")
    _require_sound(path.read_bytes())
    try:
        names = get_channel_names(str(path))
        channel = strain_channel(names)
        strain = TimeSeries.read(path, channel, format="gwf")
    except ImportError as error:
        raise Unusable("reading GWF needs DANTE's `gwf` extra: install dante-gw[gwf]") from error
    require_floats(strain.shape, strain.dtype)

    # A frame does not name its bits, and before O1 the injection bits meant something else.
    masks = {"DQMASK": flags.QUALITY_FLAGS}
    if strain.t0.value > flags.ADVANCED_ERA:
        masks["INJMASK"] = flags.INJECTION_FLAGS
    vetoes = []
    for ending, bits in masks.items():
        if channel.endswith("STRAIN") and (name := channel.replace("STRAIN", ending)) in names:
            mask = TimeSeries.read(path, name, format="gwf")
            vetoes += flags.vetoes(mask.value, bits, float(mask.t0.value))

    def read_into(first: int, out: NDArray[np.float64]) -> None:
        out[:] = strain.value[first : first + len(out)]

    start, step = float(strain.t0.value), float(strain.dt.value)
    yield Series(channel, start, step, len(strain), read_into, tuple(vetoes))


def _require_sound(content: bytes) -> None:
    """The frame library crashes on a truncated file, so the file's own checksum is tested first."""
    if len(content) <= HEADER_BYTES or not content.startswith(b"IGWD"):
        raise ValueError("no frame header")
    version, little_endian, has_checksum = content[5], content[12] == 0x34, content[39] == 1
    stated = int.from_bytes(content[-4:], "little" if little_endian else "big")
    if version >= 8 and has_checksum and _posix_checksum(content[:-4]) != stated:
        raise ValueError("truncated or changed: its checksum does not match")


def _posix_checksum(content: bytes) -> int:
    """As `cksum` gives it: zlib's CRC with the bits in reverse order, over content and length."""
    length = len(content).to_bytes(8, "little").rstrip(b"\0")
    crc = 0xFFFFFFFF
    for part in content, length:
        crc = zlib.crc32(part.translate(REVERSED_BITS), crc)
    return int(f"{crc:032b}"[::-1], 2)
