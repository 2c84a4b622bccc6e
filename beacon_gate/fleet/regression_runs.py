"""Regression runs: choosing their cases and their baseline, and reading how they stand."""

import json
from collections.abc import Sequence

from pydantic import Field

from beacon_gate.agents.record import Name, Record
from beacon_gate.fleet import jobs
from beacon_gate.fleet.agents import require_agent
from beacon_gate.fleet.api import V1, operation
from beacon_gate.fleet.cases import note_verdicts, stored_case
from beacon_gate.fleet.datasets import SUITES
from beacon_gate.fleet.subscriptions import require_model
from beacon_gate.fleet.workspace import Page, Table
from beacon_gate.harness.regression.items import MOST_CASES, MOST_REPEATS, STORED, Item
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.canonical import jcs_digest
from beacon_gate.protocol.encoding import new_ordered_id
from beacon_gate.protocol.fields import Text
from beacon_gate.protocol.harness_reports import CaseVerdict
from beacon_gate.protocol.refusals import invalid_field
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Row

CASES_BYTES = 32 * 1024 * 1024

_RUNS = Table(
    "gate_runs",
    "regression run",
    f"""SELECT gate_runs.id, branch, version, suite_id, baseline_id, summary, {jobs.JOB_COLUMNS}
        FROM gate_runs JOIN jobs ON jobs.id = job_id""",
    "branch IS NOT NULL",
)


class NewReplay(Record):
    agent_id: Text | None = Field(
        default=None, description="Run the cases on this agent, and not on their own"
    )
    subscription_connection_id: Text | None = None


class NewGate(NewReplay):
    """It runs `caseIds`, or else the suite, or else `agentId`'s cases, or else all of agents not archived."""

    case_ids: tuple[Text, ...] | None = Field(default=None, max_length=MOST_CASES)
    suite_id: Text | None = None
    version: Name | None = None
    branch: Name | None = Field(default=None, description="By default, the main branch")
    main_branch: Name = "main"
    baseline_gate_run_id: Text | None = None
    repeats: int = Field(default=1, ge=1, le=MOST_REPEATS, description="For each case that does not say")


def start_regression_run(ctx: Context, asked: NewGate) -> str:
    require_agent(ctx, asked.agent_id)
    cases = _with_agents(_chosen_cases(ctx, asked), asked.agent_id)
    digest, branch = _digest(cases), asked.branch or asked.main_branch
    suite_id = asked.suite_id if asked.case_ids is None else None
    baseline_id = _baseline(ctx, asked, digest, branch)
    return _queue(
        ctx, "gate", asked, cases, (branch, asked.version, suite_id, digest, baseline_id), asked.repeats
    )


def start_replay(ctx: Context, case_id: str, replay: NewReplay) -> str:
    require_agent(ctx, replay.agent_id)
    cases = _with_agents([stored_case(ctx, case_id)], replay.agent_id)
    return _queue(ctx, "replay", replay, cases, (None, None, None, _digest(cases), None))


@operation("POST", f"{V1}/gates/{{gateRunId}}/cancel", name="cancel_gate")
def cancel_regression_run(ctx: Context, run_id: str) -> fleet_api.Gate:
    """Stop a regression run. One that has ended stays as it ended."""
    jobs.end_job(ctx, find_run(ctx, run_id)["jobId"], "cancelled")
    return get_regression_run(ctx, run_id)


def find_run(ctx: Context, run_id: str, field: str | None = None) -> fleet_api.GateSummary:
    return _summary(_RUNS.find(ctx, run_id, field))


@operation("GET", f"{V1}/gates/{{gateRunId}}", role="viewer", name="get_gate")
def get_regression_run(ctx: Context, run_id: str) -> fleet_api.Gate:
    """Read a regression run or a replay and, once it has completed, its sealed result."""
    summary = find_run(ctx, run_id)
    return {**summary, "report": jobs.read_report(ctx.tx, summary["jobId"])}


@operation("GET", f"{V1}/gates/{{gateRunId}}/causes", name="get_gate_causes")
def get_causes(ctx: Context, run_id: str) -> fleet_api.Causes:
    """Read why a run's cases were errors, in the agent's own words, which the sealed result leaves out."""
    [(causes,)] = ctx.tx.all("SELECT causes FROM gate_runs WHERE id = ?", find_run(ctx, run_id)["id"])
    return {"causes": json.loads(causes or "{}")}


def as_replay(run: fleet_api.Gate, case_id: str) -> fleet_api.Replay:
    """One that ended with no result is an error."""
    verdict: CaseVerdict | None = "error" if run["finishedAt"] else None
    reason = run["error"]
    if run["report"]:
        verdict, reason = (run["report"]["cases"][0][name] for name in ("verdict", "reason"))
    return {**run, "caseId": case_id, "verdict": verdict, "reason": reason}


