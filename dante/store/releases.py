"""The store gives a checked catalogue its version, and lists it as a release."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from dante.errors import DanteError
from dante.hashing import value_hash
from dante.release.checksums import problems
from dante.release.listing import latest, next_version, versions, write_listing
from dante.release.publish import write_release
from dante.release.read import Release
from dante.store.store import Store


def publish(
    store: Store, catalogue: Path, provenance: dict[str, Any], report: Callable[[Release], None]
) -> Path:
    """Publish the folder `catalogue` as the dataset's next version, unless that has been done.

    A catalogue that becomes a release is removed. If `catalogue` is one of the dataset's releases
    already, it is only listed.
    """
    dataset, ledger = (root / provenance["dataset"] for root in (store.releases, store.ledger))
    with store.lock("publish"):
        folder = catalogue if catalogue.parent == dataset else _published(dataset, provenance)
        if folder is None:
            # Someone may hold a copy of a release that has vanished, so its name stays taken.
            folder = dataset / next_version([*versions(dataset), *versions(ledger)])
            with store.staging() as staged:
                write_release(staged, catalogue, {**provenance, "version": folder.name}, report)
                # The two share their arrays, so the catalogue goes before the release appears.
                with store.staging() as discarded:
                    catalogue.rename(discarded / catalogue.name)
                dataset.mkdir(parents=True, exist_ok=True)
                staged.rename(folder)
        (ledger / folder.name).mkdir(parents=True, exist_ok=True)
        write_listing(store.releases)
    return folder


def _published(dataset: Path, ours: dict[str, Any]) -> Path | None:
    """Give the latest release, if it is intact and was made from the same things.

    Refuse the Retry of an old run, which would put its files back over those of a later one.
    """
    if not (folder := latest(dataset)):
        return None
    try:
        theirs = Release(folder).provenance
        is_same = theirs["fingerprint"] == ours["fingerprint"]
        same_inputs = value_hash(theirs["inputs"]) == value_hash(ours["inputs"])
        is_later = not same_inputs and theirs["planned"] > ours["planned"]
    except (DanteError, KeyError):  # it is damaged
        return None
    if not (is_same or is_later) or problems(folder):
        return None
    if not is_same:
        raise DanteError(
            f"{folder}: was planned after this run, from other files, so this run is out of "
            "date and publishes nothing; start a new one"
        )
    return folder
