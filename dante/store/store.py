"""The store is the checkpoint: work that is there, and verifies, is not done again."""

import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile

from filelock import FileLock

from dante.errors import DanteError, writing
from dante.locks import ALONE_OR_FAIL, SHARED, locked
from dante.release.checksums import problems, seal


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.releases = root / "releases"
        self.work = root / "work"
        self.downloads = self.work / "downloads"
        self.first_poll = self.work / "polls" / "first"
        self.plans = self.work / "plans"
        self.closed_plans = self.work / "closed"
        self.shards = self.work / "shards"
        self.catalogues = self.work / "catalogues"
        self.unfinished = self.work / "staging"
        self.ledger = self.work / "published"
        """This holds an empty folder for each release ever published, so the audit misses none."""

    def require_writable(self) -> None:
        try:
            with self.staging():
                for folder in filter(Path.exists, (self.releases, self.shards)):
                    TemporaryFile(dir=folder).close()
        except OSError as error:
            raise DanteError(f"{self.root}: cannot write the store ({error.strerror})") from error

    def calibration(self, key: str) -> Path:
        return self.work / "calibrations" / key

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Give an empty folder on the store's disk, and remove it unless it was renamed."""
        folder = self.unfinished / uuid.uuid4().hex
        with writing(self.root), self.working():
            folder.mkdir(parents=True)
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def working(self) -> AbstractContextManager[None]:
        """Give the lock that any number of jobs hold while they rely on what is in the store."""
        self.work.mkdir(parents=True, exist_ok=True)
        return locked(self.work / "working.lock", SHARED)

    @contextmanager
    def idle(self) -> Iterator[None]:
        """Hold the store alone. This is refused while a job works, and a new job waits for it."""
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(self.work / "working.lock", ALONE_OR_FAIL))
            except BlockingIOError as error:
                raise DanteError(f"{self.root}: a job is running; try again after it") from error
            yield

    def lock(self, name: str) -> FileLock:
        """Give an exclusive lock between threads and processes, which dies with its holder."""
        return FileLock(self.work / "locks" / name)

    def ensure(self, folder: Path, write: Callable[[Path], object]) -> bool:
        """Have `write` make `folder` unless it is there and intact, and say whether it was made.

        The folder appears by one rename, and the first writer wins.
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
