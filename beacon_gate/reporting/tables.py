"""The tables that the terminal, Markdown, LaTeX and the page all show."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from beacon_gate.reporting import wording
from beacon_gate.reporting.selection import View, shown_questions, views
from beacon_gate.reporting.wording import OUTCOMES, POPULATIONS, estimate, fraction, percent
from beacon_gate.scoring.results import Results

Stage = Literal[
    "invited", "enrolled", "consented", "started", "committed", "sealed", "expired", "withdrawn", "excluded"
]
STAGES: tuple[Stage, ...] = get_args(Stage)

_MOST_QUESTIONS = 50
_RATE = ("Correct", "Accuracy (95% CI)")


class Table(NamedTuple):
    """The first `labels` columns are words and the rest are numbers. Each format escapes the cells itself."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    note: str = ""


def all_tables(results: Results) -> list[Table]:
    topics = [tables for view in views(results) for tables in analysis_tables(view).values()]
    return [*study_tables(results), *(table for tables in topics for table in tables)]


def study_tables(results: Results) -> list[Table]:
    return [funnel_table(results), *_with_rows(_exclusions(results), _versions(results), _declared(results))]


def analysis_tables(view: View) -> dict[str, list[Table]]:
    """By topic, without those that have nothing to say."""
    return {
        "accuracy": _with_rows(_accuracy(view), _by_mode(view), _by_version(view), _pass_k(view)),
        "comparisons": _with_rows(_comparisons(view, "primary"), _comparisons(view, "sensitivity")),
        "time": _with_rows(_time(view)),
        "questions": _with_rows(_by_question(view)),
    }


def funnel_table(results: Results) -> Table:
    cohorts = results["cohorts"]
    asked = all(cohort["consented"] is not None for cohort in cohorts)
    optional = {"consented": asked, "excluded": bool(results["exclusions"])}
    stages = [stage for stage in STAGES if optional.get(stage, True)]
    note = "Participants who reached each stage in any run. One who withdrew is only invited and withdrawn."
    if not asked:
        note += " Consent was not asked."
    if waiting := results["awaiting_assignment"]:
        note += f" Further invitations, which get a cohort only at enrollment: {waiting:,}."
    rows = [(cohort["cohort"], *(f"{cohort[stage]:,}" for stage in stages)) for cohort in cohorts]
    return Table("Funnel", ("Cohort", *map(str.capitalize, stages)), rows, 1, note)


def accuracy_table(results: Results) -> Table:
    """Of all participants, excluded or not."""
    return _accuracy(views(results)[0])


def _accuracy(view: View) -> Table:
    rows = [
        (cohort["cohort"], label, fraction(rate), estimate(rate), percent(cohort[population]["mean_score"]))
        for cohort in view.analysis["cohorts"]
        for population, label in POPULATIONS.items()
        for rate in [cohort[population]["accuracy"]]
    ]
    note = (
        "Correct: every answer was right. Score: the share of right answers. Among all assigned, "
        "one who did not complete scores 0. Wilson intervals."
    )
    return Table(view.titled("Accuracy"), ("Cohort", "Population", *_RATE, "Mean score"), rows, 2, note)


def _with_rows(*tables: Table) -> list[Table]:
    return [table for table in tables if table.rows]


def _exclusions(results: Results) -> Table:
    rows = [(each["cohort"], each["reason"], f"{each['participants']:,}") for each in results["exclusions"]]
    return Table("Exclusions", ("Cohort", "Reason", "Participants"), rows, 2)


def _versions(results: Results) -> Table:
    rows = [
        (str(each["version"]), wording.date(each["created_at"]), each["reason"] or "as opened")
        for each in results["versions"]
    ]
    return Table("Versions of the study", ("Version", "Date", "Reason"), rows if len(rows) > 1 else [], 3)


