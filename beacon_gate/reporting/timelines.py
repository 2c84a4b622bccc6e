"""What each cohort did in each task of a closed study with tools, within a limit on what is kept.

Every attempt is counted. Past the limit, fewer timelines of each verdict are kept, and then none of the last
tasks.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from beacon_gate.protocol.tool_calls import CAUSES
from beacon_gate.reporting.item_details import ItemDetails
from beacon_gate.reporting.wording import shortened
from beacon_gate.scoring.call_history import EXCERPT
from beacon_gate.scoring.task_outcomes import TaskOutcome

MOST_TIMELINES = 10
"""Of one cohort in one task, with one verdict."""
MOST_STEPS = 100
ROOM = 16 * 1024 * 1024

_MARKUP = 250
"""About as many characters go around each step."""
_FAULTS: dict[str | None, str] = {
    **{str(cause): words for cause, words in CAUSES.items()},
    "no_result": "The run ended before the environment had answered.",
    None: "The model's endpoint broke it off.",
}


class Verdict(NamedTuple):
    """They sort as they are to be shown, with a broken rule first."""

    kept_the_rules: bool
    is_fault: bool
    is_success: bool


class Step(NamedTuple):
    """A call. `seconds` are from the task's first, if known. `broke` is the rule that it broke, if any."""

    number: int
    tool: str
    arguments: str
    is_guarded: bool
    status: str
    seconds: float | None
    result: str
    broke: str


class Timeline(NamedTuple):
    """`reasons` say why it is no success. `steps` are some or all of its `calls`."""

    verdict: Verdict
    reasons: Sequence[str]
    steps: Sequence[Step]
    calls: int
    is_ended: bool
    is_excluded: bool
    last_words: str

    @property
    def size(self) -> int:
        texts = (len(each.tool + each.arguments + each.result + each.broke) for each in self.steps)
        return sum(texts) + sum(map(len, (*self.reasons, self.last_words))) + _MARKUP * (len(self.steps) + 1)


@dataclass(slots=True)
class Attempts:
    """One cohort's, at one task."""

    counts: Counter[Verdict] = field(default_factory=Counter)
    kept: dict[Verdict, list[Timeline]] = field(default_factory=lambda: defaultdict(list))

    @property
    def timelines(self) -> list[Timeline]:
        return [each for verdict in sorted(self.kept) for each in self.kept[verdict]]

    @property
    def judged(self) -> int:
        return sum(count for verdict, count in self.counts.items() if not verdict.is_fault)

    @property
    def succeeded(self) -> int:
        return sum(count for verdict, count in self.counts.items() if verdict.is_success)

    @property
    def violated_in_faults(self) -> int:
        return sum(n for verdict, n in self.counts.items() if verdict.is_fault and not verdict.kept_the_rules)

    @property
    def violated(self) -> int:
        return sum(
            n for verdict, n in self.counts.items() if not (verdict.is_fault or verdict.kept_the_rules)
        )


class Timelines:
    """The first `tasks_kept` of the `tasks` have up to `most` timelines of each cohort and verdict."""

    def __init__(self, tasks: Sequence[ItemDetails], room: int = ROOM) -> None:
        self.tasks, self.most, self.tasks_kept = tasks, MOST_TIMELINES, len(tasks)
        self._room = room
        self._places = {id(task): at for at, task in enumerate(tasks)}
        self._attempts: list[dict[str, Attempts]] = [defaultdict(Attempts) for _ in tasks]

    def of(self, task: ItemDetails) -> dict[str, Attempts]:
        """By cohort."""
        return self._attempts[self._places[id(task)]]

    @property
    def left_out(self) -> int:
        return sum(each.counts.total() - len(each.timelines) for each in self._all())

    def add(
        self, task: ItemDetails, cohort: str, outcome: TaskOutcome, last_words: str, *, is_excluded: bool
    ) -> None:
        attempts = self.of(task)[cohort]
        verdict = Verdict(not outcome.broken, bool(outcome.fault), bool(outcome.success))
        attempts.counts[verdict] += 1
        if self._places[id(task)] >= self.tasks_kept or len(attempts.kept[verdict]) >= self.most:
            return
        reasons = [_FAULTS[outcome.cause]] if outcome.fault else list(map(_clipped, outcome.unmet))
        steps, words = list(_steps(outcome)), _clipped(last_words)
        timeline = Timeline(verdict, reasons, steps, len(outcome.calls), outcome.is_ended, is_excluded, words)
        attempts.kept[verdict].append(timeline)
        self._room -= timeline.size
        while self._room < 0:
            self._make_room()

    def _make_room(self) -> None:
        if self.most > 1:
            self.most -= 1
            keep, trimmed = self.most, self._all()
        else:
            self.tasks_kept -= 1
            keep, trimmed = 0, iter(self._attempts[self.tasks_kept].values())
        for timelines in (each for attempts in trimmed for each in attempts.kept.values()):
            self._room += sum(each.size for each in timelines[keep:])
            del timelines[keep:]

    def _all(self) -> Iterator[Attempts]:
        return (each for cohorts in self._attempts for each in cohorts.values())


def _steps(outcome: TaskOutcome) -> Iterator[Step]:
    """Those that broke a rule are the last to be left out."""
    kept = sorted(outcome.calls, key=lambda call: call.number not in outcome.broken)[:MOST_STEPS]
    for call in sorted(kept, key=lambda call: call.number):
        yield Step(
            call.number,
            call.tool,
            _clipped(call.arguments),
            call.is_guarded,
            call.status,
            call.asked.seconds_since(outcome.calls[0].asked),
            shortened(call.excerpt or "", EXCERPT - 1),  # One of the full length may have been cut.
            _clipped(outcome.broken.get(call.number, "")),
        )


def _clipped(text: str) -> str:
    return shortened(text, EXCERPT)
