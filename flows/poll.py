"""This scheduled flow looks for new strain at GWOSC."""

from pathlib import Path
from typing import Annotated

from prefect import flow
from prefect.artifacts import create_markdown_artifact

from dante.errors import DanteError
from dante.pipeline.request import About, Destination, StoreFolder
from dante.release.listing import latest
from dante.report import markdown
from dante.store.store import Store
from dante.tasks.launch import compare, launch_release, list_runs, release_under_way
from dante.tasks.steps import mirror_releases


@flow(name="dante-poll")
def poll(
    store: StoreFolder,
    follow: Annotated[
        list[str] | None,
        About("Runs to publish although GWOSC had them before the first poll."),
    ] = None,
    publish_to: Destination = None,
) -> None:
    """Launch a release for each of GWOSC's runs that has new or revised files."""
    working = Store(Path(store))
    outcomes, failures = {}, []
    if publish_to and working.releases.is_dir():
        try:
            mirror_releases(working, publish_to)
        except DanteError as error:
            failures.append(str(error))

    awaited = None
    for run in list_runs(working, follow or []):
        is_first = not latest(working.releases / run)
        # A first release pins the preceding run as its reference for good, so it waits for it.
        if is_first and awaited:
            outcomes[run] = f"waits for the first release of {awaited}"
            continue
        try:
            outcome = _catch_up(working, run)
        except DanteError as error:
            failures.append(outcome := str(error))
        outcomes[run] = outcome or "nothing new"
        if is_first and outcome:
            awaited = run

    create_markdown_artifact(markdown.table(["Run", "Outcome"], outcomes.items()), "dante-poll")
    if failures:
        raise DanteError("\n".join(failures))


def _catch_up(store: Store, run: str) -> str | None:
    """Launch the run's release if it is due, and say what is being done, or give None."""
    if flow_run := release_under_way(store, run):
        return f"flow run {flow_run.id} is under way"
    news = compare(store, run)
    if not news.changes:
        return None
    flow_run = launch_release(store, news)
    return (
        f"files added: {news.added}, revised: {news.revised}, withdrawn: {news.withdrawn}; "
        f"flow run {flow_run.id} is {flow_run.state_name}"
    )
