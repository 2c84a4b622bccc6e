"""Comparing cohorts: the planned comparisons, or else every pair."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from beacon_gate.scoring.contrasts import Contrast, compare_groups
from beacon_gate.scoring.inference import (
    FEWEST_PARTICIPANTS,
    Difference,
    Moments,
    compare_means,
    compare_shares,
    holm,
)
from beacon_gate.scoring.item_tally import ItemTally
from beacon_gate.scoring.results import Comparison, Outcome, Population
from beacon_gate.scoring.tally import Tally

MOST_COHORTS_EXPLORED = 20

# The first population of each is the primary one. Only a completer has a time.
_POPULATIONS: dict[Outcome, tuple[Population, ...]] = {
    "accuracy": ("assigned", "completers"),
    "score": ("assigned", "completers"),
    "time": ("completers",),
}


class Question(NamedTuple):
    """One outcome in two cohorts. `planned_in` is None if nobody planned to ask it."""

    cohorts: tuple[str, str]
    outcome: Outcome
    planned_in: int | None


def every_pair(cohorts: Sequence[str], outcomes: Sequence[Outcome] = ("accuracy", "time")) -> list[Question]:
    return [Question(pair, outcome, None) for outcome in outcomes for pair in combinations(cohorts, 2)]


def compare(questions: Sequence[Question | Contrast], tallies: Mapping[str, Tally]) -> list[Comparison]:
    comparisons = [each for question in questions for each in _answers(question, tallies)]
    for family in ("primary", "sensitivity"):
        members = [each for each in comparisons if each["family"] == family]
        # A planned test that lacks data stays in its family: losing it must not make the others easier.
        members = [each for each in members if each["p"] is not None or not each["exploratory"]]
        p_values = [1.0 if each["p"] is None else each["p"] for each in members]
        for each, adjusted in zip(members, holm(p_values), strict=True):
            each["p_holm"] = None if each["p"] is None else adjusted
    return sorted(comparisons, key=lambda each: each["family"])


def _answers(question: Question | Contrast, tallies: Mapping[str, Tally]) -> Iterator[Comparison]:
    if isinstance(question, Contrast):
        yield compare_groups(question, {name: tallies[name].answers for name in question.cohorts})
        return
    first, second = (tallies[name] for name in question.cohorts)
    outcome = question.outcome
    if outcome == "item_accuracy":
        yield _paired(question, first.items, second.items)
        return
    if outcome in ("success", "violation"):
        yield _paired(question, first.tasks.rates[outcome], second.tasks.rates[outcome])
        return
    for position, population in enumerate(_POPULATIONS[outcome]):
        difference, low, high, p = _test(outcome, population, first, second) or (None, None, None, None)
        yield {
            "cohorts": question.cohorts,
            "outcome": outcome,
            "population": population,
            "family": "sensitivity" if position else "primary",
            "exploratory": question.planned_in is None,
            "planned_in": question.planned_in,
            "test": "fisher" if outcome == "accuracy" else "welch",
            "participants": (_size(outcome, population, first), _size(outcome, population, second)),
            "estimates": (_estimate(outcome, population, first), _estimate(outcome, population, second)),
            "difference": difference,
            "low": low,
            "high": high,
            "p": p,
            "p_holm": None,
        }


def _paired(question: Question, first: ItemTally, second: ItemTally) -> Comparison:
    found = first.minus(second)
    one, other = found.shares or (None, None)
    return {
        "cohorts": question.cohorts,
        "outcome": question.outcome,
        "population": "answered",
        "family": "primary",
        "exploratory": question.planned_in is None,
        "planned_in": question.planned_in,
        "test": "paired",
        "participants": (first.participants, second.participants),
        "items": found.items,
        "estimates": (one, other),
        "difference": found.value,
        "se": found.se,
        "low": found.low,
        "high": found.high,
        "p": found.p,
        "p_holm": None,
    }


def _size(outcome: Outcome, population: Population, tally: Tally) -> int:
    return len(tally.seconds) if outcome == "time" else tally.size(population)


def _estimate(outcome: Outcome, population: Population, tally: Tally) -> float | None:
    if outcome == "time":
        return tally.mean_seconds()
    performance = tally.performance(population)
    return performance["mean_score"] if outcome == "score" else performance["accuracy"]["share"]


def _test(outcome: Outcome, population: Population, *pair: Tally) -> Difference | None:
    if any(_size(outcome, population, tally) < FEWEST_PARTICIPANTS for tally in pair):
        return None
    if outcome != "time" and not all(tally.is_scored for tally in pair):
        return None
    if outcome == "accuracy":
        return compare_shares(*((tally.correct, tally.size(population)) for tally in pair))
    if outcome == "time":
        return compare_means(*(Moments.of(tally.seconds) for tally in pair))
    return compare_means(
        *(Moments.of(tally.scores, zeros=tally.size(population) - len(tally.scores)) for tally in pair)
    )
