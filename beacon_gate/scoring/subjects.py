"""Participants and their runs, as statistics and exports see them: with no key or ID."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from beacon_gate.protocol.events import Event
from beacon_gate.scoring.task_outcomes import TaskOutcome
from beacon_gate.scoring.timing import Moment
from beacon_gate.tasks.replies import Outcome, is_cut_off

AnalysedRun = Literal["first", "last"]


class ObservedReply(NamedTuple):
    """`text` fetches it, so that a run's replies are never all in memory."""

    outcome: Outcome
    stop_reason: str | None
    input_tokens: int | None
    output_tokens: int | None
    text: Callable[[], str]


class Recorded:
    """The answers that a run sent one at a time, gathered from their events."""

    def __init__(self, keep: Callable[[Event], Callable[[], str]]) -> None:
        """`keep` is given an event that has a reply, and says how to fetch its text later."""
        self._keep = keep
        self.answers: dict[str, Any] = {}
        self.moments: dict[str, Moment] = {}
        self.replies: dict[str, ObservedReply] = {}

    def add(self, event: Event, moment: Moment) -> None:
        question_id, answer = event["data"]["question_id"], event["data"]["answer"]
        self.answers[question_id], self.moments[question_id] = answer, moment
        if reply := event["data"].get("reply"):
            outcome: Outcome = "cut_off" if is_cut_off(reply) else "no_answer" if answer is None else "read"
            declared = reply["stop_reason"], reply["input_tokens"], reply["output_tokens"]
            self.replies[question_id] = ObservedReply(outcome, *declared, self._keep(event))


class ObservedRun(NamedTuple):
    """`answers` are all that it gave, sealed or not, and `checks` the marks of those that are scored.

    `seconds` is that of a sealed run, unless the clock was set back during it. `order` has its questions as
    served, where the reader asked for that.
    """

    number: int
    version: int
    declared_mode: str
    policy_id: str
    status: Literal["created", "started", "sealed", "expired"]
    started_at_ms: int | None = None
    committed: bool = False
    attested: bool = False
    seconds: float | None = None
    checks: Mapping[str, bool] = {}
    answers: Mapping[str, Any] = {}
    order: Sequence[str] = ()
    answered_at: Mapping[str, Moment] = {}
    replies: Mapping[str, ObservedReply] = {}
    condition: int | None = None
    shuffled_options: Mapping[str, Sequence[str]] = {}
    tasks: Mapping[str, TaskOutcome] = {}
    tasks_served: int = 0

    @property
    def correct(self) -> bool:
        return self.status == "sealed" and bool(self.checks) and all(self.checks.values())

    @property
    def score(self) -> float:
        return (
            sum(self.checks.values()) / len(self.checks) if self.status == "sealed" and self.checks else 0.0
        )

    def seconds_to(self, question_id: str) -> float | None:
        """From the run's start until the answer was recorded, alone or with the submission."""
        moment = self.answered_at.get(question_id)
        return self.seconds_until(moment) if moment else self.seconds

    def seconds_until(self, moment: Moment) -> float | None:
        return None if self.started_at_ms is None else moment.seconds_since(Moment(self.started_at_ms))


class Subject(NamedTuple):
    """`exclusion` is the reason for which the researcher or the plan set the participant aside."""

    cohort: str
    runs: Sequence[ObservedRun] = ()
    consented: bool = False
    exclusion: str | None = None
    declined: bool = False

    @property
    def started(self) -> list[ObservedRun]:
        return [run for run in self.runs if run.started_at_ms is not None]

    def analysed(self, which: AnalysedRun) -> ObservedRun | None:
        """The one run that stands for the participant, chosen by when it started and not by its outcome."""
        choose = min if which == "first" else max
        return choose(self.started, key=lambda run: (run.started_at_ms, run.number), default=None)
