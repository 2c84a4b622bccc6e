"""Deleting the traces, reports, archived agents and audit events that are past their retention."""

from functools import partial

from beacon_gate.fleet.deletion import audit_deletion, begin_deletion, finish_deletion, journal_deletion
from beacon_gate.fleet.row_deletion import Deletion, DeletionTurn, Kind, selects_any
from beacon_gate.identity.api_keys import workspace_ids
from beacon_gate.operation import Context
from beacon_gate.ops.gate import Gate
from beacon_gate.settings import Settings
from beacon_gate.store.interface import Tx

_DAY_MS = 86_400_000


async def delete_outlived(gate: Gate, settings: Settings) -> None:
    """Age is counted to the last midnight in UTC. So a day needs one purge, and few lines in the journal."""
    midnight = gate.clock().ms // _DAY_MS * _DAY_MS
    periods: dict[Kind, int | None] = {
        "trace": settings.trace_retention_days,
        "report": settings.report_retention_days,
        "audit": settings.audit_retention_days,
    }
    for kind, days in periods.items():
        if not days:
            continue
        before_ms = midnight - days * _DAY_MS
        if await gate.store.read(partial(_outlived, kind, before_ms)):
            for deletion in await gate.store.write(partial(_record, gate, kind, before_ms), long=True):
                await _finish(gate, deletion)
    if days := settings.agent_retention_days:
        while agent := await gate.store.write(
            partial(_begin_agent, gate, midnight - days * _DAY_MS), long=True
        ):
            await _finish(gate, agent)


def _outlived(kind: Kind, before_ms: int, tx: Tx) -> list[Deletion]:
    each_workspace = (Deletion(kind, each, before_ms=max(before_ms, 0)) for each in workspace_ids(tx))
    return [each for each in each_workspace if selects_any(tx, each)]


def _record(gate: Gate, kind: Kind, before_ms: int, tx: Tx) -> list[Deletion]:
    deletions, now = _outlived(kind, before_ms, tx), gate.clock()
    for each in deletions:
        audit_deletion(tx, each, now)
    if deletions:
        journal_deletion(tx, gate.journal, deletions[0], now, is_everywhere=True)
    return deletions


def _begin_agent(gate: Gate, before_ms: int, tx: Tx) -> Deletion | None:
    """The update locks the agent, so one that is being restored is spared."""
    oldest = "SELECT MIN(id) FROM agents WHERE archived_at_ms < ?"
    if row := tx.one(
        f"""UPDATE agents SET archived_at_ms = archived_at_ms WHERE id = ({oldest}) AND archived_at_ms < ?
            RETURNING workspace_id, id""",
        *(before_ms, before_ms),
    ):
        ctx = Context(tx, gate.store, gate.journal, lambda: gate.secrets, gate.clock(), row[0])
        return begin_deletion(ctx, Deletion("agent", *row))[0].deletion
    return None


async def _finish(gate: Gate, deletion: Deletion) -> None:
    await finish_deletion(gate.store, lambda tx: DeletionTurn(tx, deletion, gate.clock(), gate.secrets))
