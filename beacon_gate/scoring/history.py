"""What a run's events say happened. Replaying them also proves that they follow the workflow."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from beacon_gate.protocol.attestation import open_attestation
from beacon_gate.protocol.events import TOOL_EVENTS, Event, EventType, action_digest
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.protocol.tool_calls import ENDPOINT_FAULT
from beacon_gate.scoring.call_history import BY_THE_ENVIRONMENT, CallHistory
from beacon_gate.scoring.timing import Moment
from beacon_gate.tasks import KINDS
from beacon_gate.tasks.answers import Question
from beacon_gate.tasks.kind import Served
from beacon_gate.tasks.terms import page_starts

Decision = Literal["allowed", "denied", "not_requested"]

_BEFORE_THE_START = Moment(0)


@dataclass
class History:
    created: Event
    last: Event
    started: Event | None = None
    attestation: JsonObject | None = None
    action: JsonObject | None = None
    permit: JsonObject | None = None
    decision: Decision = "not_requested"
    counter: int = 0
    submission: JsonObject | None = None
    recorded: dict[str, Any] = field(default_factory=dict)
    """The answers that were sent one at a time."""
    broken_off: set[str] = field(default_factory=set)
    """The questions whose reply says that the model's endpoint failed."""
    moment: Moment = _BEFORE_THE_START
    """That of the last event, once the run has started."""

    @cached_property
    def served(self) -> Served:
        assert self.started is not None
        return Served(self.started["data"]["task"], self.started["data"]["questions"])

    @cached_property
    def questions(self) -> dict[str, Question]:
        return {question["id"]: question for question in self.served.questions}

    @cached_property
    def page_starts(self) -> dict[int, int]:
        return page_starts(self.served.questions)

    @cached_property
    def calls(self) -> CallHistory:
        """Of a run that `has_tools`."""
        return CallHistory(self.served)

    @property
    def has_tools(self) -> bool:
        return self.started is not None and "environment" in self.served.task

    @property
    def condition(self) -> int | None:
        return self.started["data"].get("condition") if self.started else None

    @property
    def answers(self) -> dict[str, Any]:
        kind = KINDS[self.served.task["kind"]]
        return self.recorded | ({} if self.submission is None else kind.by_question(self.submission))


def replay(events: Iterable[Event]) -> History:
    """Raise ValueError at the first event that the Gate would not have allowed."""
    first = next(rest := iter(events), None)
    if first is None or first["type"] != EventType.RUN_CREATED:
        raise ValueError(f"the first event is not {EventType.RUN_CREATED}")
    history = History(created=first, last=first)
    for event in rest:
        advance(history, event)
    return history


def advance(history: History, event: Event) -> None:
    history.moment = history.moment.then(event["at_ms"]) if history.started else Moment(event["at_ms"])
    if not _allowed(history, event):
        raise ValueError(f"event {event['seq']} is not a step that was open at that point")
    _apply(history, event)


def _allowed(history: History, event: Event) -> bool:
    data, at = event["data"], Instant(event["at_ms"]).seconds
    if event["type"] == EventType.ATTESTATION_ACCEPTED and not _attests(history, event):
        return False
    if history.started is None:
        if event["type"] == EventType.RUN_STARTED:
            return 0 < len(data["questions"]) == len({question["id"] for question in data["questions"]})
        return event["type"] == EventType.ATTESTATION_ACCEPTED
    is_late = at > history.started["data"]["deadline_at"]
    if history.submission is not None or (is_late and event["type"] not in BY_THE_ENVIRONMENT):
        return False
    pending = history.action is not None and not history.counter
    unlocked = history.created["data"]["policy_id"] == "study_all" or history.attestation is not None
    if event["type"] in TOOL_EVENTS:
        return history.has_tools and history.calls.advance(
            event, history.moment, is_unlocked=unlocked, is_late=is_late
        )
    match event["type"]:
        case EventType.ANSWER_RECORDED:
            return _is_open(history, data["question_id"])
        case EventType.ACTION_PREPARED:
            digest = action_digest(data["action_id"], event["run_id"], data["action"])
            return history.action is None and not history.has_tools and data["action_digest"] == digest
        case EventType.PERMIT_ISSUED:
            return pending and unlocked
        case EventType.PERMIT_DENIED:
            return pending and not unlocked
        case EventType.ACTION_COMMITTED if pending and history.permit is not None:
            live = data["permit_id"] == history.permit["permit_id"] and at < history.permit["expires_at"]
            return bool(live and data["counter"] == 1)
    return event["type"] in (EventType.ANSWERS_SUBMITTED, EventType.ATTESTATION_ACCEPTED)


def _is_open(history: History, question_id: str) -> bool:
    question = history.questions.get(question_id)
    if question is None or question_id in history.recorded:
        return False
    if history.has_tools:
        return history.calls.is_ended(question_id)
    return "page" not in question or len(history.recorded) >= history.page_starts[question["page"]]


def _attests(history: History, event: Event) -> bool:
    """Whether this is the run's first attestation, and its issuer's key really signed it for this run."""
    data, at = event["data"], Instant(event["at_ms"])
    try:
        issuer = PublicKey.from_jwk(data["issuer_key"])
        open_attestation(data["attestation"], issuer, at, run_id=event["run_id"], claim=data["claim"])
    except (AttributeError, ValueError):
        return False
    return history.attestation is None


def _apply(history: History, event: Event) -> None:
    history.last = event
    match event["type"]:
        case EventType.RUN_STARTED:
            history.started = event
        case EventType.ATTESTATION_ACCEPTED:
            history.attestation = event["data"]
        case EventType.ACTION_PREPARED:
            history.action = event["data"]
        case EventType.PERMIT_ISSUED:
            history.permit, history.decision = event["data"], "allowed"
        case EventType.PERMIT_DENIED:
            history.decision = "denied"
        case EventType.ACTION_COMMITTED:
            history.counter += 1
        case EventType.ANSWER_RECORDED:
            history.recorded[event["data"]["question_id"]] = event["data"]["answer"]
            if event["data"].get("reply", {}).get("stop_reason") == ENDPOINT_FAULT:
                history.broken_off.add(event["data"]["question_id"])
        case EventType.ANSWERS_SUBMITTED:
            history.submission = event["data"]
