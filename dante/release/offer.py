"""What a publisher says that a release holds, checked before any of it is downloaded."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any

from dante.errors import DanteError
from dante.release import limits
from dante.release.checksums import MANIFEST, parse_manifest
from dante.release.datapackage import DESCRIPTOR
from dante.release.listing import LISTING, parse_listing, require_release_name
from dante.release.origin import Origin
from dante.release.partial import MARKER
from dante.release.read import PROVENANCE


@dataclass(frozen=True)
class Offer:
    origin: Origin
    dataset: str
    version: str
    manifest: bytes
    hashes: dict[str, str]
    sizes: dict[str, int]
    """Bytes by file."""


def find_offer(origin: Origin, dataset: str | None) -> Offer:
    """The release at `origin` or, at a dataset or a folder of datasets, the latest."""
    if origin.name == LISTING:
        origin = origin.parent
    manifest = (origin / MANIFEST).read()
    if manifest is None:
        origin = _latest(origin, dataset)
        manifest = (origin / MANIFEST).read()
    if manifest is None:
        raise DanteError(f"{origin}: is listed, but has no {MANIFEST}")
    offer = _describe(origin, manifest)
    if dataset not in (None, offer.dataset):
        raise DanteError(f"{origin}: is a release of {offer.dataset}, not of {dataset}")
    return offer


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


def _describe(origin: Origin, manifest: bytes) -> Offer:
    hashes = parse_manifest(manifest, str(origin / MANIFEST))
    if reserved := {MANIFEST, MARKER} & hashes.keys():
        raise DanteError(f"{origin / MANIFEST}: may not list {min(reserved)}")
    descriptor = _record(origin, DESCRIPTOR, hashes)
    try:
        stated: dict[str, Any] = {
            r["path"]: r["bytes"] for r in json.loads(descriptor)["resources"]
        }
        stated[DESCRIPTOR] = len(descriptor)
        sizes = {name: max(int(stated[name]), 0) for name in hashes}
        provenance = json.loads(_record(origin, PROVENANCE, hashes))
        dataset, version = provenance["dataset"], provenance["version"]
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        raise DanteError(
            f"{origin}: {DESCRIPTOR} and {PROVENANCE} do not describe it ({error!r})"
        ) from error
    require_release_name(dataset, version, str(origin / PROVENANCE))
    limits.require_at_most(limits.LARGEST_RELEASE, sum(sizes.values()), "bytes", origin)
    return Offer(origin, dataset, version, manifest, hashes, sizes)


def _record(origin: Origin, name: str, hashes: dict[str, str]) -> bytes:
    data = (origin / name).read()
    if data is None or hashlib.sha256(data).hexdigest() != hashes.get(name):
        raise DanteError(f"{origin / name}: is missing, or does not match {MANIFEST}")
    return data
