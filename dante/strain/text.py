"""GWOSC's text files, plain or gzipped: three lines of header, then a sample on each line."""

import gzip
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dante.strain.series import NoStrain, Series, Unusable

HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*#.*\n)*")
RATE = re.compile(r"(\d+) samples per second", re.IGNORECASE)
TIMES = re.compile(r"starting GPS (\d+\.?\d*) duration (\d+\.?\d*)", re.IGNORECASE)
DETECTOR = re.compile(r"\bfor ([A-Z]\d)\b", re.IGNORECASE)
LONGEST_HEADER = 4096
LONGEST_LINE = 64
"""Bytes, on average; GWOSC's lines have 24."""
BLOCK_BYTES = 2**22


@contextmanager
def open_text(path: Path) -> Iterator[Series]:
    """Only the header is read until samples are asked for."""
    with _open(path) as stream:
        try:
            head = stream.read(LONGEST_HEADER)
        except gzip.BadGzipFile as error:
            raise NoStrain("is not gzipped") from error
    (header, *_) = HEADER.findall(head)
    comments = header.decode(errors="replace")
    rate, times = RATE.search(comments), TIMES.search(comments)
    if not (rate and times and int(rate[1])):
        kind = Unusable if rate or times else NoStrain
        raise kind("lacks GWOSC's header, which gives the rate, the GPS start and the duration")
    length = round(float(times[2]) * int(rate[1]))
    read_into = partial(_read_into, path, len(header), length)
    labels = " ".join(DETECTOR.findall(comments))
    yield Series(labels, float(times[1]), 1 / int(rate[1]), length, read_into)


def _open(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _read_into(path: Path, offset: int, length: int, first: int, out: NDArray[np.float64]) -> None:
    """Reads to the end: one lost line would shift the time of every sample after it."""
    count = 0
    with _open(path) as stream:
        stream.seek(offset)
        while count <= length and (block := stream.read(BLOCK_BYTES)):
            words = (block + stream.readline(LONGEST_LINE)).split()
            wanted = words[max(first - count, 0) : max(first + len(out) - count, 0)]
            at = max(count - first, 0)
            count += len(words)
            if stream.tell() > LONGEST_HEADER + LONGEST_LINE * count:
                raise Unusable(f"its lines are longer than the limit of {LONGEST_LINE} bytes")
            out[at : at + len(wanted)] = list(map(float, wanted))
    if count != length:
        found = "more" if count > length else f"{count:,}"
        raise Unusable(f"its header announces {length:,} samples, but it holds {found}")
