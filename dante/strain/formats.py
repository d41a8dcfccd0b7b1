"""Reading strain from HDF5, GWF and text files, and checking what each file says of itself."""

import gzip
import io
import math
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from dante.errors import DanteError
from dante.strain import chunks, flags
from dante.strain.spans import ALL_TIME, Skip, Span

MOST_SAMPLES = 2**31
"""A file may hold this many samples: 36 hours at 16,384 Hz, and 32 times GWOSC's largest."""
FLAG_TABLES = {
    "quality/simple/DQmask": "quality/simple/DQShortnames",
    "quality/injections/Injmask": "quality/injections/InjShortnames",
}
LARGEST_CHUNK = 2**29
"""A chunk may inflate to this many bytes, which is all of GWOSC's largest file."""
LARGEST_TABLE = 2**24
"""A table of flags or of text may have this many bytes. GWOSC's flags have 16,384."""
FEWEST_SAMPLES = 1024
"""A shorter array without times is not taken for strain."""
LARGEST_FILE = 2**32
"""A GWF file may have this many bytes. GWOSC's largest has an eighth of this."""
HEADER_BYTES = 40
REVERSED_BITS = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
HEADER = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s*#.*\n)*")
RATE = re.compile(r"(\d+) samples per second", re.IGNORECASE)
TIMES = re.compile(r"starting GPS (\d+\.?\d*) duration (\d+\.?\d*)", re.IGNORECASE)
DETECTOR = re.compile(r"\bfor ([A-Z]\d)\b", re.IGNORECASE)
LONGEST_HEADER = 4096
LONGEST_LINE = 64
"""The lines of a text file may average this many bytes. GWOSC's have 24."""
BLOCK_BYTES = 2**22


class Unusable(Exception):
    """A file cannot be used. The message says why, and is shown after the file's name."""


class NoStrain(Unusable):
    """The file is sound, but holds nothing that could be strain."""


@dataclass(frozen=True)
class Series:
    labels: str
    """This text from the file itself may name its detector."""
    start: float
    step: float
    """Samples are this many seconds apart."""
    length: int
    read_into: Callable[[int, NDArray[np.float64]], None]
    """This function fills an array with the samples from a given index on."""
    vetoes: tuple[Skip, ...] = ()


def strain_channel(names: list[str]) -> str:
    """Choose the only name, or else the only one that contains "strain"."""
    candidates = names if len(names) == 1 else [n for n in names if "strain" in n.lower()]
    if len(candidates) != 1:
        found = ", ".join(names[:5]) or "no time series"
        raise Unusable(f"expected one strain series, but it holds {found}")
    return candidates[0]


def require_floats(shape: tuple[int, ...] | None, dtype: np.dtype[np.generic]) -> None:
    if len(shape or ()) != 1 or dtype.kind != "f":
        raise Unusable("its strain is not a series of floating-point samples")


@contextmanager
def open_hdf5(path: Path) -> Iterator[Series]:
    with chunks.open_file(path) as file:
        if link := file.visititems_links(_external):
            raise _outside(link)
        yield _gwosc(file) if "strain/Strain" in file else _gwpy(file)


def _gwosc(file: h5py.File) -> Series:
    strain = _strain(file["strain/Strain"])
    start, step = float(strain.attrs["Xstart"]), float(strain.attrs["Xspacing"])
    vetoes = [
        veto
        for mask, names in FLAG_TABLES.items()
        if mask in file
        for veto in flags.vetoes(_table(file[mask])[()], _table(file[names]).asstr()[()], start)
    ]
    detector = str(_table(file["meta/Detector"]).asstr()[()]) if "meta/Detector" in file else ""
    read_into = partial(chunks.read_into, strain)
    return Series(detector, start, step, len(strain), read_into, tuple(vetoes))


def _gwpy(file: h5py.File) -> Series:
    names: list[str] = []
    file.visit(names.append)
    candidates = [name for name in names if _may_be_strain(file[name])]
    if not candidates:
        raise NoStrain("holds no time series")
    timed = [name for name in candidates if {"x0", "dx"} <= set(file[name].attrs)]
    if not timed:
        raise Unusable(f"{candidates[0]} has no start and rate; save it as a gwpy TimeSeries")
    strain = _strain(file[strain_channel(timed)])
    labels = f"{strain.name} {strain.attrs.get('name', '')} {strain.attrs.get('channel', '')}"
    start, step = float(strain.attrs["x0"]), float(strain.attrs["dx"])
    return Series(labels, start, step, len(strain), partial(chunks.read_into, strain))


def _may_be_strain(item: h5py.HLObject) -> bool:
    if not isinstance(item, h5py.Dataset) or item.attrs.get("xunit") == "Hz":
        return False
    long_floats = item.ndim == 1 and item.dtype.kind == "f" and len(item) >= FEWEST_SAMPLES
    return long_floats or "x0" in item.attrs or "strain" in item.name.lower()


def _strain(dataset: h5py.Dataset) -> h5py.Dataset:
    require_floats(dataset.shape, dataset.dtype)
    return _contained(dataset, LARGEST_CHUNK)


def _table(dataset: h5py.Dataset) -> h5py.Dataset:
    if (size := math.prod(dataset.shape) * dataset.dtype.itemsize) > LARGEST_TABLE:
        raise Unusable(f"{dataset.name} has {size:,} bytes, and the limit is {LARGEST_TABLE:,}")
    return _contained(dataset, LARGEST_TABLE)


