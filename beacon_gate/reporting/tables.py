"""The tables that the terminal, Markdown, LaTeX and the page all show."""

from collections.abc import Sequence
from typing import Literal, get_args

from beacon_gate.reporting import wording
from beacon_gate.reporting.exclusions import excluded, reason_of
from beacon_gate.reporting.experiment_tables import answer_tables, conditions_table, contrast_tables
from beacon_gate.reporting.item_tables import item_accuracy_table, models_table, paired_table, settings_table
from beacon_gate.reporting.selection import (
    View,
    everyone,
    leads_with_findings,
    models_of,
    shown_questions,
    views,
)
from beacon_gate.reporting.table import Table, note_of
from beacon_gate.reporting.task_tables import attempts_table, rates_table, repeats_table
from beacon_gate.reporting.wording import NOT_SCORED, OUTCOMES, POPULATIONS, estimate, fraction, percent
from beacon_gate.scoring.results import Performance, Results

Stage = Literal[
    "invited", "enrolled", "consented", "declined", "started", "committed", "sealed", "expired", "withdrawn",
    "excluded",
]  # fmt: skip
STAGES: tuple[Stage, ...] = get_args(Stage)

_MOST_QUESTIONS, _LEAD_QUESTIONS = 50, 3
_SHARE = "Share (95% CI)"
_RATE = ("All correct", _SHARE)
_NO_MODELS = "Models are left out, since the runs of one are not participants."


def all_tables(results: Results) -> list[Table]:
    found = [
        table for view in views(results) for tables in analysis_tables(view).values() for table in tables
    ]
    who = model_tables(results) + study_tables(results)
    return found + who if leads_with_findings(results) else who + found


def lead_tables(view: View) -> list[Table]:
    """The main measure, and the primary comparisons."""
    if view.tools:
        compared = (paired_table(view), _comparisons(view, "primary"))
        return _with_rows(rates_table(view), *compared, repeats_table(view))
    first = (item_accuracy_table(view), paired_table(view)) if view.by_item else (_all_correct(view),)
    planned = contrast_tables(view)
    answers = [] if planned or view.has_keys else list(answer_tables(view).values())[:_LEAD_QUESTIONS]
    return _with_rows(*planned, *answers, *first, _comparisons(view, "primary"))


def model_tables(results: Results) -> list[Table]:
    return _with_rows(models_table(results), settings_table(results))


def study_tables(results: Results) -> list[Table]:
    return [funnel_table(results), *_with_rows(_exclusions(results), _versions(results), _declared(results))]


def analysis_tables(view: View) -> dict[str, list[Table]]:
    """By topic, in the order to be shown, and without those that have nothing to say."""
    people, scored = view.of_people, view.of_scored_people
    if view.tools:
        return {
            "tasks": _with_rows(rates_table(view)),
            "comparisons": _with_rows(paired_table(view), _comparisons(view, "primary")),
            "attempts": _with_rows(repeats_table(view), attempts_table(view)),
            "time": _with_rows(_time(people)),
        }
    answers = {
        "conditions": _with_rows(conditions_table(view)),
        **{topic: _with_rows(table) for topic, table in answer_tables(view).items()},
    }
    topics = {
        "contrasts": contrast_tables(view),
        "all_correct": _with_rows(_all_correct(view), _by_mode(scored), _by_version(scored), _pass_k(scored)),
        "comparisons": _with_rows(_comparisons(view, "primary"), _comparisons(view, "sensitivity")),
        "items": _with_rows(item_accuracy_table(view), paired_table(view)),
        "time": _with_rows(_time(people)),
        "questions": _with_rows(_by_question(scored)) if view.shows_questions else [],
        **answers,
    }
    first = ["items", "comparisons"] if view.by_item else []
    if view.by_question:
        first = ["contrasts", *(first or ["comparisons"]), *answers]
    return {topic: topics[topic] for topic in (*first, *topics)}


def funnel_table(results: Results) -> Table:
    cohorts, models = results["cohorts"], models_of(results)
    asked = all(cohort["consented"] is not None for cohort in cohorts)
    declined = any(cohort.get("declined") for cohort in cohorts)
    optional = {
        "consented": asked,
        "declined": declined,
        "committed": results.get("uses_action", True),
        "excluded": bool(results["exclusions"]),
    }
    stages = [stage for stage in STAGES if optional.get(stage, True)]
    note = (
        "Participants who reached each stage in any run. One who was erased, at their own request or not, is "
        "only invited and withdrawn."
    )
    if models:
        note += " A model is one participant, and enrolls anew for each run, so its row counts runs."
    if declined and len(results["versions"]) > 1:
        note += " One who declined an amended consent text may also have consented to an earlier one."
    if not asked:
        note += " Consent was not asked."
    if waiting := results["awaiting_assignment"]:
        note += f" Further invitations, which get a cohort only at enrollment: {waiting:,}."
    if unplaced := results.get("withdrawn_without_cohort"):
        note += f" Also withdrawn, with no known cohort: {unplaced:,}."
    rows = [
        (wording.counted_cohort(cohort["cohort"], models), *(f"{cohort[stage]:,}" for stage in stages))
        for cohort in cohorts
    ]
    return Table("Funnel", ("Cohort", *map(str.capitalize, stages)), rows, 1, note)


