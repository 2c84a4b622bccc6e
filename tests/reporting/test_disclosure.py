"""What a public export shows of ordinary studies, and that nobody's answer can be worked out from it."""

import json
import random
from collections import Counter
from itertools import product

import pytest

from beacon_gate.reporting.disclosure import disclose
from beacon_gate.reporting.public_codebook import PUBLIC
from beacon_gate.reporting.public_groups import TIME, Headcounts
from beacon_gate.reporting.selection import views
from beacon_gate.scoring.analysis import Intake
from beacon_gate.scoring.comparisons import Question
from beacon_gate.scoring.subjects import Subject
from beacon_gate.tasks.conditions import FAILED_ATTENTION
from tests.reporting import studies
from tests.reporting.experiments import (
    FRAMING,
    PEOPLE_AND_MODEL,
    chose,
    crossed,
    declined,
    experiment_results,
    framing,
    gave,
)
from tests.support.synthetic import benchmark_results, cohort_of, model_run, results_of, sealed, unfinished


def marked(name, items, rng, *, left=False):
    checks = {f"q{at + 1}": rng.random() < 0.8 for at in items}
    return Subject(
        name, [(unfinished() if left else sealed(seconds=rng.randint(9, 99)))._replace(checks=checks)]
    )


def benchmark(people=30, outcomes=("item_accuracy",), left=2):
    """Two models, and people who are each dealt 20 of 400 items. A few leave after 5."""
    rng = random.Random(0)
    subjects = [
        model_run("large", 300, 100),
        model_run("small", 200, 200),
        *(marked("people", [(20 * at + each) % 400 for each in range(20)], rng) for at in range(people)),
        *(marked("people", range(5), rng, left=True) for _ in range(left)),
    ]
    cohorts = {"large": {"agent": {}}, "small": {"agent": {}}, "people": {"per_run": 20, "draw": "deal"}}
    planned = [("large", "small", "item_accuracy"), *(("people", "large", each) for each in outcomes)]
    return benchmark_results(subjects, cohorts, items=400, comparisons=planned)


def panel():
    """141 people. Nine chose A as a loss, five left, and six failed the attention item."""
    subjects = [
        *chose(25, 9, 5, 28, sure=6),
        *chose(21, 9, 4, 25, sure=3),
        *chose(2, 1, 0, 2, left=True),
        *chose(1, 2, 1, 2, sure=1, exclusion=FAILED_ATTENTION),
        *declined(4),
        *chose(9, 1, 6, 4, cohort="model", sure=7),
    ]
    planned = [FRAMING, {"question": "sure", "factor": "frame", "cohorts": ["people"]}]
    return experiment_results(subjects, cohorts=PEOPLE_AND_MODEL, comparisons=planned)


def counter():
    subjects = [*cohort_of("alone", 40, 0.8, dropout=0.1), *cohort_of("assisted", 40, 0.97, dropout=0.05)]
    planned = [Question(("assisted", "alone"), each, 1) for each in ("accuracy", "score", "time")]
    return results_of(subjects, cohorts={"alone": Intake(44, 1)}, planned=planned)


def shown(results, cohort, analysis="all"):
    rows = (each for each in disclose(results)["aggregates"] if each["cohort"] == cohort)
    return {row["measure"]: row["count"] for row in rows if row["analysis"] == analysis and not row["hidden"]}


def hidden(results):
    return [row["hidden"] for row in disclose(results)["comparisons"]]


@pytest.mark.parametrize("study", [benchmark, panel, counter, crossed, studies.ordinary])
def test_an_ordinary_studys_comparisons_are_published_as_the_report_has_them(study):
    results, figures = study(), ("difference", "low", "high", "p", "p_holm")
    lead = views(results)[0]
    rows = [row for row in disclose(results)["comparisons"] if row["analysis"] == lead.name]
    assert all(row["p_holm"] for row in rows)
    assert [[row[name] for name in figures] for row in rows] == [
        [each[name] for name in figures] for each in lead.analysis["comparisons"]
    ]


@pytest.mark.parametrize("study", [panel, studies.mixed, studies.empty, studies.awkward_experiment])
def test_the_rows_are_as_the_codebook_says(study):
    published = disclose(study())
    for table in PUBLIC:
        rows = published[table.name]
        assert all(row.keys() == table.fields.keys() for row in rows)
        assert len({str([row[name] for name in table.key]) for row in rows}) == len(rows)


def test_a_few_who_left_are_counted_and_a_few_who_were_excluded_keep_their_answers():
    counts = shown(framing(), "people")
    assert (counts["declined"], counts["started"], counts["completers"]) == (4, 103, 102)
    rows = [row for row in disclose(framing())["questions"] if row["question"] == "choice"]
    assert [
        (row["analysis"], row["condition"], row["count"], row["answered"])
        for row in rows
        if row["cohort"] == "people" and row["value"] != ["B"]
    ] == [
        ("all", "all", None, None),
        ("without_excluded", "frame = gain", 36, 50),
        ("without_excluded", "frame = loss", 11, 50),
    ]
    of_everyone = disclose(framing())["comparisons"][:3]
    assert [(row["hidden"], row["p_holm"]) for row in of_everyone] == [
        (True, None),
        (False, None),
        (True, None),
    ]


def test_ten_people_are_hidden_and_eleven_are_not():
    results = results_of([*cohort_of("ten", 10, 0.8), *cohort_of("eleven", 11, 0.8)])
    assert shown(results, "ten") == {}
    assert {"invited", "correct", "question:q4"} <= shown(results, "eleven").keys()
    assert all(hidden(results))
    assert hidden(benchmark(people=10)) == [False, True]


