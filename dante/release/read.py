"""Reading and verifying a published release."""

import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from dante.errors import DanteError
from dante.release.checksums import MANIFEST, problems
from dante.release.datapackage import DESCRIPTOR
from dante.release.listing import latest
from dante.release.schema import FORMAT_VERSION

if TYPE_CHECKING:
    import zarr

    from dante.detect.calibration import Calibration
    from dante.profile import Profile

PROVENANCE = "provenance.json"
THRESHOLDS = "thresholds.json"
INDEXES = "index"


@dataclass(frozen=True)
class Release:
    """A release's folder. Each part is read when it is first used."""

    path: Path

    @property
    def name(self) -> str:
        """Such as `O4a/2026.03.14.1`."""
        return f"{self.provenance['dataset']}/{self.provenance['version']}"

    @cached_property
    def events(self) -> pl.DataFrame:
        return self.table("events")

    @cached_property
    def families(self) -> pl.DataFrame:
        return self.table("families")

    @cached_property
    def windows(self) -> pl.DataFrame:
        """All requested time, analysed or skipped."""
        return self.table("windows")

    @cached_property
    def thresholds(self) -> dict[str, Any]:
        """By detector."""
        return self.record(THRESHOLDS)

    @cached_property
    def provenance(self) -> dict[str, Any]:
        return self.record(PROVENANCE)

    @cached_property
    def profile(self) -> "Profile":
        from dante.profile_file import parse_profile

        return parse_profile(self.provenance["profile"], str(self.path / PROVENANCE))

    def table(self, name: str) -> pl.DataFrame:
        return pl.read_parquet(self._part(f"{name}.parquet"), glob=False)

    def record(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads(self._part(name).read_bytes()))
        except ValueError as error:
            raise DanteError(f"{self.path / name}: damaged ({error})") from error

    def array(self, name: str) -> "zarr.Array[Any]":
        """`descriptors`, `views`, `clips` or `saliency` by event, or `spectra` by shard."""
        from dante.release.arrays import ARRAYS, open_array

        self._part(f"{ARRAYS}/{name}")
        return open_array(self.path, name)

    def calibration(self, ifo: str) -> "Calibration":
        from dante.detect.calibration import Calibration

        if ifo not in self.thresholds:
            raise DanteError(
                f"{self.path}: has no threshold for {ifo}, only for {', '.join(self.thresholds)}"
            )
        return Calibration.load(self._part(f"{INDEXES}/{ifo}"), self.thresholds[ifo])

    def _part(self, name: str) -> Path:
        if not (self.path / name).exists():
            raise DanteError(f"{self.path}: {name} is missing")
        return self.path / name


def open_release(path: str | os.PathLike[str]) -> Release:
    """Open a release's folder or, given a dataset's folder, its latest version."""
    release = Release(_find(Path(path)))
    found = release.record(DESCRIPTOR).get("format_version")
    if not isinstance(found, int) or found > FORMAT_VERSION:
        raise DanteError(
            f"{path}: has format version {found}, and this DANTE reads up to {FORMAT_VERSION}; "
            "upgrade DANTE"
        )
    return release


def verify(path: str | os.PathLike[str]) -> Path:
    """Check every byte of a release, and give its folder. Raise DanteError unless it is intact."""
    folder = _find(Path(path))
    if found := problems(folder):
        more = [f"and {len(found) - 20} more"] if len(found) > 20 else []
        raise DanteError("\n  ".join([f"{folder}: not as published", *found[:20], *more]))
    return folder


def _find(path: Path) -> Path:
    if (path / MANIFEST).exists() or (path / DESCRIPTOR).exists():
        return path
    if folder := latest(path):
        return folder
    raise DanteError(
        f"{path}: not a release ({'no such folder' if not path.exists() else 'no ' + MANIFEST})"
    )
