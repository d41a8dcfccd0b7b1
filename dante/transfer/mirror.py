"""Publish a store's releases to another folder, or to S3."""

import uuid
from pathlib import Path

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from dante import progress
from dante.errors import DanteError
from dante.hashing import file_hash
from dante.release import limits
from dante.release.checksums import MANIFEST, contents, flush, problems, require_none
from dante.release.listing import (
    LISTING,
    Listing,
    format_listing,
    in_order,
    listing,
    parse_listing,
)
from dante.release.schema import DESCRIPTOR
from dante.store.store import Store
from dante.transfer.locations import filesystem, transfer_all


def mirror(releases: Path, destination: str) -> None:
    """Copy to `destination`, a folder or an `s3://` URL, the releases it lacks, and list them.

    It is safe to repeat, and after a crash it goes on where it stopped. Nothing is ever replaced.
    """
    if not releases.is_dir():
        raise DanteError(f"{releases}: no such folder")
    with filesystem(destination) as (system, root), Store(releases.parent).lock("mirror"):
        own = listing(releases)
        names = [f"{dataset}/{version}" for dataset in sorted(own) for version in own[dataset]]
        lacking = [name for name in names if not _holds(system, f"{root}/{name}", releases / name)]
        for name in lacking:
            _publish(system, releases / name, f"{root}/{name}")
        _add_to_listing(system, root, own)


def _holds(system: AbstractFileSystem, target: str, release: Path) -> bool:
    if not system.exists(f"{target}/{MANIFEST}"):
        return False
    if system.cat_file(f"{target}/{MANIFEST}") != (release / MANIFEST).read_bytes():
        raise DanteError(
            f"{system.unstrip_protocol(target)}: is published already, and differs from {release}"
        )
    return True


def _publish(system: AbstractFileSystem, release: Path, target: str) -> None:
    require_none(problems(release), release)
    # Named after the content, so that only an upload of the same release is continued.
    draft = f"{target.rpartition('/')[0]}/.{release.name}-{file_hash(release / MANIFEST)[:16]}"
    renames = isinstance(system, LocalFileSystem)
    if system.exists(target) and (renames or not system.exists(draft)):
        raise DanteError(
            f"{system.unstrip_protocol(target)}: holds files that are not from {release}; "
            "move them away"
        )
    if renames:
        _upload(system, release, draft)
        flush(Path(draft))
        Path(draft).rename(target)
    else:
        # S3 cannot rename a folder. There the manifest marks a release, and `draft` an upload.
        system.pipe_file(draft, b"")
        _upload(system, release, target)
        system.rm_file(draft)


def _upload(system: AbstractFileSystem, release: Path, folder: str) -> None:
    """Upload what `folder` lacks, ending with the two files by which readers know a release."""
    there = system.find(folder, detail=True)
    sizes = {name: (release / name).stat().st_size for name in [*contents(release), MANIFEST]}
    last = [DESCRIPTOR, MANIFEST]
    with progress.stage(f"Publishing {release.parent.name}", sum(sizes.values())) as advance:

        def send(name: str) -> None:
            if there.get(f"{folder}/{name}", {}).get("size") != sizes[name]:
                system.put_file(str(release / name), f"{folder}/{name}")
            advance(sizes[name])

        transfer_all(send, (name for name in sizes if name not in last))
        for name in last:
            send(name)


def _add_to_listing(system: AbstractFileSystem, root: str, own: Listing) -> None:
    path = f"{root}/{LISTING}"
    listed = {}
    if system.exists(path):
        origin = system.unstrip_protocol(path)
        limits.require_at_most(limits.LARGEST_RECORD, system.size(path), "bytes", origin)
        listed = parse_listing(system.cat_file(path), origin)
    merged = {name: in_order(listed.get(name, []) + own.get(name, [])) for name in listed | own}
    if merged != listed:
        draft = f"{root}/.{uuid.uuid4().hex}-{LISTING}"
        system.pipe_file(draft, format_listing(merged))
        system.mv(draft, path)
