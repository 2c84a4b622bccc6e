"""Reading traces. A read gives summaries only: a payload leaves the store only to be replayed."""

from typing import Literal

from beacon_gate.agents.record import Record
from beacon_gate.fleet.agents import require_agent
from beacon_gate.fleet.api import V1, operation
from beacon_gate.fleet.workspace import AgentPage, Table, not_found
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.fields import Text
from beacon_gate.protocol.refusals import Code, invalid_field
from beacon_gate.store.interface import Row

EVENTS_SHOWN = 1000

_TRACES = Table(
    "traces",
    "trace",
    """SELECT id, trace_id, agent_id, deployment, version, first_at_ms, last_at_ms,
              events, errors, failed_assertions, timed, latency_ms FROM traces""",
)
_WITH_STATUS = {
    None: "TRUE",
    "ok": "errors + failed_assertions = 0",
    "error": "errors + failed_assertions > 0",
}


class TracePage(AgentPage):
    """A trace's `status` is `error` if it has an error or a failed assertion."""

    status: Literal["ok", "error"] | None = None


class WhoseTrace(Record):
    """`agentId` is needed only if several agents reported this trace."""

    agent_id: Text | None = None


@operation("GET", f"{V1}/traces", Code.NOT_FOUND, role="viewer")
def list_traces(ctx: Context, page: TracePage) -> fleet_api.Traces:
    """List the traces."""
    require_agent(ctx, page.agent_id)
    rows, cursor = _TRACES._replace(condition=_WITH_STATUS[page.status]).page(
        ctx, page, agent_id=page.agent_id
    )
    return {"traces": list(map(_summary, rows)), "nextCursor": cursor}


def find_trace(ctx: Context, trace_id: str, agent_id: str | None) -> fleet_api.TraceSummary:
    rows = ctx.tx.all(f"{_TRACES.select} WHERE trace_id = ? AND workspace_id = ?", trace_id, ctx.workspace)
    found = [each for each in map(_summary, rows) if agent_id in (None, each["agentId"])]
    if not found:
        raise not_found("trace", "traceId")
    if found[1:]:
        raise invalid_field("agentId", "Several agents reported this trace. Say which")
    return found[0]


def row_of_trace(ctx: Context, trace_id: str, agent_id: str | None) -> str:
    """The Gate's own ID of it. Its agent is locked, so until the commit nobody else changes or deletes it."""
    ctx.tx.lock("agents", agent_id := find_trace(ctx, trace_id, agent_id)["agentId"])
    if row := ctx.tx.one("SELECT id FROM traces WHERE trace_id = ? AND agent_id = ?", trace_id, agent_id):
        return str(row[0])
    raise not_found("trace", "traceId")


@operation("GET", f"{V1}/traces/{{traceId}}", role="viewer", is_tool=True)
def get_trace(ctx: Context, trace_id: str, whose: WhoseTrace) -> fleet_api.Trace:
    """Read a trace's summary and its events, without their payloads."""
    summary = find_trace(ctx, trace_id, whose.agent_id)
    rows = ctx.tx.all(
        """SELECT event_id, kind, name, status, passed, latency_ms, at_ms FROM trace_events
           WHERE agent_id = ? AND trace_id = ? ORDER BY at_ms, arrival LIMIT ?""",
        summary["agentId"],
        trace_id,
        EVENTS_SHOWN,
    )
    events: list[fleet_api.EventSummary] = [
        {
            "eventId": event_id,
            "kind": kind,
            "name": name,
            "status": status,
            "passed": None if passed is None else bool(passed),
            "latencyMs": latency_ms,
            "occurredAt": at_ms,
        }
        for event_id, kind, name, status, passed, latency_ms, at_ms in rows
    ]
    return {**summary, "events": events}


def _summary(row: Row) -> fleet_api.TraceSummary:
    _, trace_id, agent_id, deployment, version, first, last, events, errors, failed, timed, latency_ms = row
    return {
        "traceId": trace_id,
        "agentId": agent_id,
        "deployment": deployment,
        "version": version,
        "status": "error" if errors or failed else "ok",
        "eventCount": events,
        "errors": errors,
        "failedAssertions": failed,
        "meanLatencyMs": round(latency_ms / timed) if timed else None,
        "firstEventAt": first,
        "lastEventAt": last,
    }
