"""Agents as they are shown: each with its latest run, its trend, and what its traces say."""

import json

from pydantic import Field

from beacon_gate.fleet.api import V1, operation
from beacon_gate.fleet.runs import recent_runs
from beacon_gate.fleet.span_losses import span_losses
from beacon_gate.fleet.trace_sums import SUMS
from beacon_gate.fleet.workspace import Page, Table, count_rows
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.store.interface import Row

TREND_RUNS = 8

_SUMS = ("traces", *SUMS)
_SIGNALS = "agents LEFT JOIN agent_signals ON agent_id = agents.id"
_AGENTS = Table(
    "agents",
    "agent",
    f"""SELECT id, external_id, created_at_ms, archived_at_ms, shown, last_at_ms, {", ".join(_SUMS)}
        FROM {_SIGNALS}""",
)


class FleetPage(Page):
    archived: bool = Field(default=False, description="List the archived agents, and not the others")


@operation("GET", f"{V1}/agents/{{agentId}}", role="viewer")
def get_agent(ctx: Context, agent_id: str) -> fleet_api.Agent:
    """Read an agent. Its credential and its prompt are never returned."""
    return _agent(ctx, _AGENTS.find(ctx, agent_id))


@operation("GET", f"{V1}/agents", role="viewer", is_tool=True)
def list_agents(ctx: Context, page: FleetPage) -> fleet_api.Agents:
    """List the agents, each with its latest run, its trend and what its traces show."""
    condition = f"archived_at_ms IS {'NOT NULL' if page.archived else 'NULL'}"
    rows, cursor = _AGENTS._replace(condition=condition).page(ctx, page)
    return {"agents": [_agent(ctx, row) for row in rows], "nextCursor": cursor}


def agent_names(ctx: Context, *, archived_too: bool = False) -> dict[str, str]:
    """By their IDs, newest first."""
    rows = ctx.tx.all(
        "SELECT id, shown, archived_at_ms FROM agents WHERE workspace_id = ? ORDER BY id DESC", ctx.workspace
    )
    return {each: json.loads(shown)["name"] for each, shown, archived in rows if archived_too or not archived}


@operation("GET", "/api/metrics", role="viewer")
def get_metrics(ctx: Context) -> fleet_api.Metrics:
    """Read the workspace's totals."""
    sums = ", ".join(f"CAST(SUM({column}) AS BIGINT)" for column in _SUMS)
    [signal] = ctx.tx.all(
        f"SELECT MAX(last_at_ms), {sums} FROM {_SIGNALS} WHERE workspace_id = ?", ctx.workspace
    )
    jobs = ctx.tx.all(
        "SELECT kind, status, COUNT(*) FROM jobs WHERE workspace_id = ? GROUP BY 1, 2", ctx.workspace
    )
    runs, gates, replays = (
        {status: count for its_kind, status, count in jobs if its_kind == kind}
        for kind in ("run", "gate", "replay")
    )
    return {
        "agents": count_rows(ctx, "agents"),
        "cases": count_rows(ctx, "cases"),
        "datasets": count_rows(ctx, "datasets"),
        "observed": _signal(signal),
        "spanLosses": span_losses(ctx),
        "runs": runs,
        "gates": gates,
        "replays": replays,
    }


def _agent(ctx: Context, row: Row) -> fleet_api.Agent:
    agent_id, external_id, created_at_ms, archived_at_ms, shown = row[:5]
    profile: fleet_api.AgentProfile = json.loads(shown)
    return {
        "id": agent_id,
        "externalId": external_id,
        **profile,
        "createdAt": created_at_ms,
        "archivedAt": archived_at_ms,
        "latestRun": next(iter(recent_runs(ctx, agent_id, 1)), None),
        "trend": [
            {
                "runId": run["id"],
                "suite": run["suite"],
                "score": run["score"],
                "outcome": run["outcome"],
                "finishedAt": run["finishedAt"],
            }
            for run in reversed(recent_runs(ctx, agent_id, TREND_RUNS, "completed"))
        ],
        "observed": _signal(row[5:]),
    }


def _signal(row: Row) -> fleet_api.Signal:
    traces, events, errors, failed_assertions, timed, latency_ms = (each or 0 for each in row[1:])
    return {
        "traces": traces,
        "events": events,
        "errors": errors,
        "failedAssertions": failed_assertions,
        "meanLatencyMs": round(latency_ms / timed) if timed else None,
        "lastEventAt": row[0],
    }
