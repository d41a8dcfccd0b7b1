"""These automations make the Prefect server act when a run fails or its worker vanishes."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any
from uuid import UUID

from prefect.client.orchestration import SyncPrefectClient
from prefect.events.schemas.automations import AutomationCore
from prefect.exceptions import ObjectNotFound

from dante.errors import DanteError

CRASH_SILENT_RUNS = "DANTE: mark silent runs as crashed"
CRASH_UNSTARTED_RUNS = "DANTE: mark runs that never start as crashed"
NOTIFY = "DANTE: notify of failures"
LONGEST_SILENCE = timedelta(minutes=10)
"""A run sends a heartbeat every three minutes."""
LONGEST_START = timedelta(hours=2)
"""This counts from when a worker claims a run; a pod may wait an hour for a GPU."""


def crash_silent_runs(client: SyncPrefectClient, deployments: Iterable[UUID]) -> None:
    """Mark a run as crashed when its machine dies, or it would hold its place in the pool."""
    watches = (
        (CRASH_SILENT_RUNS, "heartbeat", "heartbeat", LONGEST_SILENCE),
        (CRASH_UNSTARTED_RUNS, "Pending", "Running", LONGEST_START),
    )
    action = {"type": "change-flow-run-state", "state": "CRASHED", "message": "Its worker is gone."}
    runs = _runs_of(deployments)
    for name, after, expected, within in watches:
        trigger = {
            **runs,
            "posture": "Proactive",
            "after": _events(after),
            "expect": _events(expected, "Completed", "Failed", "Cancelled", "Crashed"),
            "within": within,
        }
        _apply(client, name, trigger, action)


def notify_of_failures(client: SyncPrefectClient, deployments: Iterable[UUID], block: UUID) -> None:
    trigger = {
        **_runs_of(deployments),
        "posture": "Reactive",
        "expect": _events("Failed", "Crashed"),
    }
    action = {
        "type": "send-notification",
        "block_document_id": block,
        "subject": "DANTE: {{ flow_run.name }} needs attention",
        "body": "{{ flow_run.state.message }}\n{{ flow_run|ui_url }}",
    }
    _apply(client, NOTIFY, trigger, action)


def find_notification_block(client: SyncPrefectClient, slug: str) -> UUID:
    kind, _, name = slug.partition("/")
    unknown = f"{slug}: the server has no such block; name one as TYPE/NAME"
    if not (kind and name):
        raise DanteError(unknown)
    try:
        block = client.read_block_document_by_name(name, kind, include_secrets=False)
    except ObjectNotFound as error:
        raise DanteError(unknown) from error
    if not block.block_schema or "notify" not in block.block_schema.capabilities:
        raise DanteError(f"{slug}: not a notification block")
    return block.id


def _events(*names: str) -> list[str]:
    return [f"prefect.flow-run.{name}" for name in names]


def _runs_of(deployments: Iterable[UUID]) -> dict[str, Any]:
    return {
        "type": "event",
        "match": {"prefect.resource.id": "prefect.flow-run.*"},
        "match_related": {
            "prefect.resource.role": "deployment",
            "prefect.resource.id": [f"prefect.deployment.{each}" for each in deployments],
        },
        "for_each": ["prefect.resource.id"],
    }


def _apply(
    client: SyncPrefectClient, name: str, trigger: dict[str, Any], action: dict[str, Any]
) -> None:
    wanted = AutomationCore.model_validate({"name": name, "trigger": trigger, "actions": [action]})
    if existing := client.read_automations_by_name(name):
        client.update_automation(existing[0].id, wanted)
    else:
        client.create_automation(wanted)