@operation("GET", f"{V1}/gates", role="viewer", name="list_gates")
def list_regression_runs(ctx: Context, page: Page) -> fleet_api.Gates:
    """List the regression runs."""
    rows, cursor = _RUNS.page(ctx, page)
    return {"gates": list(map(_summary, rows)), "nextCursor": cursor}


def run_of_job(ctx: Context, job_id: str) -> fleet_api.GateSummary:
    return _summary(ctx.tx.all(f"{_RUNS.select} WHERE job_id = ?", job_id)[0])


def complete_regression_run(ctx: Context, job_id: str, report: JsonObject, causes: dict[str, str]) -> None:
    ctx.tx.execute(
        "UPDATE gate_runs SET summary = ?, causes = ? WHERE job_id = ?",
        json.dumps(headline(report)),
        json.dumps(causes),
        job_id,
    )
    note_verdicts(ctx.tx, report["cases"])
    jobs.complete_job(ctx, job_id, report)


def headline(report: JsonObject) -> JsonObject:
    return {"outcome": report["outcome"], "counts": report["counts"]}


def _chosen_cases(ctx: Context, asked: NewGate) -> list[Row]:
    if asked.case_ids is not None:
        field, case_ids = "caseIds", sorted(set(asked.case_ids))
    else:
        field, test, values = (
            "caseIds",
            "agent_id IN (SELECT id FROM agents WHERE workspace_id = ? AND archived_at_ms IS NULL)",
            [ctx.workspace],
        )
        if asked.suite_id is not None:
            field, test, values = "suiteId", "suite_id = ?", [SUITES.find(ctx, asked.suite_id, "suiteId")[0]]
        elif asked.agent_id:
            field, test, values = "agentId", "agent_id = ?", [asked.agent_id]
        chosen = f"SELECT id FROM cases WHERE workspace_id = ? AND {test} ORDER BY id LIMIT ?"
        case_ids = [case_id for (case_id,) in ctx.tx.all(chosen, ctx.workspace, *values, MOST_CASES + 1)]
    if not case_ids:
        raise invalid_field(field, "This selects no case, and a run with none cannot pass")
    cases, room = [], CASES_BYTES
    for case_id in case_ids:
        cases.append(case := stored_case(ctx, case_id, field))
        if (room := room - len(case[-1])) < 0 or len(cases) > MOST_CASES:
            raise invalid_field(
                field, f"A run has at most {MOST_CASES:,} cases, of {CASES_BYTES:,} bytes in all"
            )
    return cases


def _with_agents(cases: Sequence[Row], agent_id: str | None) -> list[Row]:
    if agent_id is None and not all(own for _, _, own, _ in cases):
        raise invalid_field("agentId", "A case has no agent of its own. Say which to run it on")
    return [(case_id, name, agent_id or own, item) for case_id, name, own, item in cases]


def _digest(cases: Sequence[Row]) -> str:
    return jcs_digest(sorted([case_id, agent_id] for case_id, _, agent_id, _ in cases))


def _baseline(ctx: Context, asked: NewGate, digest: str, branch: str) -> str | None:
    if (pinned := asked.baseline_gate_run_id) is not None:
        if find_run(ctx, pinned, "baselineGateRunId")["status"] != "completed":
            raise invalid_field("baselineGateRunId", "That run has not completed")
        return pinned
    completed = _RUNS._replace(condition="summary IS NOT NULL")
    for each in (branch, asked.main_branch):
        for row in completed.page(ctx, Page(limit=1), cases_digest=digest, branch=each)[0]:
            return str(row[0])
    return None


def _queue(
    ctx: Context, kind: jobs.Kind, request: NewReplay, cases: list[Row], columns: Row, repeats: int = 1
) -> str:
    is_judged = not ctx.has_gates_models and any(_is_judged(item) for *_, item in cases)
    require_model(ctx, request.subscription_connection_id, is_needed=is_judged)
    state = {"cases": cases, "repeats": repeats}
    job_id = jobs.queue_job(ctx, kind, len(cases), request.subscription_connection_id, state)
    run_id = new_ordered_id("gat", ctx.now)
    ctx.tx.execute(
        """INSERT INTO gate_runs
           (id, workspace_id, job_id, branch, version, suite_id, cases_digest, baseline_id)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        *(run_id, ctx.workspace, job_id, *columns),
    )
    ctx.audit(f"{kind}.queued", job_id)
    return run_id


def _is_judged(item: str) -> bool:
    return Item.model_validate_json(item, context=STORED).type == "judge"


def _summary(row: Row) -> fleet_api.GateSummary:
    run_id, branch, version, suite_id, baseline_id, summary = row[:6]
    job = jobs.job_state(row[6:])
    result: JsonObject = {"outcome": "error" if job["finishedAt"] else None, "counts": None}
    result = json.loads(summary) if summary else result
    return {
        "id": run_id,
        "gateRunId": run_id,
        **job,
        "branch": branch,
        "version": version,
        "suiteId": suite_id,
        "baselineGateRunId": baseline_id,
        "outcome": result["outcome"],
        "passed": result["outcome"] == "passed",
        "counts": result["counts"],
    }
