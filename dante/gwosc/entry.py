"""One file's place in the download cache, and the locks that guard it."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from dante.locks import ALONE_OR_FAIL, SHARED, locked


@dataclass(frozen=True)
class Entry:
    """A folder with two locks, and the file or its unfinished download."""

    folder: Path

    @property
    def partial(self) -> Path:
        """Made at its largest possible size, so that all processes count the room as taken."""
        return self.folder / "partial"

    @property
    def receipt(self) -> Path:
        """An empty file, touched at each read. It outlives the entry's eviction."""
        return self.folder.parent / "read" / self.folder.name

    @property
    def size(self) -> int:
        """Bytes."""
        return sum(path.stat().st_size for path in self.folder.iterdir())

    @property
    def last_read(self) -> int:
        """Nanoseconds on the file system's clock; zero for never."""
        return self.receipt.stat().st_mtime_ns if self.receipt.exists() else 0

    @property
    def last_used(self) -> int:
        """When it was last read or downloaded, as `last_read` counts."""
        return max(self.last_read, self.folder.stat().st_mtime_ns)

    @property
    def in_use(self) -> bool:
        try:
            with locked(self.folder / "use.lock", ALONE_OR_FAIL):
                return False
        except BlockingIOError:
            return True

    def using(self) -> AbstractContextManager[None]:
        return locked(self.folder / "use.lock", SHARED)

    def downloading(self) -> AbstractContextManager[None]:
        return locked(self.folder / "download.lock")
