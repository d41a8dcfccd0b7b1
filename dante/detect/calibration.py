"""An index and its threshold, kept together so that neither is used with the wrong partner."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from dante.errors import DanteError
from dante.hashing import value_hash
from dante.profile import Profile

RECORD = "threshold.json"
ARRAYS = ("centroids", "background")


@dataclass(frozen=True)
class Threshold:
    """A calibration states these figures. Rates are shares of windows, and intervals hold 95%."""

    ifo: str | None
    """The detector, or None for the Gaussian reference, which serves any detector."""
    background: Literal["native", "gaussian"]
    profile_hash: str
    index_hash: str
    sample_rate: int
    threshold: float
    """The threshold for a whole window at `sample_rate`."""
    interval: list[float]
    by_rate_and_seconds: dict[str, dict[str, float]]
    """These are examples of the threshold for slower strain and shorter windows."""
    false_alarm_rate: float
    index_windows: int
    background_windows: int
    held_out_windows: int
    held_out_rate: float
    """The rate that was measured on quiet windows that built neither index nor threshold."""
    held_out_interval: list[float]

    @property
    def nominal(self) -> bool:
        """Tell whether the rates were measured on simulated noise, and not on the detector's."""
        return self.background == "gaussian"


@dataclass(frozen=True, eq=False)
class Calibration:
    threshold: Threshold
    centroids: NDArray[np.float16]
    """The index's unit vectors: [centroid, feature]."""
    background: NDArray[np.float16]
    """The quiet windows' patch scores, which give any mask a threshold: [window, row, column]."""

    def __post_init__(self) -> None:
        if index_hash(self.centroids, self.background) != self.threshold.index_hash:
            raise DanteError("the threshold was made for another index")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Calibration) and self.hash == other.hash

    def __hash__(self) -> int:
        return hash(self.hash)

    @cached_property
    def hash(self) -> str:
        return value_hash(self.threshold)

    @property
    def of_quiet_noise(self) -> "Calibration":
        """Give the calibration whose index was made from quiet windows."""
        return self

    def require_fit(self, profile: Profile, ifo: str, sample_rate: int) -> None:
        made = self.threshold
        if made.profile_hash != profile.calibration_hash:
            raise DanteError("the threshold was made for another profile or version of the method")
        if made.ifo not in (None, ifo):
            raise DanteError(f"the threshold was made for {made.ifo}, not for {ifo}")
        if sample_rate > made.sample_rate:
            raise DanteError(
                f"the threshold was made for strain at {made.sample_rate} Hz, "
                f"and does not cover the band of strain at {sample_rate} Hz"
            )

    def save_arrays(self, folder: Path, prefix: str = "") -> None:
        """Write the index and the background, but not the threshold."""
        folder.mkdir(parents=True, exist_ok=True)
        for name in ARRAYS:
            np.save(folder / f"{prefix}{name}.npy", getattr(self, name))

    def save(self, folder: Path, prefix: str = "") -> None:
        self.save_arrays(folder, prefix)
        (folder / (prefix + RECORD)).write_text(json.dumps(asdict(self.threshold), indent=2) + "\n")

    @classmethod
    def load(
        cls, folder: Path, record: dict[str, Any] | None = None, prefix: str = ""
    ) -> "Calibration":
        """Read the arrays in `folder`, with the threshold in `record` or else beside them."""
        record = record or json.loads((folder / (prefix + RECORD)).read_bytes())
        threshold = Threshold(**{name: record[name] for name in Threshold.__dataclass_fields__})
        return Calibration(threshold, *(np.load(folder / f"{prefix}{name}.npy") for name in ARRAYS))


def index_hash(centroids: NDArray[np.float16], background: NDArray[np.float16]) -> str:
    return hashlib.sha256(centroids.tobytes() + background.tobytes()).hexdigest()
