"""The overview, and evaluations."""

from typing import NamedTuple, get_args

from beacon_gate.fleet import runs, subscriptions, summaries
from beacon_gate.fleet.runs import NewRun, RunSettings
from beacon_gate.fleet.summaries import TREND_RUNS, FleetPage
from beacon_gate.fleet.workspace import PAGE_ROWS, Page
from beacon_gate.harness import wording
from beacon_gate.harness.engine.plan import Suite
from beacon_gate.harness.report import report_json, worst_first
from beacon_gate.operation import Context
from beacon_gate.ops.witnessing.overview import log_key, read_overview
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.fields import Text
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.server.dashboard.routing import HOME, attachment, go_to, show, view
from beacon_gate.server.exchange import Response
from beacon_gate.server.keyed import Caller
from beacon_gate.study.holds import hold_of
from beacon_gate.study.progress import count_participants, count_withdrawn
from beacon_gate.study.studies import get_study, study_ids

_RUN = "/runs/{runId}"


class Card(NamedTuple):
    """An agent's runs, newest first. `scored` is the last with a score, and `ended` a later one without."""

    under_way: list[fleet_api.Run]
    completed: list[fleet_api.Run]
    scored: fleet_api.Run | None
    ended: fleet_api.Run | None


class RunForm(RunSettings):
    """Without an agent, it is for all of them."""

    agent_id: Text | None = None


@view("GET", HOME)
async def overview(caller: Caller, page: FleetPage) -> Response:
    def read(ctx: Context) -> JsonObject:
        studies = [get_study(ctx.tx, each) for each in study_ids(ctx.tx, ctx.workspace)]
        fleet = summaries.list_agents(ctx, page)
        return {
            "studies": [
                (each, count_participants(ctx.tx, each), count_withdrawn(ctx.tx, each)) for each in studies
            ],
            "held": {each.id for each in studies if hold_of(ctx.tx, each.id) == "waiting"},
            "witnessing": read_overview(ctx.tx),
            "log_key": str(log_key(ctx.tx)),
            "fleet": fleet,
            "cards": {each["id"]: card_of(ctx, each) for each in fleet["agents"]},
            "has_archived": bool(summaries.list_agents(ctx, FleetPage(limit=1, archived=True))["agents"]),
            "metrics": summaries.get_metrics(ctx),
            **run_choices(ctx),
        }

    return await show(caller, "overview", page, **await caller.read(read))


@view("POST", f"{HOME}/runs")
async def start_runs(caller: Caller, asked: RunForm) -> Response:
    if asked.agent_id is None:
        await caller.write(runs.run_all, asked)
        return go_to(HOME)
    run = await caller.write(runs.run_suite, NewRun.model_validate(asked.model_dump()))
    return go_to(f"/runs/{run['id']}")


@view("GET", _RUN)
async def show_run(caller: Caller, run_id: str) -> Response:
    def read(ctx: Context) -> JsonObject:
        run = runs.get_run(ctx, run_id)
        report = runs.get_run_report(ctx, run["id"]) if run["status"] == "completed" else None
        entries = worst_first(report) if report else []
        return {
            "run": run,
            "agent": summaries.get_agent(ctx, run["agentId"]),
            "report": report,
            "entries": entries,
            "others": [each for each in runs.unfinished_runs(ctx, run["agentId"]) if each["id"] != run_id],
        }

    return await show(caller, "run", harness=wording, **await caller.read(read))


@view("GET", f"{_RUN}/report")
async def download_report(caller: Caller, run_id: str) -> Response:
    report = await caller.read(lambda ctx: report_json(runs.get_run_report(ctx, run_id)))
    return attachment(f"{run_id}.json", report.encode(), "application/json")


@view("POST", f"{_RUN}/cancel")
async def cancel_run(caller: Caller, run_id: str) -> Response:
    return go_to(f"/runs/{(await caller.write(runs.cancel_run, run_id))['id']}")


def card_of(ctx: Context, agent: fleet_api.Agent) -> Card:
    completed = runs.recent_runs(ctx, agent["id"], TREND_RUNS, "completed")
    scored = next((each for each in completed if each["score"] is not None), None)
    ended = next((each for each in runs.recent_runs(ctx, agent["id"], 1, "ended") if each != scored), None)
    return Card(runs.unfinished_runs(ctx, agent["id"]), completed, scored, ended)


def run_choices(ctx: Context) -> JsonObject:
    connections = subscriptions.list_subscriptions(ctx, Page(limit=PAGE_ROWS))["connections"]
    return {"suites": get_args(Suite), "connections": connections, "is_unlisted": not ctx.has_gates_models}
