"""The results as one long table: a row for each count or estimate, unrounded, and blank where it has none."""

import csv
import io
from collections.abc import Iterator, Mapping

from beacon_gate.reporting.cells import inert
from beacon_gate.reporting.selection import reading_order
from beacon_gate.reporting.tables import STAGES
from beacon_gate.reporting.wording import POPULATIONS, plain
from beacon_gate.scoring.results import CohortAnalysis, Comparison, Rate, Results

COLUMNS = (
    *("study_id", "simulated", "analysis", "section", "measure"),
    *("cohort", "versus", "population", "question", "declared_mode", "version", "k"),
    *("value", "low", "high", "count", "n", "versus_n"),
    *("test", "p", "p_holm", "family", "standing", "text"),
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
    yield _row("study", "title", text=results["title"])
    yield _row("study", "status", text=results["status"])
    for note in results["notes"]:
        yield _row("study", "note", text=note)
    for version in results["versions"]:
        yield _row("study", "version", version=version["version"], text=version["reason"])
    for declared in results["declared_cohorts"]:
        for part in ("product", "model", "version"):
            if declared[part]:
                yield _row("declared", part, cohort=declared["name"], text=declared[part])
    yield _row("funnel", "awaiting_assignment", results["awaiting_assignment"])
    for funnel in results["cohorts"]:
        yield from (_row("funnel", stage, funnel[stage], cohort=funnel["cohort"]) for stage in STAGES)
    for each in results["exclusions"]:
        yield _row("exclusion", "excluded", each["participants"], cohort=each["cohort"], text=each["reason"])


def _analyses(results: Results) -> Iterator[Row]:
    for name in ("all", "without_excluded"):
        if analysis := results["analyses"][name]:
            for cohort in analysis["cohorts"]:
                yield from ({"analysis": name, "cohort": cohort["cohort"], **row} for row in _cohort(cohort))
            yield from ({"analysis": name, **_comparison(each)} for each in analysis["comparisons"])


def _cohort(cohort: CohortAnalysis) -> Iterator[Row]:
    for population in POPULATIONS:
        accuracy, score = cohort[population]["accuracy"], cohort[population]["mean_score"]
        yield _rate("overall", accuracy, population=population)
        yield _row("overall", "score", score, population=population, n=accuracy["of"])
    for question in sorted(cohort["questions"], key=lambda rate: reading_order(rate["question"])):
        yield _rate("question", question, population="completers", question=question["question"])
    for mode in cohort["declared_modes"]:
        yield _rate("declared_mode", mode, population="started", declared_mode=mode["declared_mode"])
    for version in cohort["versions"]:
        yield _rate("version", version, population="started", version=version["version"])
        yield _row("version", "runs", version["runs"], version=version["version"])
    for each in cohort["pass_k"]:
        yield _row("repeats", "pass_k", each["estimate"], k=each["k"], n=each["participants"])
    times = cohort["time"]
    for measure in ("finished", "expired", "in_progress", "median_seconds"):
        yield _row("time", measure, times[measure], population="started", n=times["started"])
    mean = times["completers_mean_seconds"]
    yield _row("time", "mean_seconds", mean, population="completers", n=times["finished"])


def _comparison(each: Comparison) -> Row:
    return {
        **_row("comparison", each["outcome"], each["difference"], version=each["planned_in"]),
        **dict(zip(("cohort", "versus"), each["cohorts"], strict=True)),
        **dict(zip(("n", "versus_n"), each["participants"], strict=True)),
        **{key: each[key] for key in ("population", "low", "high", "test", "p", "p_holm", "family")},
        "standing": "exploratory" if each["exploratory"] else "planned",
    }
