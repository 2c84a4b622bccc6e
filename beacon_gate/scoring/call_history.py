"""What a run's events say of its tool calls. Replaying them also proves that each was open at its point."""

from dataclasses import dataclass, field

from beacon_gate.protocol.events import Event, EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import PERMIT_LIFE
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.protocol.tool_calls import CAUSES, Cause, Result, call_digest, parse_arguments
from beacon_gate.scoring.timing import Moment
from beacon_gate.tasks.kind import Served

EXCERPT = 1000
"""The characters of a result that are kept for tables. Its event has them all."""

BY_THE_ENVIRONMENT = frozenset({EventType.CALL_RETURNED, EventType.TASK_FAULTED, EventType.TASK_ENDED})
"""These may come after the deadline."""


@dataclass
class Call:
    """`is_sent` once the Gate may have passed it on."""

    number: int
    tool: str
    arguments: str
    asked: Moment
    is_guarded: bool
    is_sent: bool
    permit: JsonObject | None = None
    was_denied: bool = False
    outcome: str | None = None
    excerpt: str | None = None
    returned: Moment | None = None

    @property
    def status(self) -> str:
        """Of one in a task that is over."""
        return self.outcome or ("unknown" if self.is_sent else "denied" if self.was_denied else "prepared")


@dataclass
class TaskHistory:
    """`made` has the calls that have a result, in the order of their effects."""

    calls: list[Call] = field(default_factory=list)
    made: list[Call] = field(default_factory=list)
    running: Call | None = None
    is_ending: bool = False
    is_ended: bool = False
    fault: Cause | None = None
    check: Result | None = None


class CallHistory:
    def __init__(self, served: Served) -> None:
        self._guarded = {each["name"] for each in served.task["tools"] if each["guarded"]}
        self._most = served.task["max_calls"]
        self._ids = {question["id"] for question in served.questions}
        self.tasks: dict[str, TaskHistory] = {}

    def is_ended(self, task_id: str) -> bool:
        return task_id in self.tasks and self.tasks[task_id].is_ended

    def advance(self, event: Event, moment: Moment, *, is_unlocked: bool, is_late: bool) -> bool:
        """Say whether the event was open. `is_unlocked` says that the run's policy allows a permit."""
        data = event["data"]
        if data["task_id"] not in self._ids or self.is_ended(data["task_id"]):
            return False
        task = self.tasks.setdefault(data["task_id"], TaskHistory())
        if event["type"] in BY_THE_ENVIRONMENT:
            return _advance_by_environment(task, event, moment, is_late)
        if task.running or task.is_ending:
            return False
        is_next: bool = data["number"] == len(task.calls) + 1
        if event["type"] == EventType.TASK_ENDING:
            task.is_ending = True
            return is_next
        if task.fault:
            return False
        if event["type"] == EventType.CALL_REQUESTED:
            self._request(task, event, moment)
            return is_next and len(task.calls) <= self._most
        return 0 < data["number"] <= len(task.calls) and _advance_permit(task, event, is_unlocked)

    def _request(self, task: TaskHistory, event: Event, moment: Moment) -> None:
        data = event["data"]
        parse_arguments(data["arguments"])
        is_guarded = data["tool"] in self._guarded
        call = Call(data["number"], data["tool"], data["arguments"], moment, is_guarded, not is_guarded)
        task.calls.append(call)
        task.running = None if is_guarded else call


def _advance_permit(task: TaskHistory, event: Event, is_unlocked: bool) -> bool:
    data, at = event["data"], Instant(event["at_ms"]).seconds
    if (call := task.calls[data["number"] - 1]).is_sent:
        return False
    if event["type"] == EventType.CALL_DENIED:
        call.was_denied = True
        return not is_unlocked
    if event["type"] == EventType.CALL_PERMITTED:
        call.permit = data
        digest = call_digest(event["run_id"], data["task_id"], call.number, call.tool, call.arguments)
        return is_unlocked and (data["call_digest"], data["expires_at"]) == (digest, at + PERMIT_LIFE)
    call.is_sent, task.running, permit = True, call, call.permit
    return permit is not None and data["permit_id"] == permit["permit_id"] and at < permit["expires_at"]


def _advance_by_environment(task: TaskHistory, event: Event, moment: Moment, is_late: bool) -> bool:
    """A fault comes first, and then the end of whatever it cut short. The deadline cuts a call with none."""
    data = event["data"]
    if event["type"] == EventType.TASK_FAULTED:
        was_sound, task.fault = task.fault is None, data["cause"]
        return was_sound and task.fault in CAUSES
    if event["type"] == EventType.TASK_ENDED:
        task.is_ended, task.check = True, data["check"]
        return task.is_ending and (task.check is None or (not task.fault and _fits(task.check, task)))
    if (call := task.running) is None or call.number != data["number"]:
        return False
    result, task.running = data["result"], None
    call.outcome, call.excerpt = result["outcome"], result["text"][:EXCERPT]
    call.returned = moment
    task.made.append(call)
    return _fits(result, task) or (is_late and call.outcome == "unknown")


def _fits(result: Result, task: TaskHistory) -> bool:
    outcomes = ("unknown", "not_made") if task.fault else ("ok", "error")
    return result["outcome"] in outcomes and isinstance(result["text"], str)
