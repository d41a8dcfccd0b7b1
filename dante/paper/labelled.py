"""The first paper's index of known glitches: centroids that each bear a Gravity Spy class."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dante.detect.calibration import Calibration
from dante.errors import DanteError
from dante.hashing import value_hash

NATIVE = "native_"
"""This starts the names of the native index's files, which lie beside the labelled index's."""


@dataclass(frozen=True, order=True)
class Example:
    """A labelled GPS time whose window goes into the index."""

    ifo: str
    time: float
    label: str


@dataclass(frozen=True, eq=False)
class LabelledIndex:
    centroids: NDArray[np.float16]
    """The index's unit vectors: [centroid, feature]."""
    classes: tuple[str, ...]
    """These name each centroid's class in Gravity Spy."""

    def __post_init__(self) -> None:
        if len(self.classes) != len(self.centroids):
            raise DanteError("the classes were made for another index")

    @property
    def hash(self) -> str:
        return value_hash(hashlib.sha256(self.centroids.tobytes()).hexdigest(), self.classes)

    def nearest(self, vector: NDArray[np.float32]) -> tuple[str, float]:
        """Give the class of the centroid nearest to a unit vector, and their cosine."""
        cosines = self.centroids @ vector
        return self.classes[cosines.argmax()], float(cosines.max())

    def save(self, folder: Path) -> None:
        np.save(folder / "centroids.npy", self.centroids)
        (folder / "classes.json").write_text(json.dumps(self.classes) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "LabelledIndex | None":
        if not (folder / "classes.json").exists():
            return None
        classes = json.loads((folder / "classes.json").read_bytes())
        return cls(np.load(folder / "centroids.npy"), tuple(classes))


@dataclass(frozen=True, eq=False)
class LabelledCalibration(Calibration):
    """A labelled index with its threshold, and beside it the native index of quiet windows."""

    classes: tuple[str, ...]
    """These name each centroid's class in Gravity Spy."""
    native: Calibration

    @cached_property
    def hash(self) -> str:
        return value_hash(self.threshold, self.classes, self.native.hash)

    @property
    def of_quiet_noise(self) -> Calibration:
        return self.native

    @property
    def labelled(self) -> LabelledIndex:
        return LabelledIndex(self.centroids, self.classes)

    def save_arrays(self, folder: Path, prefix: str = "") -> None:
        super().save_arrays(folder, prefix)
        self.labelled.save(folder)
        self.native.save(folder, NATIVE)


def one_calibration(made: Sequence[Calibration], labelled: LabelledIndex | None) -> Calibration:
    """Join the native calibration in `made` with the labelled index's, if that follows it."""
    if not labelled:
        return made[0]
    native, own = made
    return LabelledCalibration(
        own.threshold, own.centroids, own.background, labelled.classes, native
    )


def load_calibration(folder: Path, record: dict[str, Any] | None = None) -> Calibration:
    """Read a calibration with its classes and its native index, if its index is labelled."""
    labelled = LabelledIndex.load(folder)
    native = [Calibration.load(folder, prefix=NATIVE)] if labelled else []
    return one_calibration([*native, Calibration.load(folder, record)], labelled)