def accuracy_table(results: Results) -> Table:
    """Of all participants, excluded or not."""
    return _all_correct(everyone(results))


def _all_correct(view: View) -> Table:
    def figures(name: str, performance: Performance) -> Sequence[str]:
        rate = performance["accuracy"]
        if name in view.unscored:
            return "", NOT_SCORED, ""
        return fraction(rate), estimate(rate), percent(performance["mean_score"])

    rows = [
        (cohort["cohort"], label, *figures(cohort["cohort"], cohort[population]))
        for cohort in view.of_people.analysis["cohorts"]
        for population, label in POPULATIONS.items()
        if view.has_keys
    ]
    note = note_of(
        {
            "All correct: every answer was right. Score: the share of right answers. Among all assigned, "
            "one who did not complete scores 0. Wilson intervals.": True,
            _NO_MODELS: view.models,
        }
    )
    return Table(view.titled("All correct"), ("Cohort", "Population", *_RATE, "Mean score"), rows, 2, note)


def _with_rows(*tables: Table) -> list[Table]:
    return [table for table in tables if table.rows]


def _exclusions(results: Results) -> Table:
    models, late = models_of(results), results.get("exclusions_after_close", 0)
    rows = [
        (wording.counted_cohort(each["cohort"], models), reason_of(each), f"{each['participants']:,}")
        for each in results["exclusions"]
    ]
    made = excluded(results)
    note = note_of(
        {
            "A known reason that is not marked as by the plan is the researcher's.": (
                made.by_plan and made.by_researcher
            ),
            f"Made after the close, when the results could be seen: {late:,}.": late,
        }
    )
    return Table("Exclusions", ("Cohort", "Reason", "Excluded"), rows, 2, note)


def _versions(results: Results) -> Table:
    rows = [
        (str(each["version"]), wording.date(each["created_at"]), each["reason"] or "as opened")
        for each in results["versions"]
    ]
    return Table("Versions of the study", ("Version", "Date", "Reason"), rows if len(rows) > 1 else [], 3)


def _declared(results: Results) -> Table:
    models = models_of(results)  # Their own table names each one's model.
    rows = [
        (each["name"], *(part or "not declared" for part in parts))
        for each in results["declared_cohorts"]
        if any(parts := (each["product"], each["model"], each["version"]))
        if each["name"] not in models or each["product"] or each["version"]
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
    return Table(
        view.titled("All correct by declared mode"), ("Cohort", "Declared mode", *_RATE), rows, 2, note
    )


def _by_version(view: View) -> Table:
    rows = [
        (cohort["cohort"], str(rate["version"]), f"{rate['runs']:,}", fraction(rate), estimate(rate))
        for cohort in view.analysis["cohorts"]
        for rate in cohort["versions"]
    ]
    note = "Runs: all that started under the version. All correct is of the analysed runs among them."
    columns = ("Cohort", "Version", "Runs", *_RATE)
    return Table(view.titled("All correct by version"), columns, rows if view.amended else [], 2, note)


def _pass_k(view: View) -> Table:
    rows = [
        (cohort["cohort"], str(each["k"]), f"{each['participants']:,}", percent(each["estimate"]))
        for cohort in view.analysis["cohorts"]
        for each in cohort["pass_k"]
    ]
    note = "pass^k: the chance that k runs are all correct, among participants with at least k ended runs."
    return Table(view.titled("Repeated runs"), ("Cohort", "k", "Participants", "pass^k"), rows, 1, note)


def _comparisons(view: View, family: str) -> Table:
    """Those of participants. The paired ones, and those of a question, have tables of their own."""
    comparisons = view.analysis["comparisons"]
    members = [each for each in comparisons if each["family"] == family and each["population"] != "answered"]
    rows = [
        (
            " vs ".join(wording.counted_cohort(name, view.models) for name in each["cohorts"]),
            f"{OUTCOMES[each['outcome']]}, {wording.population(each)}",
            wording.standing(each),
            "{:,} vs {:,}".format(*each["participants"]),
            wording.difference(each) if view.is_scored(each) else NOT_SCORED,
            wording.p_value(each["p"]),
            wording.p_value(each["p_holm"]),
        )
        for each in members
    ]
    columns = ("Cohorts", "Outcome", "Standing", "n", "Difference (95% CI)", "p", "Holm p")
    note = note_of(
        {
            "The first cohort minus the second; pp is percentage points. All correct: Newcombe's interval "
            "and Fisher's exact test. Means: Welch's.": view.has_keys,
            "The first cohort minus the second, with Welch's interval and test.": not view.has_keys,
            view.holm_note(family, len(rows)): True,
            "A model's n counts its runs, so the test allows only for how those vary.": any(
                map(view.counts_runs, members)
            ),
        }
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
    if unknown := [
        f"{cohort['time']['unknown']:,} of {cohort['cohort']}"
        for cohort in view.analysis["cohorts"]
        if "unknown" in cohort["time"]
    ]:
        note += f" The median and the mean leave out runs whose time is unknown: {', '.join(unknown)}."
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
    return Table(view.titled("Accuracy by question"), ("Question", "Cohort", "Right", _SHARE), rows, 2, note)