def _contained(dataset: h5py.Dataset, largest_chunk: int) -> h5py.Dataset:
    """Refuse `dataset` if reading a part of it would open other files or fill the memory."""
    if dataset.external or dataset.is_virtual:
        raise _outside(dataset.name)
    if (size := math.prod(dataset.chunks or ()) * dataset.dtype.itemsize) > largest_chunk:
        raise Unusable(
            f"{dataset.name} has chunks of {size:,} bytes, and the limit is {largest_chunk:,}"
        )
    return dataset


def _external(name: str, link: object) -> str | None:
    return name if isinstance(link, h5py.ExternalLink) else None


def _outside(name: str) -> Unusable:
    return Unusable(f"{name} lies in another file, which its checksum would not cover")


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
    """Test a GWF file's own checksum, because the frame library crashes on a truncated file."""
    if len(content) <= HEADER_BYTES or not content.startswith(b"IGWD"):
        raise ValueError("no frame header")
    version, little_endian, has_checksum = content[5], content[12] == 0x34, content[39] == 1
    stated = int.from_bytes(content[-4:], "little" if little_endian else "big")
    if version >= 8 and has_checksum and _posix_checksum(content[:-4]) != stated:
        raise ValueError("truncated or changed: its checksum does not match")


def _posix_checksum(content: bytes) -> int:
    """Compute the CRC of `cksum`: zlib's with reversed bits, over the content and its length."""
    length = len(content).to_bytes(8, "little").rstrip(b"\0")
    crc = 0xFFFFFFFF
    for part in content, length:
        crc = zlib.crc32(part.translate(REVERSED_BITS), crc)
    return int(f"{crc:032b}"[::-1], 2)


@contextmanager
def open_text(path: Path) -> Iterator[Series]:
    """Open a text file of strain. Only its header is read until samples are asked for."""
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
    """Fill `out`, and count all lines: a lost one would shift the time of every later sample."""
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


READERS = {
    ".hdf5": open_hdf5,
    ".h5": open_hdf5,
    ".hdf": open_hdf5,
    ".gwf": open_gwf,
    ".txt": open_text,
    ".txt.gz": open_text,
}
SUFFIXES = tuple(READERS)
DETECTORS = ("H1", "H2", "L1", "V1", "K1", "G1")
LOWEST_RATE, HIGHEST_RATE = 1024, 16384
DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    KeyError,
    RuntimeError,
    ValueError,
    TypeError,
    AttributeError,
)
"""The libraries raise these errors for a file that is not as its format says."""


class StrayFile(DanteError):
    """The file is sound, but holds something other than strain, such as notes or triggers."""


@dataclass(frozen=True)
class Recording:
    """A recording is an open strain file, with its samples moved to multiples of 1 / rate."""

    ifo: str
    span: Span
    rate: int
    series: Series

    def read(self, span: Span) -> NDArray[np.float64]:
        samples = np.empty(round(span.duration * self.rate))
        self.read_into(span.start, samples)
        return samples

    def read_into(self, start: float, out: NDArray[np.float64]) -> None:
        self.series.read_into(round((start - self.span.start) * self.rate), out)


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """Open `path`. A failure to read it, now or inside the context, names the file."""
    reader = next((READERS[s] for s in SUFFIXES if path.name.lower().endswith(s)), open_hdf5)
    try:
        path.open("rb").close()  # the libraries bury this cause, or call it damage
    except OSError as error:
        raise DanteError(f"{path}: cannot be read ({error.strerror})") from error
    try:
        with reader(path) as series:
            yield _checked(path.name, series)
    except Unusable as error:
        kind = StrayFile if isinstance(error, NoStrain) else DanteError
        raise kind(f"{path}: {error}") from error
    except DAMAGE as error:
        raise DanteError(f"{path}: damaged, or not a strain file ({error!s:.200})") from error


def detectors_in_name(name: str) -> set[str]:
    # In H-H1_LOSC_4_V1-... and in gw150914_v1.h5, V1 is a version and not Virgo.
    return _detectors_in(re.sub(r"(?<=.)(?<!^V-)V1", "", name.upper()))


def _detectors_in(text: str) -> set[str]:
    text = re.sub(r"_\d+_V\d", "", text.upper())
    return set(re.findall(rf"(?<![A-Z0-9])(?:{'|'.join(DETECTORS)})(?![A-Z0-9])", text))


def _checked(name: str, series: Series) -> Recording:
    channels = _detectors_in(" ".join(re.findall(r"(\w\d):", series.labels)))
    named = channels or _detectors_in(series.labels) or detectors_in_name(name)
    if len(named) != 1:
        raise Unusable("cannot tell its detector; put one, such as H1, at the start of its name")
    if not 0 < series.length <= MOST_SAMPLES:
        raise Unusable(f"declares {series.length:,} samples, not from 1 to {MOST_SAMPLES:,}")
    exact_rate = 1 / series.step if series.step > 1e-9 else 0.0
    rate = round(exact_rate)
    # The tolerance admits a step that was kept in float32.
    if not LOWEST_RATE <= rate <= HIGHEST_RATE or abs(exact_rate - rate) > 1e-7 * rate:
        raise Unusable(
            f"sampled at {exact_rate:.10g} Hz, "
            f"not a whole number from {LOWEST_RATE} to {HIGHEST_RATE}"
        )
    if not ALL_TIME.start <= series.start <= ALL_TIME.end - series.length / rate:
        raise Unusable(f"its start, {series.start}, is not a GPS time")
    # Files that start midway between samples must all move the same way, or they would not join.
    first = math.floor(series.start * rate + 0.51)
    return Recording(named.pop(), Span(first / rate, (first + series.length) / rate), rate, series)
