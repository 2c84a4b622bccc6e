"""What of a study's results may be published: no count of 1 to 10, shown or found by subtraction.

A cohort's stages are nested, so subtracting two of them counts the people between. A stage is shown only if
it is 0 or over 10 away from zero and from every stage already shown. Nothing is summed over cohorts, and
no rate or test is shown without the counts behind it.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations

from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.results import Analysis, CohortAnalysis, Comparison, Funnel, Rate, Results

LARGEST_HIDDEN = 10

_FUNNEL = ("invited", "assigned", "enrolled", "consented", "started", "completers", "correct")
_WORTH_MOST_FIRST = ("assigned", "correct", "completers", "invited", "enrolled", "started", "consented")
_NUMBERS = ("count", "of", "share", "low", "high")
_TEST = ("difference", "low", "high", "p", "p_holm")
_DESCRIPTION = ("study_id", "title", "status", "simulated", "generated_at", "versions", "declared_cohorts")

Stages = Mapping[str, int]


def disclose(results: Results) -> JsonObject:
    everyone, included = results["analyses"]["all"], results["analyses"]["without_excluded"]
    shown = {
        cohort["cohort"]: _showable(_stages(cohort) | _intake(funnel))
        for funnel, cohort in zip(results["cohorts"], everyone["cohorts"], strict=True)
    }
    asks_consent = any(funnel["consented"] is not None for funnel in results["cohorts"])
    stages = [name for name in _FUNNEL if asks_consent or name != "consented"]
    aggregates = [
        row
        for cohort in everyone["cohorts"]
        for rows in (
            _cohort_rows("all", cohort, stages, shown[cohort["cohort"]]),
            _question_rows(cohort, shown),
        )
        for row in rows
    ]
    comparisons = list(_comparison_rows("all", everyone, shown))
    if included:
        kept = {
            each["cohort"]: _after_exclusions(each, shown[each["cohort"]]) for each in included["cohorts"]
        }
        for cohort in included["cohorts"]:
            aggregates += _cohort_rows("without_excluded", cohort, _stages(cohort), kept[cohort["cohort"]])
        comparisons += _comparison_rows("without_excluded", included, kept)
    described: JsonObject = dict(results)
    return {
        **{name: described[name] for name in _DESCRIPTION},
        "aggregates": aggregates,
        "comparisons": comparisons,
    }


def _are_apart(counts: Iterable[int]) -> bool:
    return not any(0 < abs(one - other) <= LARGEST_HIDDEN for one, other in combinations([0, *counts], 2))


def _stages(cohort: CohortAnalysis) -> dict[str, int]:
    assigned, completers = cohort["assigned"]["accuracy"], cohort["completers"]["accuracy"]
    return {"assigned": assigned["of"], "completers": completers["of"], "correct": completers["count"]}


def _intake(funnel: Funnel) -> dict[str, int]:
    stages = {"invited": funnel["invited"], "enrolled": funnel["enrolled"], "started": funnel["started"]}
    return stages if funnel["consented"] is None else {**stages, "consented": funnel["consented"]}


def _showable(stages: Stages) -> Stages:
    shown: dict[str, int] = {}
    for name in _WORTH_MOST_FIRST:
        if name in stages and _are_apart([*shown.values(), stages[name]]):
            shown[name] = stages[name]
    return shown


def _after_exclusions(cohort: CohortAnalysis, shown: Stages) -> Stages:
    """Subtracting the two analyses counts the excluded, so their stages have to be apart as well."""
    kept = {name: count for name, count in _stages(cohort).items() if name in shown}
    excluded = [shown[name] - count for name, count in kept.items()]
    return kept if _are_apart(kept.values()) and _are_apart(excluded) else {}


def _cohort_rows(
    analysis: str, cohort: CohortAnalysis, stages: Iterable[str], shown: Stages
) -> Iterator[JsonObject]:
    for stage in stages:
        yield _row(analysis, cohort, stage, {"count": shown[stage]} if stage in shown else None)
    for population in ("assigned", "completers"):
        is_shown = {"correct", population} <= shown.keys()
        yield _row(
            analysis, cohort, f"accuracy_{population}", cohort[population]["accuracy"] if is_shown else None
        )


def _question_rows(cohort: CohortAnalysis, shown: Mapping[str, Stages]) -> Iterator[JsonObject]:
    """All of a cohort's questions or none, since one that was hidden could follow from the rest."""
    stages, questions = shown[cohort["cohort"]], cohort["questions"]

    def is_safe(rate: Rate) -> bool:
        around = [stages["completers"], *([stages["correct"]] if "correct" in stages else [])]
        return _are_apart([rate["count"], rate["of"], *around])

    are_shown = "completers" in stages and all(map(is_safe, questions))
    if are_shown and "correct" in stages:  # Wrong answers, less those who gave any, count who gave several.
        wrong_answers = sum(question["of"] - question["count"] for question in questions)
        are_shown = _are_apart([wrong_answers - (stages["completers"] - stages["correct"])])
    if not are_shown:  # Which questions were drawn at all would say something of a few people.
        yield _row("all", cohort, "questions", None)
        return
    for question in questions:
        yield _row("all", cohort, f"question:{question['question']}", question)


def _row(
    analysis: str, cohort: CohortAnalysis, measure: str, numbers: Mapping[str, object] | None
) -> JsonObject:
    place = {"analysis": analysis, "cohort": cohort["cohort"], "measure": measure}
    return {**place, "hidden": numbers is None, **{name: (numbers or {}).get(name) for name in _NUMBERS}}


def _comparison_rows(name: str, analysis: Analysis, shown: Mapping[str, Stages]) -> Iterator[JsonObject]:
    def is_hidden(comparison: Comparison) -> bool:
        # A mean score times its cohort's size is a count of right answers.
        needs = {comparison["population"], *(["correct"] if comparison["outcome"] == "accuracy" else [])}
        return comparison["outcome"] == "score" or any(
            needs - shown[each].keys() for each in comparison["cohorts"]
        )

    broken_families = {each["family"] for each in analysis["comparisons"] if is_hidden(each)}
    for comparison in analysis["comparisons"]:
        numbers: JsonObject = {} if is_hidden(comparison) else dict(comparison)
        if comparison["family"] in broken_families:
            numbers["p_holm"] = None
        yield {
            "analysis": name,
            "first": comparison["cohorts"][0],
            "second": comparison["cohorts"][1],
            "outcome": comparison["outcome"],
            "population": comparison["population"],
            "exploratory": comparison["exploratory"],
            "hidden": is_hidden(comparison),
            **{each: numbers.get(each) for each in _TEST},
        }
