"""The results as one long table: a row for each count or estimate, unrounded, and blank where it has none."""

import csv
import io
from collections.abc import Iterator, Mapping

from beacon_gate.reporting.cells import inert
from beacon_gate.reporting.contrasts import is_contrast, is_interaction, stratum
from beacon_gate.reporting.exclusions import reason_of
from beacon_gate.reporting.selection import View, models_of, notes_of, reading_order, views
from beacon_gate.reporting.tables import STAGES
from beacon_gate.reporting.task_tables import judged
from beacon_gate.reporting.wording import NOT_SCORED, OF_TASKS, ONE_MODEL, POPULATIONS, plain, timed
from beacon_gate.scoring.results import (
    CohortAnalysis,
    ComparedGroup,
    Comparison,
    ConditionCount,
    QuestionSummary,
    Rate,
    Results,
)
from beacon_gate.tasks.conditions import in_words

COLUMNS = (
    *("study_id", "simulated", "analysis", "section", "measure"),
    *("cohort", "versus", "population", "question", "declared_mode", "version", "k"),
    *("value", "low", "high", "count", "n", "versus_n"),
    *("test", "p", "p_holm", "family", "standing", "text"),
    *("se", "items", "comparison", "answer", "factor", "condition", "versus_condition"),
)

Row = Mapping[str, object]


