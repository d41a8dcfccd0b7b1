"""The reference is the earlier release that says what is known."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from dante.errors import DanteError
from dante.hashing import file_hash
from dante.profile import Profile
from dante.release.checksums import MANIFEST
from dante.release.listing import latest, versions
from dante.release.read import Release, open_release, verify
from dante.strain.plan import Plan

DEMO_DATASET = "demo"


def choose_reference(
    releases: Path,
    plan: Plan,
    profile: Profile,
    named: Path | None,
    warn: Callable[[str], object],
) -> Path | None:
    """Choose `named`, or what the dataset's releases pinned, or the preceding dataset's latest.

    `warn` is told if a pinned reference has to be replaced or dropped.
    """
    dataset = releases / plan.dataset
    if earlier := latest(dataset):
        open_release(earlier)  # in any case, so that a newer DANTE's is refused before the scan
    folder = named or (
        _pinned(releases, dataset, profile, warn)
        if earlier
        else _preceding(releases, plan, profile)
    )
    if not folder:
        return None

    reference = open_release(verify(folder))
    if not _comparable(reference, profile):
        raise DanteError(
            f"{folder}: cannot be the reference, as it was made with another profile or version "
            "of the method; run its source again, and name that release with --reference"
        )
    reference.array("descriptors")  # a download of the tables alone is refused before the scan
    return reference.path.resolve()


def reference_record(releases: Path, folder: Path) -> dict[str, str]:
    """Pin a reference for the provenance. A path below `releases` is relative, so they may move."""
    inside = folder.is_relative_to(releases)
    return {
        "name": Release(folder).name,
        "path": str(folder.relative_to(releases) if inside else folder),
        "sha256": file_hash(folder / MANIFEST),
    }


def _pinned(
    releases: Path, dataset: Path, profile: Profile, warn: Callable[[str], object]
) -> Path | None:
    """Find the reference that the dataset last had, or a version of it that can be compared."""
    pinning = next((each for each in _newest_first(dataset) if each.provenance["reference"]), None)
    if not pinning:
        return None
    pinned = pinning.provenance["reference"]
    folder: Path = releases / pinned["path"]
    if _comparable(pinning, profile):
        if not (folder / MANIFEST).is_file() or file_hash(folder / MANIFEST) != pinned["sha256"]:
            raise DanteError(
                f"{folder}: the reference of {dataset.name}, {pinned['name']}, is not there; "
                "name its folder with --reference"
            )
        return folder

    outdated = (
        f"The reference of {dataset.name}, {pinned['name']}, was made with another profile or "
        "version of the scan"
    )
    source = pinned["name"].partition("/")[0]
    for release in chain(_newest_first(releases / source), _newest_first(folder.parent)):
        if release.provenance["dataset"] == source and _comparable(release, profile):
            warn(f"{outdated}, so {release.name} takes its place.")
            return release.path
    warn(
        f"{outdated}, so this release has none and calls nothing new. Once {source} is published "
        f"again, the next run takes that as its reference and scans {dataset.name} again. To scan "
        f"only once, stop now and run {source} first."
    )
    return None


def _newest_first(dataset: Path) -> Iterator[Release]:
    """Open a dataset's releases, and pass over those whose provenance cannot be read."""
    for version in reversed(versions(dataset)):
        with suppress(DanteError):
            if (release := open_release(dataset / version)).provenance:
                yield release


def _preceding(releases: Path, plan: Plan, profile: Profile) -> Path | None:
    ends = {}
    for dataset in releases.glob("*/"):
        if DEMO_DATASET in (dataset.name, plan.dataset) or not (folder := latest(dataset)):
            continue
        release = open_release(folder)
        if _comparable(release, profile) and not release.provenance["restricted"]:
            ends[folder] = max(release.table("shards")["end"])
    earlier = (folder for folder in ends if ends[folder] <= plan.span.start)
    return max(earlier, key=ends.__getitem__, default=None)


def _comparable(release: Release, profile: Profile) -> bool:
    return bool(release.provenance["scan_hash"] == profile.scan_hash)
