"""Write a file so that it appears whole or not at all."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dante.errors import DanteError, writing


@contextmanager
def drafted(path: Path) -> Iterator[Path]:
    """Yield an empty hidden file of the same suffix, to replace `path` if the block succeeds."""
    target = path.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    except OSError as error:
        raise DanteError(f"{path}: cannot be written ({error.strerror})") from error
    try:
        with writing(path):
            yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
