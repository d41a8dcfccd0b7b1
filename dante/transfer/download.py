"""Fetch a release, which appears under its name only when every byte has been checked."""

import hashlib
import json
import os
import shutil
from pathlib import Path

from filelock import FileLock

from dante import progress
from dante.errors import DanteError
from dante.hashing import file_hash
from dante.release import checksums, limits
from dante.release.checksums import MANIFEST, MARKER, is_bulk, problems
from dante.release.listing import LISTING, parse_listing, require_release_name
from dante.release.read import PROVENANCE
from dante.release.schema import DESCRIPTOR
from dante.transfer.locations import Origin, open_origin, transfer_all


class RemoteRelease:
    """This has what a release says of itself: its name, and each file's hash and size in bytes."""

    def __init__(self, origin: Origin, manifest: bytes) -> None:
        self.origin, self.manifest = origin, manifest
        self.hashes = hashes = checksums.parse_manifest(manifest, str(origin / MANIFEST))
        if reserved := {MANIFEST, MARKER} & hashes.keys():
            raise DanteError(f"{origin / MANIFEST}: may not list {min(reserved)}")
        descriptor = _record(origin, DESCRIPTOR, hashes)
        try:
            stated = {r["path"]: r["bytes"] for r in json.loads(descriptor)["resources"]}
            stated[DESCRIPTOR] = len(descriptor)
            self.sizes = {name: max(int(stated[name]), 0) for name in hashes}
            provenance = json.loads(_record(origin, PROVENANCE, hashes))
            self.dataset: str = provenance["dataset"]
            self.version: str = provenance["version"]
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
            raise DanteError(
                f"{origin}: {DESCRIPTOR} and {PROVENANCE} do not describe it ({error!r})"
            ) from error
        require_release_name(self.dataset, self.version, str(origin / PROVENANCE))
        limits.require_at_most(limits.LARGEST_RELEASE, sum(self.sizes.values()), "bytes", origin)


def _find_release(origin: Origin, dataset: str | None) -> RemoteRelease:
    """Find the release at `origin`, or the latest if that is a dataset or a folder of datasets."""
    if origin.name == LISTING:
        origin = origin.parent
    if (manifest := (origin / MANIFEST).read()) is None:
        origin = _latest(origin, dataset)
        if (manifest := (origin / MANIFEST).read()) is None:
            raise DanteError(f"{origin}: is listed, but has no {MANIFEST}")
    remote = RemoteRelease(origin, manifest)
    if dataset not in (None, remote.dataset):
        raise DanteError(f"{origin}: is a release of {remote.dataset}, not of {dataset}")
    return remote


def _latest(origin: Origin, dataset: str | None) -> Origin:
    root = origin
    listing = (root / LISTING).read()
    if listing is None:
        root, dataset = origin.parent, origin.name
        listing = (root / LISTING).read()
    if listing is None:
        raise DanteError(f"{origin}: no release, dataset or {LISTING} can be read there")
    datasets = parse_listing(listing, str(root / LISTING))
    if dataset is None and len(datasets) == 1:
        [dataset] = datasets
    if dataset is None or dataset not in datasets:
        cause = f"has no dataset {dataset}" if dataset else "choose a dataset with --dataset"
        raise DanteError(f"{root}: {cause}; it lists {', '.join(datasets) or 'none'}")
    return root / dataset / datasets[dataset][-1]


def _record(origin: Origin, name: str, hashes: dict[str, str]) -> bytes:
    data = (origin / name).read()
    if data is None or hashlib.sha256(data).hexdigest() != hashes.get(name):
        raise DanteError(f"{origin / name}: is missing, or does not match {MANIFEST}")
    return data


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
        remote = _find_release(origin, dataset)
        target = Path(folder).resolve() / remote.dataset / remote.version
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_name(".lock")):
                if target.exists():
                    _complete(remote, target, tables)
                else:
                    _create(remote, target, tables)
        except OSError as error:
            raise DanteError(f"cannot download {remote.origin} to {target}: {error}") from error
    return target


def _create(remote: RemoteRelease, target: Path, tables: bool) -> None:
    names = [name for name in remote.hashes if not (tables and is_bulk(name))]
    draft = _fetch(remote, names, target)
    (draft / MANIFEST).write_bytes(remote.manifest)
    if len(names) < len(remote.hashes):
        (draft / MARKER).write_text(checksums.NOTICE)
    draft.rename(target)


def _complete(remote: RemoteRelease, target: Path, tables: bool) -> None:
    """Add to an earlier copy, and replace nothing in it."""
    if not (target / MANIFEST).is_file() or (target / MANIFEST).read_bytes() != remote.manifest:
        raise DanteError(f"{target}: exists, and is not a copy of {remote.origin}; move it away")
    found = problems(target, lambda name: name in remote.hashes or name == MARKER)
    checksums.require_none(found, target)
    stays_partial = tables and checksums.is_partial(target)
    names = [name for name in checksums.left_out(target) if not (stays_partial and is_bulk(name))]
    draft = _fetch(remote, names, target)
    # A missing chunk reads as zeros, so the file that opens an array comes after its chunks.
    for name in sorted(names, key=lambda name: name.endswith("zarr.json")):
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).rename(target / name)
    if not stays_partial:
        (target / MARKER).unlink(missing_ok=True)
    shutil.rmtree(draft)


def _fetch(remote: RemoteRelease, names: list[str], target: Path) -> Path:
    """Fetch and verify just these files, in a hidden folder by `target` that outlives a failure."""
    draft = target.with_name(f".{target.name}-{hashlib.sha256(remote.manifest).hexdigest()[:16]}")
    draft.mkdir(exist_ok=True)
    lacking = set(names)
    for name in checksums.contents(draft):
        if name in lacking and file_hash(draft / name) == remote.hashes[name]:
            lacking.remove(name)
        else:
            (draft / name).unlink()
    needed, free = sum(remote.sizes[name] for name in lacking), shutil.disk_usage(draft).free
    if needed > free:
        raise DanteError(f"{target.parent}: has {free:,} bytes free, and {needed:,} are needed")

    with progress.stage(f"Downloading {remote.dataset}/{remote.version}", needed) as advance:

        def fetch_file(name: str) -> None:
            source, path = remote.origin / name, draft / name
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as sink:
                if not source.copy_to(sink, remote.sizes[name]):
                    raise DanteError(f"{source}: is missing")
            if file_hash(path) != remote.hashes[name]:
                raise DanteError(f"{source}: does not match {MANIFEST}")
            advance(remote.sizes[name])

        transfer_all(fetch_file, sorted(lacking))
    return draft
