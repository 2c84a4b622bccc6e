"""The list of regression cases, and the history of their runs."""

from collections import Counter

from beacon_gate.agents.record import Record
from beacon_gate.fleet import datasets, regression_runs, subscriptions, summaries
from beacon_gate.fleet.cases import CASES, CasePage
from beacon_gate.fleet.regression_runs import NewGate
from beacon_gate.fleet.workspace import PAGE_ROWS, Page, not_found
from beacon_gate.harness.report import report_json
from beacon_gate.operation import Context
from beacon_gate.protocol.fields import Text
from beacon_gate.protocol.refusals import Refusal
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.server.dashboard.cases import listed_cases
from beacon_gate.server.dashboard.routing import GATES, LISTED, attachment, go_to, show, view
from beacon_gate.server.exchange import Response
from beacon_gate.server.keyed import Caller

_RUN = f"{GATES}/{{gateRunId}}"
_BRANCH = "dashboard"


class Cursors(Record):
    gates: Text | None = None
    cases: Text | None = None


@view("GET", GATES)
async def history(caller: Caller, cursors: Cursors) -> Response:
    def read(ctx: Context) -> JsonObject:
        return {
            "gates": regression_runs.list_regression_runs(ctx, Page(limit=LISTED, cursor=cursors.gates)),
            "cases": listed_cases(ctx, caller, CasePage(limit=LISTED, cursor=cursors.cases)),
            "suites": datasets.list_suites(ctx, Page(limit=PAGE_ROWS))["suites"],
            "connections": subscriptions.list_subscriptions(ctx, Page(limit=PAGE_ROWS))["connections"],
            "is_unlisted": not ctx.has_gates_models,
        }

    return await show(caller, "gates", cursors, **await caller.read(read))


@view("POST", GATES)
async def start_regression_run(caller: Caller, asked: NewGate) -> Response:
    """On a branch of its own, so that a try by hand does not become the baseline of CI."""
    run_id = await caller.write(
        regression_runs.start_regression_run, asked.model_copy(update={"branch": _BRANCH})
    )
    return go_to(_RUN.format(gateRunId=run_id))


@view("GET", _RUN)
async def show_regression_run(caller: Caller, run_id: str) -> Response:
    def read(ctx: Context) -> JsonObject:
        run = regression_runs.get_regression_run(ctx, run_id)
        results = run["report"]["cases"] if run["report"] else []
        said = regression_runs.get_causes(ctx, run_id)["causes"]
        reasons = {each["caseId"]: said.get(each["caseId"], each["reason"]) for each in results}
        errors = Counter(each["reason"] for each in results if each["verdict"] == "error")
        unpassed = (each["caseId"] for each in results if each["verdict"] != "pass")
        return {
            "gate": run,
            "reasons": reasons,
            "errors": errors,
            "agents": summaries.agent_names(ctx, archived_too=True),
            "editable": {each for each in unpassed if _exists(ctx, each)},
        }

    return await show(caller, "gate", **await caller.read(read))


def _exists(ctx: Context, case_id: str) -> bool:
    try:
        return bool(CASES.find(ctx, case_id))
    except Refusal:
        return False


@view("GET", f"{_RUN}/result")
async def download_result(caller: Caller, run_id: str) -> Response:
    run = await caller.read(regression_runs.get_regression_run, run_id)
    if run["report"] is None:
        raise not_found("result")
    return attachment(f"{run['id']}.json", report_json(run["report"]).encode(), "application/json")


@view("POST", f"{_RUN}/cancel")
async def cancel_regression_run(caller: Caller, run_id: str) -> Response:
    run = await caller.write(regression_runs.cancel_regression_run, run_id)
    return go_to(_RUN.format(gateRunId=run["id"]))
