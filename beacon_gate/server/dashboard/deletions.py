"""Deleting an agent, its traces or a report, each after a page that says what will go."""

import json
from collections.abc import Callable

from beacon_gate.fleet import regression_runs, runs, summaries, traces
from beacon_gate.fleet.row_deletion import cases_of_trace
from beacon_gate.operation import Context
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.reporting.wording import counted
from beacon_gate.server.dashboard.routing import AGENT, GATES, HOME, go_to, perform, show, view
from beacon_gate.server.exchange import Response
from beacon_gate.server.fleet import deletions
from beacon_gate.server.fleet.deletions import Older
from beacon_gate.server.keyed import Caller

_AGENT, _TRACES = f"{AGENT}/delete", f"{AGENT}/delete-traces"
_TRACE, _RUN, _GATE = (
    f"{AGENT}/traces/{{traceId}}/delete",
    "/runs/{runId}/delete",
    f"{GATES}/{{gateRunId}}/delete",
)


@view("GET", _AGENT)
async def confirm_agents_deletion(caller: Caller, agent_id: str) -> Response:
    def read(ctx: Context) -> JsonObject:
        agent = summaries.get_agent(ctx, agent_id)
        evaluations, cases = (
            ctx.tx.all(f"SELECT COUNT(*) FROM {table} WHERE agent_id = ?", agent_id)[0][0]
            for table in ("eval_runs", "cases")
        )
        return {"agent": agent, "evaluations": evaluations, "cases": cases}

    return await _ask(caller, "agent", read)


@view("POST", _AGENT)
async def delete_agent(caller: Caller) -> Response:
    await perform(caller, deletions.delete_agent)
    return go_to(HOME)


@view("GET", _TRACES)
async def confirm_traces_deletion(caller: Caller, agent_id: str) -> Response:
    """The form keeps this moment, so a trace that begins while the page is read is not deleted."""
    return await _ask(
        caller, "traces", lambda ctx: {"agent": summaries.get_agent(ctx, agent_id), "now": ctx.now.ms}
    )


@view("POST", _TRACES)
async def delete_traces(caller: Caller, agent_id: str, older: Older) -> Response:
    removed = await perform(caller, deletions.delete_traces, before=older.before, agentId=agent_id)
    count = json.loads(removed)["traces"]
    done = f"Deleted {counted(count, 'trace')}." if count else "No trace was that old, so none was deleted."
    return go_to(AGENT.format(agentId=agent_id), done=done)


@view("GET", _TRACE)
async def confirm_trace_deletion(caller: Caller, agent_id: str) -> Response:
    def read(ctx: Context) -> JsonObject:
        trace = traces.find_trace(ctx, caller.params["traceId"], agent_id)
        cases = cases_of_trace(ctx.tx, caller.key.workspace, agent_id, trace["traceId"])
        return {"agent": summaries.get_agent(ctx, agent_id), "trace": trace, "cases": len(cases)}

    return await _ask(caller, "trace", read)


@view("POST", _TRACE)
async def delete_trace(caller: Caller, agent_id: str) -> Response:
    of_trace = caller._replace(params={"traceId": caller.params["traceId"]})
    await perform(of_trace, deletions.delete_trace, agentId=agent_id)
    return go_to(AGENT.format(agentId=agent_id))


@view("GET", _RUN)
async def confirm_runs_deletion(caller: Caller, run_id: str) -> Response:
    def read(ctx: Context) -> JsonObject:
        run = runs.get_run(ctx, run_id)
        return {"run": run, "agent": summaries.get_agent(ctx, run["agentId"])}

    return await _ask(caller, "run", read)


@view("POST", _RUN)
async def delete_run(caller: Caller, run_id: str) -> Response:
    run = await caller.read(runs.get_run, run_id)
    await perform(caller, deletions.delete_run)
    return go_to(AGENT.format(agentId=run["agentId"]))


@view("GET", _GATE)
async def confirm_gates_deletion(caller: Caller, run_id: str) -> Response:
    return await _ask(caller, "gate", lambda ctx: {"gate": regression_runs.find_run(ctx, run_id)})


@view("POST", _GATE)
async def delete_gate(caller: Caller) -> Response:
    await perform(caller, deletions.delete_gate)
    return go_to(GATES)


async def _ask(caller: Caller, what: str, read: Callable[[Context], JsonObject]) -> Response:
    return await show(caller, "delete", what=what, **await caller.read(read))
