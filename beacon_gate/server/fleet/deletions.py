"""Deleting for good. A request goes on until all is gone, in batches that let other writers through."""

from collections.abc import Callable
from urllib.parse import parse_qsl

from pydantic import Field

from beacon_gate.agents.record import Record
from beacon_gate.fleet import agents, regression_runs, runs, traces
from beacon_gate.fleet.api import V1, operation
from beacon_gate.fleet.deletion import begin_deletion, finish_deletion
from beacon_gate.fleet.row_deletion import Deletion, DeletionTurn, Kind
from beacon_gate.fleet.traces import WhoseTrace
from beacon_gate.fleet.workspace import Table
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.fields import Text
from beacon_gate.protocol.refusals import Code, invalid_field
from beacon_gate.server.keyed import Caller

_AGENTS = Table("agents", "agent", "SELECT id FROM agents")


class Older(Record):
    before: int = Field(
        ge=0, lt=2**44, description="Unix milliseconds. What the Gate stored earlier is deleted"
    )


class OlderTraces(Older):
    """A trace is as old as the first of its events to arrive."""

    agent_id: Text | None = None


@operation("DELETE", f"{V1}/traces/{{traceId}}", role="admin", erases=True)
async def delete_trace(caller: Caller, trace_id: str, whose: WhoseTrace) -> fleet_api.Removed:
    """Delete a trace, and the cases that were made of it."""
    return await _delete_one(caller, "trace", lambda ctx: traces.row_of_trace(ctx, trace_id, whose.agent_id))


@operation("DELETE", f"{V1}/traces", Code.NOT_FOUND, role="admin", erases=True)
async def delete_traces(caller: Caller, older: OlderTraces) -> fleet_api.Removed:
    """Delete the traces that began to arrive before a time. Cases that were made of them stay."""
    if ("agentId", "") in parse_qsl(caller.request.query.decode("latin-1"), keep_blank_values=True):
        raise invalid_field("agentId", "It is empty. To delete every agent's traces, leave it out")
    await caller.read(agents.require_agent, older.agent_id)
    return await _delete_older(caller, "trace", older, older.agent_id)


@operation("DELETE", f"{V1}/runs/{{runId}}", role="admin", erases=True)
async def delete_run(caller: Caller, run_id: str) -> fleet_api.Removed:
    """Delete an evaluation and its report. One that is under way stops."""
    return await _delete_one(caller, "report", lambda ctx: runs.get_run(ctx, run_id)["jobId"])


@operation("DELETE", f"{V1}/gates/{{gateRunId}}", role="admin", erases=True)
async def delete_gate(caller: Caller, run_id: str) -> fleet_api.Removed:
    """Delete a regression run or a replay, and its result. One that is under way stops."""
    return await _delete_one(caller, "report", lambda ctx: regression_runs.find_run(ctx, run_id)["jobId"])


@operation("DELETE", f"{V1}/reports", role="admin", erases=True)
async def delete_reports(caller: Caller, older: Older) -> fleet_api.Removed:
    """Delete the evaluations, regression runs and replays that were queued before a time."""
    return await _delete_older(caller, "report", older)


@operation("DELETE", f"{V1}/agents/{{agentId}}", role="admin", erases=True)
async def delete_agent(caller: Caller, agent_id: str) -> fleet_api.Removed:
    """Delete an agent, with its traces, its evaluations and its cases."""
    return await _delete_one(caller, "agent", lambda ctx: _AGENTS.find(ctx, agent_id)[0])


@operation("DELETE", f"{V1}/audit", role="owner", erases=True)
async def delete_audit_events(caller: Caller, older: Older) -> fleet_api.Removed:
    """Delete the audit events from before a time. A new one says that this was done."""
    return await _delete_older(caller, "audit", older)


async def _delete_one(caller: Caller, kind: Kind, find: Callable[[Context], str]) -> fleet_api.Removed:
    return await _delete(caller, lambda ctx: Deletion(kind, caller.key.workspace, find(ctx)))


async def _delete_older(
    caller: Caller, kind: Kind, older: Older, agent_id: str | None = None
) -> fleet_api.Removed:
    """A time that is still to come means now, or a restore would also delete what is stored later."""
    return await _delete(
        caller,
        lambda ctx: Deletion(kind, caller.key.workspace, None, min(older.before, ctx.now.ms), agent_id),
    )


async def _delete(caller: Caller, chosen: Callable[[Context], Deletion]) -> fleet_api.Removed:
    gate = caller.node.gate
    first, is_more = await caller.write(lambda ctx: begin_deletion(ctx, chosen(ctx)))
    counts = first.counts
    if is_more:
        counts += await finish_deletion(
            gate.store, lambda tx: DeletionTurn(tx, first.deletion, gate.clock(), gate.secrets, first.author)
        )
    return {
        "agents": counts["agents"],
        "traces": counts["traces"],
        "events": counts["events"],
        "cases": counts["cases"],
        "reports": counts["reports"],
        "auditEvents": counts["auditEvents"],
    }
