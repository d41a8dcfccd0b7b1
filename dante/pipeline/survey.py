"""Compare what GWOSC has with what the store has published."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dante.errors import DanteError
from dante.hashing import value_hash
from dante.release.listing import latest
from dante.release.read import Release
from dante.sources import gwosc_api as api
from dante.sources.cache import DownloadCache
from dante.sources.gwosc import GwoscSource
from dante.store.store import Store

RUNS_FILE = "runs.json"


@dataclass(frozen=True)
class News:
    """This says how a GWOSC run differs from its latest release. The numbers count files."""

    run: str
    version: str | None
    """This is the version of the latest release, if there is one."""
    added: int
    revised: int
    withdrawn: int
    exclude: list[str]
    """The release excludes these files, and GWOSC has not revised them since."""
    key: str
    """This hash stays the same for as long as neither GWOSC nor the release changes."""

    @property
    def changes(self) -> int:
        return self.added + self.revised + self.withdrawn


def followed_runs(store: Store, follow: Sequence[str], warn: Callable[[str], object]) -> list[str]:
    """List the runs that are named, published from GWOSC or new since the first poll.

    They are in GPS order. `warn` is told of a named run that GWOSC does not list.
    """
    runs = [run.name for run in api.list_runs()]
    store.ensure(store.first_poll, lambda folder: (folder / RUNS_FILE).write_text(json.dumps(runs)))
    old = json.loads((store.first_poll / RUNS_FILE).read_bytes())
    named = {name.casefold() for name in follow}
    if unknown := named - {run.casefold() for run in runs}:
        warn(f"GWOSC lists no run {', '.join(sorted(unknown))} yet")
    followed = []
    for run in runs:
        inputs = _inputs(latest(store.releases / run))
        # A release made from a folder has other checksums, so all its files would look revised.
        is_ours = any("://" in file["origin"] for file in inputs) if inputs else run not in old
        if is_ours or run.casefold() in named:
            followed.append(run)
    return followed


def survey(store: Store, run: str) -> News:
    folder = latest(store.releases / run)
    inputs = _inputs(folder)
    excluded = {
        file["name"]: file["checksum"]
        for file in inputs
        if any(reason == "excluded" for _, reason in file["vetoes"])
    }
    files = GwoscSource(run, DownloadCache(store.downloads)).all_files(excluded)
    if inputs and not files:
        raise DanteError(f"{run}: GWOSC no longer lists any of its files")
    then = {file["name"]: value_hash(file["checksum"], file["vetoes"]) for file in inputs}
    now = {file.name: value_hash(file.checksum, file.vetoes) for file in files}
    version = folder.name if folder else None
    return News(
        run,
        version,
        added=len(now.keys() - then.keys()),
        revised=sum(now[name] != then[name] for name in now.keys() & then.keys()),
        withdrawn=len(then.keys() - now.keys()),
        exclude=[file.name for file in files if excluded.get(file.name) == file.checksum],
        key=value_hash(str(store.root), run, version, now),
    )


def _inputs(release: Path | None) -> list[dict[str, Any]]:
    return Release(release).provenance["inputs"] if release else []