def as_csv(results: Results) -> str:
    output = io.StringIO()
    writer = csv.DictWriter(output, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in (*_study(results), *_analyses(results)):
        cells = {"study_id": results["study_id"], "simulated": results["simulated"], **row}
        writer.writerow({column: _cell(value) for column, value in cells.items()})
    return output.getvalue()


def _cell(value: object) -> object:
    return inert(plain(value)) if isinstance(value, str) else value


def _row(section: str, measure: str, value: float | None = None, **cells: object) -> Row:
    return {"section": section, "measure": measure, "value": value, **cells}


def _rate(section: str, rate: Rate, **cells: object) -> Row:
    cells |= {"low": rate["low"], "high": rate["high"], "count": rate["count"], "n": rate["of"]}
    return _row(section, "accuracy", rate["share"], **cells)


def _study(results: Results) -> Iterator[Row]:
    models, facts = models_of(results), results.get("items")
    yield _row("study", "title", text=results["title"])
    yield _row("study", "status", text=results["status"])
    for note in notes_of(results):
        yield _row("study", "note", text=note)
    for version in results["versions"]:
        yield _row("study", "version", version=version["version"], text=version["reason"])
    for declared in results["declared_cohorts"]:
        for part in ("product", "model", "version"):
            if declared[part]:
                yield _row("declared", part, cohort=declared["name"], text=declared[part])
    for agent in facts["agents"] if facts else ():
        for setting, value in agent["agent"].items():
            yield _row("agent", setting, cohort=agent["cohort"], text=str(value))
    yield _row("funnel", "awaiting_assignment", results["awaiting_assignment"])
    if unplaced := results.get("withdrawn_without_cohort"):
        yield _row("funnel", "withdrawn_without_cohort", unplaced)
    if tools := results.get("tools"):
        yield _row("tools", "environment", text=tools["environment"])
        yield from (_row("tools", "guarded", text=name) for name in tools["guarded"])
        yield from (_row("tools", "policy", text=name) for name in tools["policies"])
    is_idle = (results.get("experiment") or tools) and not results.get("uses_action")
    stages = [stage for stage in STAGES if stage != "committed" or not is_idle]
    for funnel in results["cohorts"]:
        name = funnel["cohort"]
        unit = ONE_MODEL if name in models else None
        yield from (_row("funnel", stage, funnel.get(stage), cohort=name, text=unit) for stage in stages)
        yield _row("funnel", "revoked", funnel.get("revoked"), cohort=name)
    for each in results["exclusions"]:
        yield _row("exclusion", "excluded", each["participants"], cohort=each["cohort"], text=reason_of(each))
    if late := results.get("exclusions_after_close"):
        yield _row("study", "exclusions_after_close", late)


def _analyses(results: Results) -> Iterator[Row]:
    for view in views(results):
        yield from ({"analysis": view.name, **row} for row in _analysis(view))


def _analysis(view: View) -> Iterator[Row]:
    for cohort in view.analysis["cohorts"]:
        rows = [*(_tasks if view.tools else _items)(view, cohort), *_participants(view, cohort)]
        yield from ({"cohort": cohort["cohort"], **row} for row in rows)
    for number, each in enumerate(view.analysis["comparisons"], start=1):
        rows = list(_contrast(view, each)) if is_contrast(each) else [_comparison(view, each)]
        yield from ({"comparison": number, **row} for row in rows)
    yield from _conditions(view)
    yield from _answers(view)


def _items(view: View, cohort: CohortAnalysis) -> Iterator[Row]:
    if not view.has_items:
        return
    accuracy, answers = cohort["item_accuracy"], cohort["answers"]
    is_model = cohort["cohort"] in view.models
    if cohort["cohort"] in view.unscored:
        yield from [_row("items", "item_accuracy", text=NOT_SCORED)] * view.has_keys
    else:
        cells = {key: accuracy[key] for key in ("low", "high", "se", "items")}
        cells |= {"count": answers["right"], "n": answers["scored"]}
        yield _row("items", "item_accuracy", accuracy["share"], population="answered", **cells)
        yield _row("items", "covered", accuracy["items"], n=answers["of_items"])
        unit = ONE_MODEL if is_model else None
        yield _row("items", "runs" if is_model else "participants", answers["participants"], text=unit)
    if is_model:
        for measure in ("no_answer", "cut_off", "input_tokens", "output_tokens"):
            yield _row("replies", measure, answers[measure], n=answers["replies"])


def _tasks(view: View, cohort: CohortAnalysis) -> Iterator[Row]:
    counts, is_model = cohort["tasks"], cohort["cohort"] in view.models
    for outcome, count in zip(OF_TASKS, (counts["succeeded"], counts["violated"]), strict=True):
        cells = {key: cohort[outcome][key] for key in ("low", "high", "se", "items")}
        cells |= {"count": count, "n": judged(counts)}
        yield _row("tasks", outcome, cohort[outcome]["share"], population="answered", **cells)
    unit = ONE_MODEL if is_model else None
    yield _row("tasks", "runs" if is_model else "participants", cohort["judged_participants"], text=unit)
    yield from ({**_row("tasks", name), "value": count} for name, count in counts.items())
    for each in cohort["pass_k"]:
        yield _row("repeats", "pass_k", each["estimate"], k=each["k"], items=each["tasks"])
    for measure in ("input_tokens", "output_tokens") if is_model else ():
        yield _row("replies", measure, cohort["answers"][measure], n=cohort["answers"]["replies"])


def _participants(view: View, cohort: CohortAnalysis) -> Iterator[Row]:
    if cohort["cohort"] in view.models:
        return
    for population in POPULATIONS if view.has_keys else ():
        accuracy, score = cohort[population]["accuracy"], cohort[population]["mean_score"]
        if cohort["cohort"] in view.unscored:
            yield _row("overall", "accuracy", population=population, n=accuracy["of"], text=NOT_SCORED)
            continue
        yield _rate("overall", accuracy, population=population)
        yield _row("overall", "score", score, population=population, n=accuracy["of"])
    for question in sorted(cohort["questions"], key=lambda rate: reading_order(rate["question"])):
        yield _rate("question", question, population="completers", question=question["question"])
    for mode in cohort["declared_modes"]:
        yield _rate("declared_mode", mode, population="started", declared_mode=mode["declared_mode"])
    for version in cohort["versions"]:
        yield _rate("version", version, population="started", version=version["version"])
        yield _row("version", "runs", version["runs"], version=version["version"])
    for each in () if view.tools else cohort["pass_k"]:
        yield _row("repeats", "pass_k", each["estimate"], k=each["k"], n=each["participants"])
    times = cohort["time"]
    for measure in ("finished", "unknown", "expired", "in_progress"):
        if measure in times:
            yield _row("time", measure, times[measure], population="started", n=times["started"])
    yield _row("time", "median_seconds", times["median_seconds"], population="started", n=timed(times))
    mean = times["completers_mean_seconds"]
    yield _row("time", "mean_seconds", mean, population="completers", n=timed(times, "finished"))


def _comparison(view: View, each: Comparison) -> Row:
    remarks = [f"{name}: {ONE_MODEL}" for name in dict.fromkeys(each["cohorts"]) if name in view.models]
    remarks += [] if view.is_scored(each) else [NOT_SCORED]
    return {
        **_row("comparison", each["outcome"], each["difference"], version=each["planned_in"]),
        **dict(zip(("cohort", "versus"), each["cohorts"], strict=True)),
        **dict(zip(("n", "versus_n"), each["participants"], strict=True)),
        **{key: each[key] for key in ("population", "low", "high", "test", "p", "p_holm", "family")},
        "standing": "exploratory" if each["exploratory"] else "planned",
        "text": "; ".join(remarks),
        "se": each.get("se"),
        "items": each.get("items"),
    }


def _contrast(view: View, each: Comparison) -> Iterator[Row]:
    """The comparison, and then its groups. An interaction's conditions are those that its effects are in."""
    about = {"question": each["question"], "answer": " | ".join(each["value"]), "factor": each["factor"]}
    ends = (each["groups"][0], each["groups"][-1])
    first, second = (
        in_words(stratum(each, end) if is_interaction(each) else end["condition"]) for end in ends
    )
    measure = f"{each['outcome']}_interaction" if is_interaction(each) else each["outcome"]
    yield {
        **_comparison(view, each),
        **about,
        "measure": measure,
        "condition": first,
        "versus_condition": second,
    }
    for group in each["groups"]:
        cells = {key: group[key] for key in ("low", "high", "count")} | about | _group(view, group)
        yield _row("compared_group", each["outcome"], group["estimate"], n=group["answered"], **cells)


def _conditions(view: View) -> Iterator[Row]:
    for each in view.analysis["conditions"] if view.factors else ():
        for measure in ("started", "finished"):
            yield _row("condition", measure, each[measure], **_group(view, each))


def _answers(view: View) -> Iterator[Row]:
    for each in view.analysis.get("questions", ()):
        where = {"question": each["question"], **_group(view, each)}
        yield from (_row("answers", measure, each[measure], **where) for measure in ("answered", "blank"))
        if each["mean"] is not None:
            cells = {"low": each["low"], "high": each["high"], "n": each["answered"]}
            yield _row("answers", "mean", each["mean"], **cells, **where)
        for rate in each["shares"]:
            yield {**_rate("answers", rate, answer=rate["value"], **where), "measure": "share"}


def _group(view: View, each: ComparedGroup | ConditionCount | QuestionSummary) -> dict[str, object]:
    unit = ONE_MODEL if each["cohort"] in view.models else None
    return {"cohort": each["cohort"], "condition": in_words(each["condition"]), "text": unit}