def _declared(results: Results) -> Table:
    rows = [
        (each["name"], *(part or "not declared" for part in parts))
        for each in results["declared_cohorts"]
        if any(parts := (each["product"], each["model"], each["version"]))
    ]
    note = "As the study's file declares them. The Gate cannot check this."
    return Table("Declared systems", ("Cohort", "Product", "Model", "Version"), rows, 4, note)


def _by_mode(view: View) -> Table:
    rows = [
        (cohort["cohort"], rate["declared_mode"], fraction(rate), estimate(rate))
        for cohort in view.analysis["cohorts"]
        for rate in cohort["declared_modes"]
    ]
    note = "Among those who started. The mode is what the participant declared; the Gate cannot check it."
    return Table(view.titled("Accuracy by declared mode"), ("Cohort", "Declared mode", *_RATE), rows, 2, note)


def _by_version(view: View) -> Table:
    rows = [
        (cohort["cohort"], str(rate["version"]), f"{rate['runs']:,}", fraction(rate), estimate(rate))
        for cohort in view.analysis["cohorts"]
        for rate in cohort["versions"]
    ]
    note = "Runs: all that started under the version. Accuracy is of the analysed runs among them."
    columns = ("Cohort", "Version", "Runs", *_RATE)
    return Table(view.titled("Accuracy by version"), columns, rows if view.amended else [], 2, note)


def _pass_k(view: View) -> Table:
    rows = [
        (cohort["cohort"], str(each["k"]), f"{each['participants']:,}", percent(each["estimate"]))
        for cohort in view.analysis["cohorts"]
        for each in cohort["pass_k"]
    ]
    note = "pass^k: the chance that k runs are all correct, among participants with at least k ended runs."
    return Table(view.titled("Repeated runs"), ("Cohort", "k", "Participants", "pass^k"), rows, 1, note)


def _comparisons(view: View, family: str) -> Table:
    rows = [
        (
            " vs ".join(each["cohorts"]),
            f"{OUTCOMES[each['outcome']]}, {POPULATIONS[each['population']]}",
            wording.standing(each),
            "{:,} vs {:,}".format(*each["participants"]),
            wording.difference(each),
            wording.p_value(each["p"]),
            wording.p_value(each["p_holm"]),
        )
        for each in view.analysis["comparisons"]
        if each["family"] == family
    ]
    columns = ("Cohorts", "Outcome", "Standing", "n", "Difference (95% CI)", "p", "Holm p")
    note = (
        "The first cohort minus the second; pp is percentage points. Accuracy: Newcombe's interval and "
        "Fisher's exact test. Means: Welch's. Holm's correction is over this table; intervals are unadjusted."
    )
    return Table(view.titled(f"{family.capitalize()} comparisons"), columns, rows, 3, note)


def _time(view: View) -> Table:
    rows = [
        (
            cohort["cohort"],
            *(f"{times[count]:,}" for count in ("started", "finished", "expired", "in_progress")),
            wording.median(times),
            wording.seconds(times["completers_mean_seconds"]),
        )
        for cohort in view.analysis["cohorts"]
        for times in [cohort["time"]]
    ]
    columns = ("Cohort", "Started", "Finished", "Expired", "In progress", "Median", "Completers' mean")
    note = (
        "Of the analysed runs. The median counts an unfinished run as never finishing, "
        "so it is reached only if more than half finished."
    )
    return Table(view.titled("Time to completion"), columns, rows, 1, note)


def _by_question(view: View) -> Table:
    questions, caveat = shown_questions(view.analysis, _MOST_QUESTIONS)
    places = {question: place for place, question in enumerate(questions)}
    rows = [
        (rate["question"], cohort["cohort"], fraction(rate), estimate(rate))
        for cohort in view.analysis["cohorts"]
        for rate in cohort["questions"]
        if rate["question"] in places
    ]
    rows.sort(key=lambda row: places[row[0]])
    note = f"Among completers who had the question. Wilson intervals. {caveat}".strip()
    return Table(view.titled("Accuracy by question"), ("Question", "Cohort", *_RATE), rows, 2, note)
