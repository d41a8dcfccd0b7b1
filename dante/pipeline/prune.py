"""Free the disk of working data that no release or open run needs."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from dante.errors import DanteError
from dante.pipeline.plan import closing_mark, read_plan
from dante.release.checksums import problems
from dante.release.listing import latest
from dante.release.read import LINEAGE, Release, open_release, verify
from dante.sources.cache import DownloadCache
from dante.store.store import Store


@dataclass(frozen=True)
class Pruned:
    freed: int
    """This many bytes were removed."""
    open_runs: int
    """The work of this many failed or killed runs was kept."""


def prune(store: Store, abandon_failed: bool = False) -> Pruned:
    """Remove unneeded working data. Calibrations stay, as they are small and key the shards."""
    if not store.work.is_dir():
        raise DanteError(f"{store.root}: not a store")
    with store.idle():
        plans = _inside(store.plans)
        sound = (plan for plan in plans if not (abandon_failed or problems(plan)))
        kept = [plan for plan in sound if not closing_mark(store, plan).exists()]
        unneeded = [
            *(plan for plan in plans if plan not in kept),
            *_unneeded_results(store, kept),
            *_inside(store.closed_plans),
            *_inside(store.unfinished),
        ]
        freed = DownloadCache(store.downloads).clear() + sum(map(_remove, unneeded))
    return Pruned(freed, len(kept))


def _unneeded_results(store: Store, open_plans: list[Path]) -> list[Path]:
    folders = (latest(dataset) for dataset in store.releases.glob("*/"))
    releases = [open_release(verify(folder)) for folder in folders if folder]
    keys = {key for release in releases for key in release.table("shards")["key"]}
    # A plan does not know its shards' keys, so it keeps every version of them.
    labels = {shard.label for plan in open_plans for shard in read_plan(plan).plan.shards}
    records = store.releases.glob(f"*/*/{LINEAGE}")
    published = {Release(record.parent).record(LINEAGE)["fingerprint"] for record in records}
    return [
        *(
            shard
            for shard in _inside(store.shards)
            if shard.name not in keys and shard.name.rpartition("-")[0] not in labels
        ),
        *(
            catalogue
            for catalogue in _inside(store.catalogues)
            if catalogue.name.partition("-")[0] in published or not open_plans
        ),
    ]


def _inside(folder: Path) -> list[Path]:
    return list(folder.glob("*/"))


def _remove(folder: Path) -> int:
    size = sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())
    shutil.rmtree(folder)
    return size
