"""A regression case's page: what it is made of, why it cannot be evaluated, and changing or deleting it."""

from pydantic import Field

from beacon_gate.agents.record import Name
from beacon_gate.fleet import cases, subscriptions, summaries
from beacon_gate.fleet.api import plain_refusal
from beacon_gate.fleet.cases import CaseChange, CasePage
from beacon_gate.fleet.workspace import Page
from beacon_gate.harness.regression.items import STORED, Evaluator, Item
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.fields import Text, validated
from beacon_gate.protocol.refusals import invalid_field
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.server.dashboard.evaluator_form import EVALUATOR_TYPES, EvaluatorForm
from beacon_gate.server.dashboard.providers import own_models
from beacon_gate.server.dashboard.routing import GATES, HOME, go_to, perform, show, view
from beacon_gate.server.exchange import Response
from beacon_gate.server.keyed import Caller

_CASE = f"{HOME}/cases/{{caseId}}"


class CaseForm(EvaluatorForm):
    """`replaces` and `removes` count the case's evaluators from 1. Any other is added to the last turn."""

    name: Name | None = None
    agent_id: Text | None = None
    input: str | None = None
    replaces: int | None = Field(default=None, ge=1)
    removes: int | None = Field(default=None, ge=1)

    def change(self, item: Item) -> CaseChange:
        given = self.model_dump(include={"name", "agent_id", "input"}, exclude_none=True)
        if (evaluator := self.given_evaluator()) or self.removes:
            given |= _with_evaluator(item, self.removes or self.replaces, None if self.removes else evaluator)
        return validated(CaseChange, given, plain_refusal)


def _with_evaluator(item: Item, number: int | None, new: Evaluator | None) -> JsonObject:
    checks = [list(turn.checks) for turn in item.turns]
    places = [(own, at) for own in checks for at in range(len(own))]
    if number and number > len(places):
        raise invalid_field("replaces", "The case has no such assertion")
    own, at = places[number - 1] if number else (checks[-1], len(checks[-1]))
    own[at : at + 1] = [new] if new else []
    later = [
        {"input": turn.input, "evaluators": own} for turn, own in zip(item.then, checks[1:], strict=True)
    ]
    return {"evaluator": None, "evaluators": checks[0], "then": later}


def warned(ctx: Context, caller: Caller, listed: list[fleet_api.Case]) -> list[JsonObject]:
    """Each with its `warning`. A subscription counts as a model, since a run may name it."""
    connections = subscriptions.list_subscriptions(ctx, Page(limit=1))["connections"]
    has_model = bool(connections or own_models(caller))
    return [{**each, "warning": cases.case_warning(each, has_model=has_model)} for each in listed]


def listed_cases(ctx: Context, caller: Caller, page: CasePage) -> JsonObject:
    listed = cases.list_cases(ctx, page)
    return {**listed, "cases": warned(ctx, caller, listed["cases"])}


@view("GET", _CASE)
async def show_case(caller: Caller, case_id: str) -> Response:
    def read(ctx: Context) -> JsonObject:
        [case], item = warned(ctx, caller, [cases.get_case(ctx, case_id)]), _item(ctx, case_id)
        return {
            "case": case,
            "checks": [
                {"turn": number, **check.model_dump(exclude={"value"})}
                for number, turn in enumerate(item.turns, 1)
                for check in turn.checks
            ],
            "script": {"turns": len(item.turns), "repeats": item.repeats, "minPasses": item.min_passes},
            "agents": summaries.agent_names(ctx),
        }

    return await show(caller, "case", types=EVALUATOR_TYPES, **await caller.read(read))


@view("POST", _CASE)
async def change_case(caller: Caller, case_id: str, form: CaseForm) -> Response:
    case = await caller.write(lambda ctx: cases.update_case(ctx, case_id, form.change(_item(ctx, case_id))))
    return go_to(_CASE.format(caseId=case["id"]))


@view("POST", f"{_CASE}/delete")
async def delete_case(caller: Caller) -> Response:
    await perform(caller, cases.delete_case)
    return go_to(GATES)


def _item(ctx: Context, case_id: str) -> Item:
    return Item.model_validate_json(cases.stored_case(ctx, case_id)[-1], context=STORED)
