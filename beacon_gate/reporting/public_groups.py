"""Whether some figures about one cohort of people can be published together.

A reader may know who was in each condition, who finished and who was excluded. Figures cut those people into
pieces, and adding or subtracting figures can give a piece's total. So no piece may have 1 to 10 people.
Only headcounts decide. If answers did, hiding a figure would itself tell of them.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Literal, NamedTuple, Self

from beacon_gate.reporting.selection import View
from beacon_gate.scoring.results import ConditionCount, Times

LARGEST_HIDDEN = 10

Levels = frozenset[tuple[str, str]]
Topic = tuple[Literal["answers", "marks", "time"], str]


class Figure(NamedTuple):
    """Every number that is about one thing, among the same people. Other topics' cannot be subtracted.

    `answers` are to `question`, by those who had `levels`. `items` is an item accuracy: over all that the
    cohort answered, or else over some that include `shared`. So are the rates of `tasks` with tools.
    """

    kind: Literal["answers", "time", "scores", "by_question", "items", "keyed", "tasks"]
    question: str = ""
    levels: Levels = frozenset()
    shared: frozenset[str] | None = None

    @property
    def topic(self) -> Topic:
        return (self.kind if self.kind in ("answers", "time") else "marks", self.question)


TIME, SCORES, BY_QUESTION, ITEMS = Figure("time"), Figure("scores"), Figure("by_question"), Figure("items")
TASKS = Figure("tasks")
KEYED = Figure("keyed")
"""Goes with the answers to any question that has a key, since they give its marks."""


def is_few(people: int) -> bool:
    return 0 < people <= LARGEST_HIDDEN


class Headcounts(NamedTuple):
    """`marked` gave a scored answer or did a task, finished or not. `by_item` counts completers only.

    `keyed` are the questions that may have a key. An item is `unreached` if only those who left answered it.
    """

    started: Counter[Levels]
    finished: Counter[Levels]
    answered: Mapping[str, Counter[Levels]]
    marked: int
    by_item: Counter[str]
    keyed: frozenset[str]
    has_unreached: bool
    per_run: int | None
    untimed: int

    @classmethod
    def of(cls, view: View, per_run: int | None) -> Self:
        """Of the view's one cohort, none of whose runs had more than `per_run` items."""
        [cohort] = view.analysis["cohorts"]
        counts = {frozenset(each["condition"].items()): each for each in view.analysis["conditions"]}
        runs: Mapping[Levels, ConditionCount | Times] = counts or {Levels(): cohort["time"]}
        started = Counter({levels: each["started"] for levels, each in runs.items()})
        finished = Counter({levels: each["finished"] for levels, each in runs.items()})
        answered: dict[str, Counter[Levels]] = {each["question"]: Counter() for each in view.questions}
        for group in view.analysis["questions"]:
            answered[group["question"]][frozenset(group["condition"].items())] = group["answered"]
        by_item = Counter({rate["question"]: rate["of"] for rate in cohort["questions"]})
        marked = cohort["answers"]["participants"] if view.has_items else finished.total()
        marked = cohort.get("judged_participants", marked)
        has_unreached = view.has_items and cohort["item_accuracy"]["items"] > len(by_item)
        keyed = frozenset(
            each["question"] for each in view.questions if has_unreached or each["item"] in by_item
        )
        untimed = cohort["time"].get("unknown", 0)
        return cls(started, finished, answered, marked, by_item, keyed, has_unreached, per_run, untimed)

    def without(self, some: Self) -> Self:
        return self._replace(
            started=self.started - some.started,
            finished=self.finished - some.finished,
            answered={name: counts - some.answered[name] for name, counts in self.answered.items()},
            marked=self.marked - some.marked,
            by_item=self.by_item - some.by_item,
            untimed=self.untimed - some.untimed,
        )

    def allow(self, topic: Topic, figures: Collection[Figure]) -> bool:
        kind, question = topic
        if kind == "time":
            return not is_few(self.finished.total() - self.untimed)
        if kind == "answers":
            return self._allow_answers(question, [each.levels for each in figures])
        if any(each.kind == "tasks" for each in figures):  # Nothing says who was behind only some tasks.
            return set(figures) == {TASKS} and not is_few(self.marked)
        return not self.marked or set(figures) == {KEYED} or self._allow_marks(figures)

    def _allow_answers(self, question: str, groups: Collection[Levels]) -> bool:
        pieces: Counter[tuple[bool, ...]] = Counter()
        for condition, count in self.answered.get(question, Counter()).items():
            pieces[tuple(levels <= condition for levels in groups)] += count
        return not any(is_few(count) for is_in, count in pieces.items() if any(is_in))

    def _allow_marks(self, figures: Collection[Figure]) -> bool:
        kinds, finished = {each.kind for each in figures}, self.finished.total()
        completers = max(self._fewest_behind(self.by_item), self.marked - (self.started.total() - finished))
        behind = [
            completers,
            *(self._fewest_behind(each.shared) for each in figures if each.shared is not None),
        ]
        if min(behind) <= LARGEST_HIDDEN:
            return False
        has_rare_item = any(map(is_few, self.by_item.values()))
        if has_rare_item and kinds & {"by_question", "keyed"}:  # The rest and a total would give it.
            return False
        has_small_condition = any(map(is_few, [*self.started.values(), *self.finished.values()]))
        if has_small_condition and (has_rare_item or self.has_unreached) and kinds != {"scores"}:
            return False  # A rare item may be that condition's own.
        if "keyed" in kinds and any(is_few(n) for name in self.keyed for n in self.answered[name].values()):
            return False
        if kinds <= {"scores", "by_question"} or kinds <= {"items", "keyed"}:
            return True
        # Some are of completers and some of all who answered, so they differ by those who answered and left.
        many_left = self.marked - finished > LARGEST_HIDDEN and "keyed" not in kinds
        return many_left or self.marked == completers

    def _fewest_behind(self, items: Iterable[str]) -> int:
        """How many completers it takes, at least, to have given the answers to those items."""
        counts = [self.by_item[each] for each in items]
        return max([*counts, math.ceil(sum(counts) / self.per_run) if self.per_run else 0])
