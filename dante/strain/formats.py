"""Readers for GWOSC's HDF5, gwpy's HDF5 and GWF."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from dante.errors import DanteError
from dante.strain import chunks
from dante.strain.spans import ALL_TIME, Skip, Span, runs

SUFFIXES = (".hdf5", ".h5", ".hdf", ".gwf")
DETECTORS = ("H1", "H2", "L1", "V1", "K1", "G1")
LOWEST_RATE, HIGHEST_RATE = 1024, 16384

# Bits that must be on, by name, with the reason given where one is off. NO_CW_HW_INJ is not
# among them: that injection is nearly always on, and is no transient.
REQUIRED_FLAGS = {
    "DATA": "no_data",
    "CBC_CAT1": "cbc_cat1",
    "NO_CBC_HW_INJ": "hardware_injection",
    "NO_BURST_HW_INJ": "hardware_injection",
    "NO_DETCHAR_HW_INJ": "hardware_injection",
}
FLAG_TABLES = {
    "quality/simple/DQmask": "quality/simple/DQShortnames",
    "quality/injections/Injmask": "quality/injections/InjShortnames",
}


@dataclass(frozen=True)
class Recording:
    """An open strain file. Its start is rounded to the nearest multiple of 1 / rate."""

    ifo: str
    start: float
    rate: int
    vetoes: tuple[Skip, ...]
    samples: h5py.Dataset | NDArray[np.floating]

    @property
    def span(self) -> Span:
        return Span(self.start, self.start + len(self.samples) / self.rate)

    def read(self, span: Span) -> NDArray[np.float64]:
        samples = np.empty(round(span.duration * self.rate))
        self.read_into(span.start, samples)
        return samples

    def read_into(self, start: float, out: NDArray[np.float64]) -> None:
        first = round((start - self.start) * self.rate)
        if isinstance(self.samples, np.ndarray):
            out[:] = self.samples[first : first + len(out)]
        else:
            chunks.read_into(self.samples, first, out)


@contextmanager
def open_recording(path: Path) -> Iterator[Recording]:
    """Open `path`. A failure to read it, now or inside the context, names the file."""
    try:
        if path.suffix.lower() == ".gwf":
            yield _gwf(path)
        else:
            with h5py.File(path, "r", locking=False) as file:
                yield _gwosc_hdf5(path, file) if "strain/Strain" in file else _gwpy_hdf5(path, file)
    except (OSError, KeyError, RuntimeError, ValueError, TypeError) as error:
        raise DanteError(f"{path}: damaged, or not a strain file ({error})") from error


def detectors_in(text: str) -> set[str]:
    return set(re.findall(rf"(?<![A-Z0-9])(?:{'|'.join(DETECTORS)})(?![A-Z0-9])", text.upper()))


def detectors_in_name(name: str) -> set[str]:
    # In H-H1_LOSC_4_V1-..., V1 is the release's version and not Virgo.
    return detectors_in(re.sub(r"(?i)_\d+_V\d", "", name))


def _gwosc_hdf5(path: Path, file: h5py.File) -> Recording:
    strain = file["strain/Strain"]
    start, step = strain.attrs["Xstart"], strain.attrs["Xspacing"]
    vetoes = []
    for mask_name, flags_name in FLAG_TABLES.items():
        if mask_name not in file:
            continue
        mask = file[mask_name][()].astype(np.int64)
        for bit, flag in enumerate(file[flags_name].asstr()[()]):
            if reason := REQUIRED_FLAGS.get(flag):
                off = runs((mask >> bit) & 1 == 0, float(start), step=1.0)
                vetoes += [Skip(span, reason) for span in off]
    detector = file["meta/Detector"].asstr()[()] if "meta/Detector" in file else ""
    return _recording(path, detector, start, step, strain, tuple(vetoes))


def _gwpy_hdf5(path: Path, file: h5py.File) -> Recording:
    names: list[str] = []
    file.visit(names.append)
    series = [name for name in names if {"x0", "dx"} <= set(file[name].attrs)]
    strain = file[_strain_channel(path, series)]
    labels = f"{strain.name} {strain.attrs.get('name', '')} {strain.attrs.get('channel', '')}"
    return _recording(path, labels, strain.attrs["x0"], strain.attrs["dx"], strain)


def _gwf(path: Path) -> Recording:
    from gwpy.io.gwf import get_channel_names
    from gwpy.timeseries import TimeSeries

    try:
        channel = _strain_channel(path, get_channel_names(str(path)))
        strain = TimeSeries.read(path, channel, format="gwf")
    except ImportError as error:
        raise DanteError(f"{path}: reading GWF needs DANTE's `gwf` extra") from error
    return _recording(path, channel, strain.t0.value, strain.dt.value, strain.value)


def _strain_channel(path: Path, names: list[str]) -> str:
    candidates = names if len(names) == 1 else [n for n in names if "strain" in n.lower()]
    if len(candidates) != 1:
        found = ", ".join(names[:5]) or "no time series"
        raise DanteError(f"{path}: expected one strain series, but it holds {found}")
    return candidates[0]


def _recording(
    path: Path, labels: str, start: float, step: float, samples: Any, vetoes: tuple[Skip, ...] = ()
) -> Recording:
    """Check what a reader found. `labels` is the file's own text that may name its detector."""
    named = detectors_in(labels.replace("_V1", "")) or detectors_in_name(path.name)
    if len(named) != 1:
        raise DanteError(f"{path}: cannot tell its detector; put one, such as H1, in its name")
    if samples.ndim != 1 or samples.dtype.kind != "f" or not len(samples):
        raise DanteError(f"{path}: its strain is not a series of floating-point samples")
    exact_rate = 1 / float(step) if step > 0 else 0.0
    rate = round(exact_rate)
    if not LOWEST_RATE <= rate <= HIGHEST_RATE or abs(exact_rate - rate) > 1e-6:
        raise DanteError(
            f"{path}: sampled at {exact_rate:g} Hz, "
            f"not a whole number from {LOWEST_RATE} to {HIGHEST_RATE}"
        )
    if not ALL_TIME.start <= start <= ALL_TIME.end - len(samples) / rate:
        raise DanteError(f"{path}: its start, {start}, is not a GPS time")
    return Recording(named.pop(), round(float(start) * rate) / rate, rate, vetoes, samples)
