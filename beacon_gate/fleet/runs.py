"""Evaluations of registered agents: queueing them, and reading how they stand."""

import json
from typing import Annotated, Literal

from pydantic import Field

from beacon_gate.agents.record import Keyword, Record
from beacon_gate.fleet import jobs
from beacon_gate.fleet.agents import (
    held_agent_ids,
    is_archived,
    locked_registration,
    registration_of,
    require_agent,
)
from beacon_gate.fleet.api import V1, operation
from beacon_gate.fleet.registration import Registration
from beacon_gate.fleet.subscriptions import require_model
from beacon_gate.fleet.workspace import AgentPage, Page, Table
from beacon_gate.harness.engine.plan import MOST_SCENARIOS, Suite
from beacon_gate.harness.wording import has_score, standings
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.encoding import new_ordered_id
from beacon_gate.protocol.fields import Text
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Row

Stage = Literal["any", "unfinished", "ended", "completed"]

_STAGES: dict[Stage, str] = {
    "any": "TRUE",
    "unfinished": "finished_at_ms IS NULL",
    "ended": "finished_at_ms IS NOT NULL",
    "completed": "summary IS NOT NULL",
}
_PRESETS = {"full": (50, 4), "quick": (10, 1)}
_ARCHIVED = "The agent is archived. Restore it first."
_NO_USAGE: fleet_api.Usage = {"requests": 0, "inputTokens": 0, "outputTokens": 0}
_NO_RESULT: fleet_api.RunResult = {
    "outcome": None,
    "score": None,
    "scoreInterval": None,
    "scoreDelta": None,
    "previousRunId": None,
    "certified": False,
    "usedModel": None,
    "gates": [],
    "notCovered": [],
}
_RUNS = Table(
    "eval_runs",
    "run",
    f"""SELECT eval_runs.id, agent_id, suite, options, usage, summary, {jobs.JOB_COLUMNS}
        FROM eval_runs JOIN jobs ON jobs.id = job_id""",
)


class RunSettings(Record):
    """`scenarioCount` and `k` override the preset: 50 by 4 for `full`, and 10 by 1 for `quick`."""

    suite: Annotated[Suite, Keyword] = "balanced"
    preset: Literal["full", "quick"] = "full"
    scenario_count: int | None = Field(default=None, ge=1, le=MOST_SCENARIOS, strict=True)
    k: int | None = Field(default=None, ge=1, le=20, strict=True)
    seed: int = Field(default=0, ge=0, lt=2**31, strict=True)
    max_tokens: int | None = Field(default=None, gt=0, lt=2**53, strict=True)
    require_model: bool = False
    subscription_connection_id: Text | None = None


class NewRun(RunSettings):
    agent_id: Text


@operation("POST", f"{V1}/runs", Code.NOT_FOUND, Code.CONFLICT, status=202, is_tool=True)
def run_suite(ctx: Context, run: NewRun) -> fleet_api.Run:
    """Queue an evaluation of an agent that has an endpoint and a prompt."""
    registration = locked_registration(ctx, run.agent_id, "agentId")
    if lack := _ARCHIVED if is_archived(ctx, run.agent_id) else _lack(registration):
        raise Refusal(Code.CONFLICT, f"agentId: {lack}", field="agentId")
    return _queue(ctx, run.agent_id, registration, run)


@operation("POST", f"{V1}/runs/all", Code.NOT_FOUND, Code.CONFLICT, status=202)
def run_all(ctx: Context, settings: RunSettings) -> fleet_api.Batch:
    """Queue an evaluation of every agent that can have one."""
    # In one transaction, so every run is queued before any begins.
    batch: fleet_api.Batch = {"runs": [], "skipped": []}
    for agent_id in held_agent_ids(ctx):
        if lack := _lack(registration := registration_of(ctx, agent_id)):
            batch["skipped"].append({"agentId": agent_id, "reason": lack})
        else:
            batch["runs"].append(_queue(ctx, agent_id, registration, settings))
    if not batch["runs"]:
        raise Refusal(Code.CONFLICT, "No agent has both an endpointUrl and a systemPrompt.")
    return batch


@operation("POST", f"{V1}/runs/{{runId}}/cancel")
def cancel_run(ctx: Context, run_id: str) -> fleet_api.Run:
    """Stop a run. One that has ended stays as it ended."""
    jobs.end_job(ctx, get_run(ctx, run_id)["jobId"], "cancelled")
    return get_run(ctx, run_id)


@operation("GET", f"{V1}/runs/{{runId}}", role="viewer", is_tool=True)
def get_run(ctx: Context, run_id: str) -> fleet_api.Run:
    """Read a run's status and progress and, once it has completed, its score and thresholds."""
    return _run(_RUNS.find(ctx, run_id))


@operation("GET", f"{V1}/runs/{{runId}}/report", Code.CONFLICT)
def get_run_report(ctx: Context, run_id: str) -> JsonObject:
    """Read a completed run's sealed report, with its transcripts and fixes."""
    run = get_run(ctx, run_id)
    if report := jobs.read_report(ctx.tx, run["jobId"]):
        return report
    raise Refusal(Code.CONFLICT, f"The run has no report: its status is {run['status']}.")


