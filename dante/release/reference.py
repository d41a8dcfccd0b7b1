"""The reference: the earlier release that says what is known."""

from pathlib import Path

from dante.errors import DanteError
from dante.hashing import file_hash
from dante.profile import Profile
from dante.release.checksums import MANIFEST
from dante.release.listing import latest
from dante.release.read import Release, open_release, verify
from dante.release.store import Store
from dante.strain.plan import Plan

DEMO_DATASET = "demo"


def choose_reference(store: Store, plan: Plan, profile: Profile, named: Path | None) -> Path | None:
    """`named`, or what the dataset's releases have pinned, or the preceding dataset's latest."""
    earlier = latest(store.releases / plan.dataset)
    # Opened in any case, so that a newer DANTE's dataset is refused before the scan.
    predecessor = open_release(earlier) if earlier else None
    if named:
        folder = named
    elif predecessor:
        pinned = predecessor.provenance["reference"]
        if not pinned:
            return None
        folder = store.releases / pinned["path"]
        if not (folder / MANIFEST).is_file() or file_hash(folder / MANIFEST) != pinned["sha256"]:
            raise DanteError(
                f"{folder}: the reference of {plan.dataset}, {pinned['name']}, is not there; "
                "name its folder with --reference"
            )
    elif preceding := _preceding(store, plan, profile):
        folder = preceding
    else:
        return None

    reference = open_release(verify(folder))
    if not _comparable(reference, profile):
        raise DanteError(
            f"{folder}: cannot be the reference, as it was made with another profile or version "
            "of the method; run its source again, and name that release with --reference"
        )
    reference.array("descriptors")  # a download of the tables alone is refused before the scan
    return reference.path.resolve()


def reference_record(store: Store, folder: Path) -> dict[str, str]:
    """How provenance pins a reference. A path in the store is relative, so the store may move."""
    inside = folder.is_relative_to(store.releases)
    return {
        "name": Release(folder).name,
        "path": str(folder.relative_to(store.releases) if inside else folder),
        "sha256": file_hash(folder / MANIFEST),
    }


def _preceding(store: Store, plan: Plan, profile: Profile) -> Path | None:
    start = min(shard.span.start for shard in plan.shards)
    ends = {}
    for dataset in store.releases.glob("*/"):
        if DEMO_DATASET in (dataset.name, plan.dataset) or not (folder := latest(dataset)):
            continue
        release = open_release(folder)
        if _comparable(release, profile) and not release.provenance["restricted"]:
            ends[folder] = max(release.table("shards")["end"])
    return max(
        (folder for folder in ends if ends[folder] <= start), key=ends.__getitem__, default=None
    )


def _comparable(release: Release, profile: Profile) -> bool:
    return bool(release.provenance["scan_hash"] == profile.scan_hash)
