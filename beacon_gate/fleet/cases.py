"""Regression cases. Their inputs and expected values are replayed, and never shown."""

import json
from collections.abc import Sequence

from pydantic import JsonValue, ValidationError

from beacon_gate.agents.record import Name
from beacon_gate.fleet.agents import hold_agent, require_agent
from beacon_gate.fleet.api import EXISTED, V1, operation
from beacon_gate.fleet.deletion import begin_deletion
from beacon_gate.fleet.row_deletion import Deletion, remove_case
from beacon_gate.fleet.workspace import AgentPage, Table
from beacon_gate.harness.regression.items import (
    NO_EVALUATOR,
    STORED,
    Evaluator,
    Item,
    Script,
    name_of,
)
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.canonical import jcs, jcs_digest
from beacon_gate.protocol.encoding import new_ordered_id
from beacon_gate.protocol.fields import Text
from beacon_gate.protocol.harness_reports import CaseResult
from beacon_gate.protocol.refusals import Code, invalid_field
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Row, Tx

CASES = Table(
    "cases",
    "case",
    """SELECT id, name, agent_id, suite_id, trace_id, evaluator, last_verdict, created_at_ms,
              (SELECT shown FROM agents WHERE agents.id = agent_id) FROM cases""",
)
_ITEMS = Table("cases", "case", "SELECT id, name, agent_id, item FROM cases")
_NOT = "not "
"""Begins the column `evaluator` of a negated case, so that a list need not read each item."""


class NewCase(Script):
    agent_id: Text
    name: Name | None = None


class CaseChange(Script):
    """What is left out stays as it is. `evaluator` and `evaluators` replace each other."""

    agent_id: Text | None = None
    name: Name | None = None
    input: JsonValue = None


class CasePage(AgentPage):
    suite_id: Text | None = None


@operation("POST", f"{V1}/cases", Code.NOT_FOUND, status=201, other_status=EXISTED)
def create_case(ctx: Context, case: NewCase) -> tuple[fleet_api.Case, bool]:
    """Make a case of an input and what must hold of the reply."""
    hold_agent(ctx, case.agent_id)
    return add_case(ctx, _item(id=case.name, **_given(case)), case.agent_id)


@operation("PATCH", f"{V1}/cases/{{caseId}}")
def update_case(ctx: Context, case_id: str, change: CaseChange) -> fleet_api.Case:
    """Replace a case with a changed one. That has a new ID, so no run compares it with the old."""
    old = get_case(ctx, case_id)
    hold_agent(ctx, change.agent_id or old["agentId"])
    stored = Item.model_validate_json(stored_case(ctx, case_id)[-1], context=STORED)
    members = dict(stored) | {"id": change.name or stored.id}
    if change.evaluator or change.evaluators:
        members |= {"evaluator": None, "evaluators": ()}
    digest, is_new = insert_case(
        ctx,
        _item(**members | _given(change)).canonical,
        change.agent_id or old["agentId"],
        suite_id=old["suiteId"],
        trace_id=old["traceId"],
    )
    new = _by_digest(ctx, digest)
    if is_new:
        ctx.tx.execute("UPDATE suites SET case_count = case_count + 1 WHERE id = ?", old["suiteId"])
        ctx.audit("case.created", new["id"])
    if new["id"] != case_id and remove_case(ctx.tx, case_id):
        ctx.audit("case.deleted", case_id)  # Not in the journal, or a restore would leave neither of the two.
    return new


def case_warning(case: fleet_api.Case, *, has_model: bool) -> str | None:
    """Why every run of it would be an error."""
    if case["agentStatus"] == "observed":
        return "Its agent has no endpoint, so a run of it is an error. Give the agent one."
    if case["evaluator"] == "judge" and not has_model:
        return "Only a judge can evaluate it, and there is no model. Set one, or change its evaluator."
    return None


def as_item(name: str | None, given: JsonValue, evaluator: Evaluator) -> Item:
    return _item(id=name, input=given, evaluator=evaluator)


def _given(script: Script) -> JsonObject:
    return {name: getattr(script, name) for name in script.model_fields_set & Script.model_fields.keys()}


