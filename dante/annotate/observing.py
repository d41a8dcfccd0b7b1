"""When a detector was listening, and how well."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from dante.profile import FULL_RATE
from dante.release.coverage import ANALYSED
from dante.release.read import Release


class Observing:
    """This holds one detector's analysed windows and its shards' spectra, in order of GPS time."""

    def __init__(self, windows: pl.DataFrame, shards: pl.DataFrame, spectra: NDArray[Any]) -> None:
        edges = windows.select("start", "end").to_numpy()
        self.edges = edges.ravel()
        self.elapsed = np.column_stack([np.zeros(len(edges)), np.diff(edges)]).cumsum()
        """This many seconds were analysed before each window's start and end."""
        self.bands = windows.select("fstart", "fend").to_numpy()
        """Each window has a lowest and a highest frequency (Hz), or NaN if it states none."""
        self.starts, self.ends = shards["start"].to_numpy(), shards["end"].to_numpy()
        self.spectra: NDArray[np.float32] = spectra[shards["row"].to_numpy()]
        """The spectra are in strain per root hertz, and NaN where unknown: [shard, frequency]."""
        self.frequencies = np.linspace(0, FULL_RATE / 2, spectra.shape[1])

    def seconds(self, start: ArrayLike, end: ArrayLike) -> NDArray[np.float64]:
        """Give the seconds that were analysed between each `start` and `end`."""
        before, after = (
            np.interp(np.asarray(time, float), self.edges, self.elapsed) for time in (start, end)
        )
        return np.asarray(after - before)

    def hears(self, time: NDArray[Any], frequency: NDArray[Any]) -> NDArray[np.bool_]:
        """Say whether each frequency (Hz) lay in the band that was analysed at its time."""
        low, high = self.bands[np.searchsorted(self.edges[::2], time, side="right") - 1].T
        return np.asarray(~((frequency < low) | (frequency > high)))

    def asd(self, time: ArrayLike, frequency: NDArray[Any]) -> NDArray[np.float64]:
        """Give the ASD at analysed times and frequencies (Hz), which broadcast; NaN if unknown."""
        shard = np.searchsorted(self.starts, np.asarray(time, float), side="right") - 1
        last = self.spectra.shape[1] - 1
        column = np.rint(frequency * last / (FULL_RATE / 2)).astype(int).clip(0, last)
        return np.asarray(self.spectra[shard, column].astype(np.float64))


def read_observing(release: Release) -> dict[str, Observing]:
    """Read the analysed time and the spectra of each detector that has analysed time."""
    shards = release.table("shards").with_row_index("row").sort("start")
    spectra = np.asarray(release.array("spectra")[:])
    spectra[~(spectra > 0)] = np.nan
    analysed = release.windows.filter(ANALYSED).sort("ifo", "start")
    return {
        ifo: Observing(windows, shards.filter(ifo=ifo), spectra)
        for (ifo,), windows in analysed.partition_by("ifo", as_dict=True).items()
    }
