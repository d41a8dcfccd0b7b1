"""Fetching a release, which appears under its name only when every byte has been checked."""

import hashlib
import os
import shutil
from pathlib import Path

from filelock import FileLock

from dante import progress
from dante.errors import DanteError
from dante.hashing import file_hash
from dante.release.checksums import MANIFEST, contents, problems, require_none
from dante.release.locations import transfer_all
from dante.release.offer import Offer, find_offer
from dante.release.origin import open_origin
from dante.release.partial import MARKER, NOTICE, is_large, is_partial, left_out


def download(
    url: str | os.PathLike[str],
    folder: str | os.PathLike[str] = ".",
    *,
    dataset: str | None = None,
    tables: bool = False,
) -> Path:
    """Fetch a release into `folder/<dataset>/<version>`, and give that path.

    `url` is an HTTP(S) or `s3://` URL, or a folder. It names a release, or a dataset for its
    latest, or the folder of datasets, where `dataset` chooses. `tables` leaves out arrays and
    pictures. Calling it again continues a download that failed, or adds what a copy lacks.
    """
    with open_origin(os.fspath(url)) as origin:
        offer = find_offer(origin, dataset)
        target = Path(folder).resolve() / offer.dataset / offer.version
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_name(".lock")):
                if target.exists():
                    _complete(offer, target, tables)
                else:
                    _create(offer, target, tables)
        except OSError as error:
            raise DanteError(f"cannot download {offer.origin} to {target}: {error}") from error
    return target


def _create(offer: Offer, target: Path, tables: bool) -> None:
    names = [name for name in offer.hashes if not (tables and is_large(name))]
    draft = _fetch(offer, names, target)
    (draft / MANIFEST).write_bytes(offer.manifest)
    if len(names) < len(offer.hashes):
        (draft / MARKER).write_text(NOTICE)
    draft.rename(target)


def _complete(offer: Offer, target: Path, tables: bool) -> None:
    """Add to an earlier copy, and replace nothing in it."""
    if not (target / MANIFEST).is_file() or (target / MANIFEST).read_bytes() != offer.manifest:
        raise DanteError(f"{target}: exists, and is not a copy of {offer.origin}; move it away")
    require_none(problems(target, lambda name: name in offer.hashes or name == MARKER), target)
    stays_partial = tables and is_partial(target)
    names = [name for name in left_out(target) if not (stays_partial and is_large(name))]
    draft = _fetch(offer, names, target)
    # A missing chunk reads as zeros, so the file that opens an array comes after its chunks.
    for name in sorted(names, key=lambda name: name.endswith("zarr.json")):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).rename(target / name)
    if not stays_partial:
        (target / MARKER).unlink(missing_ok=True)
    shutil.rmtree(draft)


def _fetch(offer: Offer, names: list[str], target: Path) -> Path:
    """A hidden folder beside `target` with just these files, verified. It outlives a failure."""
    draft = target.with_name(f".{target.name}-{hashlib.sha256(offer.manifest).hexdigest()[:16]}")
    draft.mkdir(exist_ok=True)
    lacking = set(names)
    for name in contents(draft):
        if name in lacking and file_hash(draft / name) == offer.hashes[name]:
            lacking.remove(name)
        else:
            (draft / name).unlink()
    needed, free = sum(offer.sizes[name] for name in lacking), shutil.disk_usage(draft).free
    if needed > free:
        raise DanteError(f"{target.parent}: has {free:,} bytes free, and {needed:,} are needed")

    with progress.stage(f"Downloading {offer.dataset}/{offer.version}", needed) as advance:

        def fetch_file(name: str) -> None:
            source, path = offer.origin / name, draft / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as sink:
                if not source.copy_to(sink, offer.sizes[name]):
                    raise DanteError(f"{source}: is missing")
            if file_hash(path) != offer.hashes[name]:
                raise DanteError(f"{source}: does not match {MANIFEST}")
            advance(offer.sizes[name])

        transfer_all(fetch_file, sorted(lacking))
    return draft