def _item(**members: object) -> Item:
    try:
        return Item.model_validate(members)
    except ValidationError as error:
        wrong = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise invalid_field("evaluator" if wrong == NO_EVALUATOR else "input", wrong) from None


def add_case(
    ctx: Context, item: Item, agent_id: str, trace_id: str | None = None
) -> tuple[fleet_api.Case, bool]:
    """The case, and whether it is new."""
    digest, is_new = insert_case(ctx, item.canonical, agent_id, trace_id=trace_id)
    case = _by_digest(ctx, digest)
    if is_new:
        ctx.audit("case.promoted" if trace_id else "case.created", case["id"])
    return case, is_new


def insert_case(
    ctx: Context,
    canonical: JsonObject,
    agent_id: str | None,
    *,
    suite_id: str | None = None,
    trace_id: str | None = None,
) -> tuple[str, bool]:
    digest = jcs_digest([ctx.workspace, agent_id, suite_id, trace_id, canonical])
    chief = Item.model_validate(canonical, context=STORED).chief_check
    return digest, bool(
        ctx.tx.change(
            """INSERT INTO cases
               (id, workspace_id, digest, name, agent_id, suite_id, trace_id, evaluator, created_at_ms, item)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
            *(
                new_ordered_id("case", ctx.now),
                ctx.workspace,
                digest,
                name_of(canonical),
                agent_id,
                suite_id,
                trace_id,
            ),
            *(_NOT * chief.negate + chief.type, ctx.now.ms, jcs(canonical).decode()),
        )
    )


@operation("GET", f"{V1}/cases/{{caseId}}", role="viewer")
def get_case(ctx: Context, case_id: str) -> fleet_api.Case:
    """Read a case, without its input."""
    return _case(CASES.find(ctx, case_id))


@operation("GET", f"{V1}/cases", Code.NOT_FOUND, role="viewer", is_tool=True)
def list_cases(ctx: Context, page: CasePage) -> fleet_api.Cases:
    """List the regression cases, without their inputs."""
    require_agent(ctx, page.agent_id)
    if page.suite_id is not None:
        Table("suites", "suite", "SELECT id FROM suites").find(ctx, page.suite_id, "suiteId")
    rows, cursor = CASES.page(ctx, page, agent_id=page.agent_id, suite_id=page.suite_id)
    return {"cases": list(map(_case, rows)), "nextCursor": cursor}


@operation("DELETE", f"{V1}/cases/{{caseId}}", erases=True)
def delete_case(ctx: Context, case_id: str) -> fleet_api.Deleted:
    """Take a case out of later regression runs."""
    # A regression run that is under way has its own copy.
    CASES.find(ctx, case_id)
    begin_deletion(ctx, Deletion("case", str(ctx.workspace), case_id))
    return {"id": case_id, "deleted": True}


def stored_case(ctx: Context, case_id: str, field: str | None = None) -> Row:
    """Its ID, name, agent and the JSON of its item."""
    return _ITEMS.find(ctx, case_id, field)


def note_verdicts(tx: Tx, results: Sequence[CaseResult]) -> None:
    """Not those of a case that was run on another agent than its own."""
    note = "UPDATE cases SET last_verdict = ? WHERE id = ? AND (agent_id IS NULL OR agent_id = ?)"
    for each in sorted(results, key=lambda each: each["caseId"]):
        tx.execute(note, each["verdict"], each["caseId"], each["agentId"])


def _by_digest(ctx: Context, digest: str) -> fleet_api.Case:
    return _case(ctx.tx.all(f"{CASES.select} WHERE digest = ?", digest)[0])


def _case(row: Row) -> fleet_api.Case:
    case_id, name, agent_id, suite_id, trace_id, evaluator, last_verdict, created_at_ms, shown = row
    agent = json.loads(shown or "{}")
    return {
        "id": case_id,
        "name": name,
        "agentId": agent_id,
        "agentName": agent.get("name"),
        "agentStatus": agent.get("status"),
        "suiteId": suite_id,
        "traceId": trace_id,
        "evaluator": evaluator.removeprefix(_NOT),
        "negate": evaluator.startswith(_NOT),
        "lastVerdict": last_verdict,
        "createdAt": created_at_ms,
    }