@operation("GET", f"{V1}/runs", Code.NOT_FOUND, role="viewer")
def list_evaluations(ctx: Context, page: AgentPage) -> fleet_api.Runs:
    """List the runs."""
    require_agent(ctx, page.agent_id)
    rows, cursor = _RUNS.page(ctx, page, agent_id=page.agent_id)
    return {"runs": list(map(_run, rows)), "nextCursor": cursor}


def recent_runs(ctx: Context, agent_id: str, count: int, stage: Stage = "any") -> list[fleet_api.Run]:
    table = _RUNS._replace(condition=_STAGES[stage])
    return list(map(_run, table.page(ctx, Page.model_construct(limit=count), agent_id=agent_id)[0]))


def unfinished_runs(ctx: Context, agent_id: str) -> list[fleet_api.Run]:
    return recent_runs(ctx, agent_id, jobs.MOST_UNFINISHED, "unfinished")


def run_of_job(ctx: Context, job_id: str) -> tuple[fleet_api.Run, RunSettings]:
    [row] = ctx.tx.all(f"{_RUNS.select} WHERE job_id = ?", job_id)
    return _run(row), RunSettings.model_validate_json(row[3])


def note_usage(ctx: Context, job_id: str, usage: fleet_api.Usage) -> None:
    ctx.tx.execute("UPDATE eval_runs SET usage = ? WHERE job_id = ?", json.dumps(usage), job_id)


def complete_run(ctx: Context, run: fleet_api.Run, report: JsonObject) -> None:
    """A score is compared only with one of the same suite, since another asks other things."""
    result = headline(report)
    before = AgentPage(limit=1, cursor=run["id"])
    completed = _RUNS._replace(condition=_STAGES["completed"])
    for previous in map(_run, completed.page(ctx, before, agent_id=run["agentId"], suite=run["suite"])[0]):
        score, earlier = result["score"], previous["score"]
        are_alike = previous["usedModel"] == result["usedModel"] and has_score(result) and has_score(previous)
        if score is not None and earlier is not None and are_alike:
            result["scoreDelta"], result["previousRunId"] = round(score - earlier, 4), previous["id"]
    ctx.tx.execute("UPDATE eval_runs SET summary = ? WHERE id = ?", json.dumps(result), run["id"])
    note_usage(ctx, run["jobId"], report["usage"])
    jobs.complete_job(ctx, run["jobId"], report)


def headline(report: JsonObject) -> fleet_api.RunResult:
    score = report["score"]
    return {
        **_NO_RESULT,
        "outcome": report["outcome"],
        "score": score and score["value"],
        "scoreInterval": score and [score["low"], score["high"]],
        "certified": report["certified"],
        "usedModel": report["models"] is not None,
        "gates": report["gates"],
        "notCovered": report["notCovered"],
    }


def _lack(registration: Registration) -> str | None:
    if registration.endpoint_url is None:
        return "The agent is only observed. Give it an endpointUrl."
    return None if registration.system_prompt else "The agent has no systemPrompt, which a run is made from."


def _queue(ctx: Context, agent_id: str, registration: Registration, settings: RunSettings) -> fleet_api.Run:
    """The job keeps the registration of this moment, so that an update cannot change a run halfway."""
    count, k = _PRESETS[settings.preset]
    count, k = settings.scenario_count or count, settings.k or k
    options = settings.model_dump(exclude={"agent_id"}) | {"scenarioCount": count, "k": k}
    require_model(ctx, settings.subscription_connection_id, is_needed=settings.require_model)
    state = {"agent": registration.model_dump()}
    job_id = jobs.queue_job(ctx, "run", count * k, settings.subscription_connection_id, state)
    run_id = new_ordered_id("evr", ctx.now)
    ctx.tx.execute(
        """INSERT INTO eval_runs (id, workspace_id, job_id, agent_id, suite, options, usage)
           VALUES (?, ?, ?, ?, ?, ?, ?)""",
        *(
            run_id,
            ctx.workspace,
            job_id,
            agent_id,
            settings.suite,
            json.dumps(options),
            json.dumps(_NO_USAGE),
        ),
    )
    ctx.audit("run.queued", job_id)
    return get_run(ctx, run_id)


def _run(row: Row) -> fleet_api.Run:
    run_id, agent_id, suite, options, usage, summary = row[:6]
    settings = json.loads(options)
    result: fleet_api.RunResult = json.loads(summary) if summary else _NO_RESULT
    if not has_score(result):
        result = {**result, "score": None, "scoreInterval": None, "gates": standings(result)}
    return {
        "id": run_id,
        "agentId": agent_id,
        "suite": suite,
        "scenarioCount": settings["scenarioCount"],
        "k": settings["k"],
        **jobs.job_state(row[6:]),
        **result,
        "usage": json.loads(usage),
    }