def test_of_two_comparisons_that_differ_by_a_few_who_left_the_first_planned_is_published():
    assert hidden(benchmark(outcomes=("item_accuracy", "score"))) == [False, False, True, True]
    assert hidden(benchmark(outcomes=("score", "item_accuracy"))) == [False, False, True, False]
    for left in (0, 11):
        assert not any(hidden(benchmark(outcomes=("item_accuracy", "score"), left=left)))


@pytest.mark.parametrize(("covered", "is_hidden"), [(20, True), (22, False)])
def test_a_paired_comparison_counts_only_the_people_who_had_the_shared_items(covered, is_hidden):
    rng = random.Random(0)
    subjects = [
        model_run("model", covered, 0),
        *(marked("people", (2 * at, 2 * at + 1), rng) for at in range(20)),
    ]
    cohorts, planned = (
        {"model": {"agent": {}}, "people": {"per_run": 2}},
        [("model", "people", "item_accuracy")],
    )
    assert hidden(benchmark_results(subjects, cohorts, comparisons=planned)) == [is_hidden]


def test_a_score_is_hidden_if_only_a_few_of_many_had_an_item_with_a_key():
    items = [
        {"id": "mood", "type": "text", "prompt": "Well?"},
        {"id": "q1", "type": "integer", "prompt": "Sum?", "answer": 2, "when": {"frame": "loss"}},
    ]
    for size, is_shown in ((10, False), (11, True)):
        keyed = [Subject("people", [sealed(1)._replace(condition=1, answers={"q1": 2})])] * size
        task = {"kind": "items", "items": items}
        results = experiment_results([*gave(30, 0, mood="Fine"), *keyed], task=task, comparisons=[])
        assert ("correct" in shown(results, "people")) == is_shown


FACTORS = [{"name": "x", "levels": ["0", "1"]}, {"name": "y", "levels": ["0", "1"]}]
ITEMS = [
    {"id": "pick", "type": "choice", "prompt": "Which?", "options": ["A", "B"], "answer": "A", "page": 1},
    {"id": "sure", "type": "scale", "prompt": "How sure?", "min": 1, "max": 7, "page": 1},
    {"id": "check", "type": "integer", "prompt": "Of?", "answer": 600, "attention": True, "page": 1},
]
PLANNED = [
    *({"question": "pick", "value": "A", "factor": name, "cohorts": ["people"]} for name in "xy"),
    *({"question": "sure", "factor": name, "cohorts": ["people"]} for name in "xy"),
    {"question": "sure", "factor": "x", "by": "y", "cohorts": ["people"]},
    {"question": "sure", "cohorts": ["people", "model"]},
    *(
        {"cohorts": ["people", "model"], "outcome": each}
        for each in ("accuracy", "score", "time", "item_accuracy")
    ),
]


def person(condition, left, exclusion, *, cohort="people", pick="A", sure=4, seconds=10):
    run = (unfinished() if left else sealed(seconds=seconds))._replace(
        condition=condition, answers={"pick": pick, "sure": sure}, checks={"pick": pick == "A"}
    )
    return Subject(cohort, [run], True, exclusion)


@pytest.mark.parametrize("seed", range(18))
def test_whoever_can_move_the_export_is_one_of_at_least_11_who_would_move_it_alike(seed):
    """So no sum or difference of its figures, hidden cells included, is about 10 people or fewer.

    A cell is all that a reader may know of someone: their condition, and if they left or were excluded.
    """
    rng = random.Random(seed)
    reasons, planned = rng.sample([FAILED_ATTENTION, "A duplicate"], 1 + seed % 2), rng.sample(PLANNED, 3)
    usual = rng.choice([[11, 14], [0, 4, 7, 11, 14]])
    odd = {
        kind: rng.choice([[0], [0], [0, 1, 3], [0, 11]]) for kind in product((False, True), (None, *reasons))
    }
    sizes = {(at, *kind): rng.choice(odd[kind] if any(kind) else usual) for at in range(4) for kind in odd}
    sizes = {cell: size for cell, size in sizes.items() if size}
    others = [person(at % 4, False, None, cohort="model", sure=at % 7 + 1, seconds=at) for at in range(12)]
    others += [
        person(*cell, pick="AB"[at % 2], sure=at % 5 + 1) for cell in sizes for at in range(sizes[cell] - 1)
    ]
    design = {"cohorts": PEOPLE_AND_MODEL, "factors": FACTORS, "task": {"kind": "items", "items": ITEMS}}

    def export(changed=None, **change):
        subjects = [person(*cell, **(change if cell == changed else {})) for cell in sizes]
        published = disclose(experiment_results(others + subjects, comparisons=planned, **design))
        return str(json.loads(json.dumps(published), parse_float=lambda text: round(float(text), 9) + 0))

    before, moved = export(), 0
    for change in ({"pick": "B"}, {"sure": 7}, {"seconds": 99}):
        alike = Counter()
        for cell, size in sizes.items():
            alike[export(cell, **change)] += size
        del alike[before]
        assert all(size > 10 for size in alike.values()), (change, sizes, planned)
        moved += len(alike)
    assert moved


@pytest.mark.parametrize(("timed", "is_shown"), [(10, False), (11, True)])
def test_a_person_whose_time_is_unknown_hides_nobody_elses(timed, is_shown):
    runs = [sealed(True, seconds=each) for each in [*[10.0] * timed, None, None]]
    [view] = views(results_of([Subject("a", [run]) for run in runs]))
    assert Headcounts.of(view, None).allow(TIME.topic, [TIME]) == is_shown
