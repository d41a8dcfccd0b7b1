"""`dante prune`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from dante.cli.options import Store


def prune(
    store: Store = Path("store"),
    abandon_failed: Annotated[
        bool, Option("--abandon-failed", help="Also remove the work of runs that never finished.")
    ] = False,
) -> None:
    """Remove working data that no release or open run needs. Releases are never removed."""
    from dante.release.store import Store as WorkingStore
    from dante.tasks import prune as pruning

    pruned = pruning.prune(WorkingStore(store.resolve()), abandon_failed)
    print(f"Freed {pruned.freed / 1e6:,.1f} MB.")
    if pruned.open_runs:
        print(f"Unfinished runs, whose work is kept unless --abandon-failed: {pruned.open_runs}.")
