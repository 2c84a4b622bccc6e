"""One cohort's participants, added one at a time and summarised at the end."""

import math
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable
from statistics import fmean, median
from typing import Generic, TypeVar

from beacon_gate.scoring.inference import FEWEST_PARTICIPANTS, pass_hat_k, rate
from beacon_gate.scoring.item_tally import ItemTally
from beacon_gate.scoring.question_tally import QuestionTally
from beacon_gate.scoring.results import CohortAnalysis, PassK, Performance, Population, Rate, Times
from beacon_gate.scoring.subjects import AnalysedRun, ObservedRun, Subject
from beacon_gate.scoring.task_tally import HIGHEST_K, TaskTally

_CURVE_STEPS = 100

Group = TypeVar("Group", bound=Hashable)


class _Rates(Generic[Group]):
    def __init__(self) -> None:
        self.seen: Counter[Group] = Counter()
        self._right: Counter[Group] = Counter()

    def add(self, group: Group, right: bool) -> None:
        self.seen[group] += 1
        self._right[group] += right

    def of(self, group: Group) -> Rate:
        return rate(self._right[group], self.seen[group])


class Tally:
    """Keeps two numbers for each completer, and only counts otherwise."""

    def __init__(
        self,
        cohort: str,
        analysed_run: AnalysedRun,
        withdrawn: int,
        items: ItemTally,
        answers: QuestionTally,
        tasks: TaskTally,
        *,
        is_scored: bool = True,
    ) -> None:
        """A cohort that is not scored has no item with a key, and so no accuracy of any kind."""
        self.cohort, self.items, self.answers, self.is_scored = cohort, items, answers, is_scored
        self.tasks = tasks
        self.correct = 0
        self.scores = array("d")
        self.seconds = array("d")
        self._analysed_run = analysed_run
        self._assigned = withdrawn
        self._statuses: Counter[str] = Counter()
        self._questions = _Rates[str]()
        self._modes = _Rates[str]()
        self._versions = _Rates[int]()
        self._runs_of_version: Counter[int] = Counter()
        self._repeats: Counter[tuple[int, int]] = Counter()

    def add(self, subject: Subject) -> None:
        self._assigned += 1
        if run := subject.analysed(self._analysed_run):
            self._add_analysed(run)
            self.items.add(run)
            self.answers.add(run)
        if run and run.tasks_served:
            self.tasks.add_analysed(run)
            self.tasks.add_repeats(subject.started)
        if run and self.is_scored:
            self._runs_of_version.update(run.version for run in subject.started)
            ended = [run.correct for run in subject.started if run.status != "started"]
            self._repeats[sum(ended), len(ended)] += 1

    def size(self, population: Population) -> int:
        return self._assigned if population == "assigned" else len(self.scores)

    def performance(self, population: Population) -> Performance:
        size = self.size(population)
        if not self.is_scored:
            return {
                "accuracy": {"count": 0, "of": size, "share": None, "low": None, "high": None},
                "mean_score": None,
            }
        mean_score = math.fsum(self.scores) / size if size >= FEWEST_PARTICIPANTS else None
        return {"accuracy": rate(self.correct, size), "mean_score": mean_score}

    def mean_seconds(self) -> float | None:
        return fmean(self.seconds) if len(self.seconds) >= FEWEST_PARTICIPANTS else None

    def summary(self) -> CohortAnalysis:
        questions, modes = self._questions, self._modes
        return {
            "cohort": self.cohort,
            "assigned": self.performance("assigned"),
            "completers": self.performance("completers"),
            "questions": [{"question": name, **questions.of(name)} for name in sorted(questions.seen)],
            "time": self._times(),
            "pass_k": self._pass_k(),
            "declared_modes": [{"declared_mode": mode, **modes.of(mode)} for mode in sorted(modes.seen)],
            "versions": [
                {"version": version, "runs": runs, **self._versions.of(version)}
                for version, runs in sorted(self._runs_of_version.items())
            ],
        }

    def _add_analysed(self, run: ObservedRun) -> None:
        correct = run.correct
        self.correct += correct
        self._statuses[run.status] += 1
        if self.is_scored:
            self._modes.add(run.declared_mode, correct)
        self._versions.add(run.version, correct)
        if run.seconds is not None:
            self.seconds.append(run.seconds)
        if run.status == "sealed":
            self.scores.append(run.score)
            for question, right in run.checks.items():
                self._questions.add(question, right)

    def _times(self) -> Times:
        started, seconds = self._statuses.total(), sorted(self.seconds)
        unknown = len(self.scores) - len(seconds)
        counted = started - unknown
        enough = counted >= FEWEST_PARTICIPANTS
        middle = median([*seconds, *[math.inf] * (counted - len(seconds))]) if enough else math.inf
        # A grid, because the curve's own steps would be each participant's time.
        grid = [_round_up(seconds[-1]) * step / _CURVE_STEPS for step in range(_CURVE_STEPS + 1) if seconds]
        times: Times = {
            "started": started,
            "finished": len(self.scores),
            "expired": self._statuses["expired"],
            "in_progress": self._statuses["started"],
            "median_seconds": middle if math.isfinite(middle) else None,
            "completers_mean_seconds": self.mean_seconds(),
            "curve": [(at, bisect_right(seconds, at) / counted) for at in grid if enough],
        }
        if unknown:
            times["unknown"] = unknown
        return times

    def _pass_k(self) -> list[PassK]:
        chances: dict[int, list[tuple[float, int]]] = defaultdict(list)
        for (correct, runs), participants in sorted(self._repeats.items()):
            for k in range(1, min(runs, HIGHEST_K) + 1):
                chances[k].append((pass_hat_k(correct, runs, k), participants))
        estimates: list[PassK] = []
        for k, weighted in sorted(chances.items()):
            values, weights = zip(*weighted, strict=True)
            enough = sum(weights) >= FEWEST_PARTICIPANTS
            estimate = fmean(values, weights) if enough else None
            estimates.append({"k": k, "participants": sum(weights), "estimate": estimate})
        return estimates if len(estimates) > 1 else []


def _round_up(seconds: float) -> float:
    """To 1, 2 or 5 times a power of ten, and no less than a tenth of a second."""
    power = 10.0 ** math.floor(math.log10(max(seconds, 0.1)))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= seconds)
