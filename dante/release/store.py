"""The working store. It is the checkpoint: work that is there, and verifies, is not done again."""

import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from dante.errors import DanteError
from dante.release.checksums import problems, seal


@dataclass(frozen=True)
class Store:
    root: Path

    def require_writable(self) -> None:
        try:
            with self.staging():
                pass
        except OSError as error:
            raise DanteError(f"{self.root}: cannot write the store ({error.strerror})") from error

    @property
    def releases(self) -> Path:
        return self.root / "releases"

    @property
    def work(self) -> Path:
        return self.root / "work"

    def plan(self, run_id: str) -> Path:
        return self.work / "plans" / run_id

    def calibration(self, key: str) -> Path:
        return self.work / "calibrations" / key

    def shard(self, key: str) -> Path:
        return self.work / "shards" / key

    def catalogue(self, fingerprint: str) -> Path:
        return self.work / "catalogues" / fingerprint

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder on the store's disk, removed afterwards unless it was renamed."""
        folder = self.work / "staging" / uuid.uuid4().hex
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def lock(self, name: str) -> FileLock:
        """A lock between threads and processes, which dies with its holder."""
        return FileLock(self.work / "locks" / name)

    def ensure(self, folder: Path, write: Callable[[Path], object]) -> bool:
        """Have `write` make `folder`, unless it is there and intact. True if it was made.

        It appears by one rename, and the first writer wins.
        """
        with self.lock(f"{folder.parent.name}-{folder.name}"):
            if not problems(folder):
                return False
            with self.staging() as staged:
                write(staged)
                seal(staged)
                shutil.rmtree(folder, ignore_errors=True)
                folder.parent.mkdir(parents=True, exist_ok=True)
                staged.rename(folder)
            return True
