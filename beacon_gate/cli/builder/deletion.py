"""`beacon-gate delete`: a workspace's traces, reports, agents and audit events, for good."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from beacon_gate.cli import options
from beacon_gate.cli.builder.workspace_client import AgentId, BaseUrl, workspace_at
from beacon_gate.cli.options import AsJson, Yes
from beacon_gate.cli.output import confirm_at_terminal, print_json, printable
from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.fleet_api import Removed

app = options.group("delete", "Delete what a Gate keeps of your agents, for good. It takes an admin's key.")

_BEFORE = typer.Option(metavar="TIME", help="All from before a date or an ISO 8601 time. By default in UTC.")
_NOUNS = {
    "agents": "agent",
    "traces": "trace",
    "events": "trace event",
    "cases": "case",
    "reports": "report",
    "auditEvents": "audit event",
}


@app.command("trace")
def delete_trace(
    trace_id: Annotated[str | None, typer.Argument(metavar="[TRACE_ID]", help="The agent's traceId.")] = None,
    before: Annotated[str | None, _BEFORE] = None,
    agent_id: AgentId = None,
    yes: Yes = False,
    base_url: BaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Delete a trace and the cases that were made of it, or the older traces without their cases."""
    _require_one(trace_id, before, "a TRACE_ID")
    with workspace_at(base_url) as client:
        if trace_id is not None:
            _confirm(f"the trace {trace_id}, and the cases that were made of it", yes)
            removed = client.delete_trace(trace_id, agent_id=agent_id)
        else:
            whose = "every agent's" if agent_id is None else f"{agent_id}'s"
            removed = client.delete_traces(_confirmed_time(f"{whose} traces", before, yes), agent_id=agent_id)
    _print_removed(removed, as_json)


@app.command("report")
def delete_report(
    run_id: Annotated[
        str | None,
        typer.Argument(metavar="[RUN_ID]", help="An evaluation's evr_..., or a regression's gat_..."),
    ] = None,
    before: Annotated[str | None, _BEFORE] = None,
    yes: Yes = False,
    base_url: BaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Delete an evaluation or a regression run, or all the older ones. One that is under way stops."""
    _require_one(run_id, before, "a RUN_ID")
    with workspace_at(base_url) as client:
        if run_id is not None:
            _confirm(f"{run_id} and its report", yes)
            removed = (client.delete_gate if run_id.startswith("gat_") else client.delete_run)(run_id)
        else:
            removed = client.delete_reports(
                _confirmed_time("the evaluations and regression runs", before, yes)
            )
    _print_removed(removed, as_json)


@app.command("agent")
def delete_agent(
    agent_id: Annotated[str, typer.Argument(metavar="AGENT_ID", help="From `agent list`.")],
    yes: Yes = False,
    base_url: BaseUrl = None,
    as_json: AsJson = False,
) -> None:
    """Delete an agent, with its traces, its evaluations and its cases."""
    with workspace_at(base_url) as client:
        _confirm(f"the agent {client.get_agent(agent_id)['name']}, its traces, evaluations and cases", yes)
        _print_removed(client.delete_agent(agent_id), as_json)


@app.command("audit-events")
def delete_audit_events(
    before: Annotated[str, _BEFORE], yes: Yes = False, base_url: BaseUrl = None, as_json: AsJson = False
) -> None:
    """Delete the older audit events. It takes an owner's key."""
    with workspace_at(base_url) as client:
        _print_removed(client.delete_audit_events(_confirmed_time("the audit events", before, yes)), as_json)


def _require_one(named: str | None, before: str | None, what: str) -> None:
    if (named is None) == (before is None):
        raise BeaconGateError(f"Give either {what} or --before.")


def _confirm(what: str, is_confirmed: bool) -> None:
    confirm_at_terminal(printable(f"Delete {what}, for good?"), is_confirmed)


def _confirmed_time(what: str, before: str | None, is_confirmed: bool) -> int:
    try:
        given = datetime.fromisoformat(before or "")
    except ValueError:
        raise BeaconGateError("--before is a date such as 2026-01-31, or 2026-01-31T18:00+01:00.") from None
    time = given if given.tzinfo else given.replace(tzinfo=UTC)
    _confirm(f"{what} from before {time.isoformat(' ')}", is_confirmed)
    return min(max(round(1000 * time.timestamp()), 0), 2**44 - 1)


def _print_removed(removed: Removed, as_json: bool) -> None:
    from beacon_gate.reporting.wording import counted

    if as_json:
        print_json(removed)
        return
    gone = [
        counted(count, _NOUNS[name]) for name, count in removed.items() if isinstance(count, int) and count
    ]
    print(f"Deleted: {', '.join(gone)}." if gone else "There was nothing to delete.")
