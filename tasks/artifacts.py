"""These artifacts show a run's progress and results in Prefect's UI."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast
from uuid import UUID

import polars as pl
from prefect import task
from prefect.artifacts import (
    create_link_artifact,
    create_markdown_artifact,
    create_progress_artifact,
    update_progress_artifact,
)
from prefect.cache_policies import NO_CACHE

from dante import progress
from dante.release.coverage import skipped_seconds
from dante.release.read import Release
from dante.report import findings, markdown

LINES_SHOWN = 20


@contextmanager
def shown_progress(name: str, total: float) -> Iterator[Callable[[float], None]]:
    """Show a stage's progress as `progress.stage` does, and as a bar in the UI too."""
    bar = cast(UUID, create_progress_artifact(0.0 if total else 100.0, description=name))
    done = 0.0
    with progress.stage(name, total) as advance_terminal:

        def advance(amount: float) -> None:
            nonlocal done
            advance_terminal(amount)
            before, done = done, done + 100 * amount / total
            if round(done) > round(before):  # each update is a request
                update_progress_artifact(bar, min(round(done), 100))

        yield advance


@task(name="Summarise", cache_policy=NO_CACHE)
def show_release(folder: Path, held: Sequence[str], destination: str | None) -> None:
    release = Release(folder)
    create_markdown_artifact(_quality(release, held), "dante-quality", "Quality")
    create_markdown_artifact(_summary(release), "dante-summary", "Summary")
    address = f"{destination.rstrip('/')}/{release.name}" if destination else str(folder)
    link = address if "://" in address else Path(address).resolve().as_uri()
    create_link_artifact(link, markdown.text(address), "dante-release", "The release")


def _quality(release: Release, held: Sequence[str]) -> str:
    skipped = skipped_seconds(release.windows).items()
    return "\n".join(
        [
            markdown.table(["Expectation", "Result"], ((name, "holds") for name in held)),
            markdown.table(["Skipped as", "Seconds"], ((r, f"{s:,.0f}") for r, s in skipped)),
        ]
    )


def _summary(release: Release) -> str:
    detectors = findings.detector_rows(release.windows, release.events, release.thresholds)
    is_gaussian = any(threshold["nominal"] for threshold in release.thresholds.values())
    notes = [
        findings.CLEAR_AND_FAINT,
        findings.GAUSSIAN if is_gaussian else None,
        findings.merger_warning(release),
    ]
    families = release.families.group_by("status").agg(pl.len(), pl.sum("size")).sort("status")
    parts = [
        f"# {markdown.text(release.name)}\n",
        markdown.table(findings.DETECTOR_HEADINGS, detectors),
        *(f"{markdown.text(note)}\n" for note in notes if note),
        markdown.table(["Status", "Families", "Events"], families.iter_rows()),
    ]
    if len(release.lines):
        parts.append(
            markdown.table(findings.LINE_HEADINGS, findings.line_rows(release.lines, LINES_SHOWN))
        )
        parts.append(findings.count_lines(release.lines, LINES_SHOWN))
    return "\n".join(parts)
