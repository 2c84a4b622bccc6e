"""Making regression cases of a trace, from its redacted input and its assertions."""

import json
import re
from typing import NamedTuple

from pydantic import JsonValue, ValidationError

from beacon_gate.agents.record import Name
from beacon_gate.fleet.api import EXISTED, V1, operation
from beacon_gate.fleet.cases import add_case, as_item
from beacon_gate.fleet.redaction import REDACTED
from beacon_gate.fleet.traces import EVENTS_SHOWN, WhoseTrace, find_trace, row_of_trace
from beacon_gate.fleet.workspace import not_found
from beacon_gate.harness.regression.items import Evaluator, Item
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.fields import Text
from beacon_gate.protocol.refusals import Code, Refusal, invalid_field
from beacon_gate.protocol.strict_json import JsonObject

_CUT = re.compile(r'"\[cut from [\d,]+ bytes\] ')


class Promotion(WhoseTrace):
    """Without `eventId`: the first assertion that failed, or else the first, or else the last event.

    `name`, `input` and `evaluator` take the place of the trace's own.
    """

    trace_id: Text
    event_id: Text | None = None
    name: Name | None = None
    input: JsonValue = None
    evaluator: Evaluator | None = None


class Draft(NamedTuple):
    """What a trace has for a case of one event. `lacks` says, by a promotion's field, what must be given."""

    event_id: str
    name: str
    input: JsonValue
    evaluator: Evaluator | None
    lacks: dict[str, str]


class _Event(NamedTuple):
    id: str
    kind: str
    name: str | None
    passed: int | None


class _Trace:
    _OWN = "FROM trace_events WHERE agent_id = ? AND trace_id = ?"

    def __init__(self, ctx: Context, trace_id: str, agent_id: str | None) -> None:
        self._tx, self._id = ctx.tx, trace_id
        self.agent_id = find_trace(ctx, trace_id, agent_id)["agentId"]
        listed = f"SELECT event_id, kind, name, passed {self._OWN} ORDER BY at_ms, arrival LIMIT ?"
        self.events = [_Event(*row) for row in ctx.tx.all(listed, self.agent_id, trace_id, EVENTS_SHOWN)]
        self._payloads: dict[str, JsonObject] = {}

    def chosen(self, event_id: str | None) -> _Event:
        if event_id is None:
            assertions = [each for each in self.events if each.passed is not None]
            return min(assertions, key=lambda each: bool(each.passed), default=self.events[-1])
        for each in self.events:
            if each.id == event_id:
                return each
        raise not_found("event", "eventId")

    def draft(self, chosen: _Event, *, is_named: bool = False) -> Draft:
        """The input is the event's, or else that of the nearest turn or run, looking back first."""
        at = self.events.index(chosen)
        nearest = (
            each
            for each in (*reversed(self.events[: at + 1]), *self.events[at + 1 :])
            if each.kind in ("turn", "run") or (each is chosen and (each.kind != "tool" or is_named))
        )
        given = next((each["input"] for each in map(self._payload, nearest) if "input" in each), None)
        lacks = {"input": "No turn of this trace has an input to replay"} if given is None else {}
        if _CUT.search(json.dumps(given)):
            given, lacks = None, {"input": "The trace's input was too large, and was cut. Give it here"}
        own_name = chosen.name if chosen.passed is not None else None
        assertion, evaluator = self._payload(chosen).get("assertion", {}), None
        stored = assertion.get(
            "evaluator", {"type": "judge", "value": assertion.get("criterion") or own_name}
        )
        if REDACTED in json.dumps(stored):
            lacks["evaluator"] = "The trace's own looked like a secret, and was redacted. Give it here"
        else:
            try:
                evaluator = Evaluator.model_validate(stored)
            except ValidationError:
                lacks["evaluator"] = "The trace has no assertion that says what must hold. Give one"
        return Draft(chosen.id, own_name or self._id, given, evaluator, lacks)

    def _payload(self, event: _Event) -> JsonObject:
        if event.id not in self._payloads:
            one = f"SELECT payload {self._OWN} AND event_id = ?"
            [(stored,)] = self._tx.all(one, self.agent_id, self._id, event.id)
            self._payloads[event.id] = json.loads(stored)
        return self._payloads[event.id]


@operation("POST", f"{V1}/cases/from-trace", Code.NOT_FOUND, status=201, other_status=EXISTED, is_tool=True)
def promote_trace(ctx: Context, promotion: Promotion) -> tuple[fleet_api.Case, bool]:
    """Make a case of a trace's redacted input and its assertion."""
    row_of_trace(ctx, promotion.trace_id, promotion.agent_id)
    trace = _Trace(ctx, promotion.trace_id, promotion.agent_id)
    draft = trace.draft(trace.chosen(promotion.event_id), is_named=promotion.event_id is not None)
    given = draft.input if promotion.input is None else promotion.input
    if given is None:
        raise invalid_field("traceId", draft.lacks["input"])
    if (evaluator := promotion.evaluator or draft.evaluator) is None:
        raise invalid_field("evaluator", draft.lacks["evaluator"])
    item = as_item(promotion.name or draft.name, given, evaluator)
    return add_case(ctx, item, trace.agent_id, promotion.trace_id)


def drafts_of(ctx: Context, trace_id: str, agent_id: str) -> list[Draft]:
    """One for each failed assertion, or else for the event that a promotion would choose."""
    trace = _Trace(ctx, trace_id, agent_id)
    failed = [each for each in trace.events if each.passed == 0]
    return [_tried(trace.draft(each)) for each in failed or [trace.chosen(None)]]


def promote_failures(ctx: Context, trace_id: str, agent_id: str) -> list[Draft]:
    """Make a case of each draft that lacks nothing, and return the others."""
    row_of_trace(ctx, trace_id, agent_id)
    drafts = drafts_of(ctx, trace_id, agent_id)
    for draft in drafts:
        if item := _item_of(draft):
            add_case(ctx, item, agent_id, trace_id)
    return [each for each in drafts if each.lacks]


def _item_of(draft: Draft) -> Item | None:
    return None if draft.lacks or not draft.evaluator else as_item(draft.name, draft.input, draft.evaluator)


def _tried(draft: Draft) -> Draft:
    """An input that could not be sent is as good as none."""
    try:
        if "input" not in draft.lacks:
            as_item(draft.name, draft.input, draft.evaluator or Evaluator(type="contains", value="?"))
    except Refusal as refusal:
        why = refusal.detail.partition(": ")[2].rstrip(".")
        return draft._replace(lacks=draft.lacks | {"input": why})
    return draft
