"""The first paper's index of known glitches: centroids that each bear a Gravity Spy class."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from dante.errors import DanteError
from dante.hashing import value_hash


@dataclass(frozen=True, order=True)
class Example:
    """A labelled GPS time whose window goes into the index."""

    ifo: str
    time: float
    label: str


@dataclass(frozen=True, eq=False)
class LabelledIndex:
    centroids: NDArray[np.float16]
    """[centroid, feature]."""
    classes: tuple[str, ...]
    """[centroid]."""

    def __post_init__(self) -> None:
        if len(self.classes) != len(self.centroids):
            raise DanteError("the classes were made for another index")

    @property
    def hash(self) -> str:
        return value_hash(hashlib.sha256(self.centroids.tobytes()).hexdigest(), self.classes)

    def nearest(self, vector: NDArray[np.float32]) -> tuple[str, float]:
        """The class of the centroid nearest to a unit vector, and their cosine."""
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
