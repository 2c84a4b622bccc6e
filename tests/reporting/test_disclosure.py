import random
from itertools import combinations

from beacon_gate.reporting.disclosure import disclose
from beacon_gate.scoring.analysis import Intake
from beacon_gate.scoring.subjects import Subject
from tests.support.synthetic import results_of, sealed, unfinished


def cohort(name, *, right, wrong, unfinished_runs=0, excluded=0):
    runs = [sealed(1, 1, 1)] * right + [sealed(0, 0, 0)] * wrong + [unfinished()] * unfinished_runs
    return [Subject(name, [run], True, "why" if at < excluded else None) for at, run in enumerate(runs)]


def shown(published, name, analysis="all"):
    rows = (row for row in published["aggregates"] if (row["cohort"], row["analysis"]) == (name, analysis))
    return {row["measure"]: row["count"] for row in rows if not row["hidden"]}


def test_counts_of_11_or_more_and_of_none_are_all_shown():
    published = disclose(results_of(cohort("a", right=11, wrong=11) + cohort("b", right=0, wrong=30)))
    assert not any(row["hidden"] for row in published["aggregates"] + published["comparisons"])
    assert shown(published, "a").items() >= {"assigned": 22, "correct": 11, "question:q2": 11}.items()
    assert published["comparisons"][0]["difference"] == 0.5


def test_a_count_is_hidden_if_its_complement_is_small_and_so_is_all_that_follows_from_it():
    published = disclose(results_of(cohort("a", right=40, wrong=10) + cohort("b", right=20, wrong=20)))
    assert shown(published, "a") == dict.fromkeys(
        ("invited", "assigned", "enrolled", "consented", "started", "completers"), 50
    )
    accuracy, time, _ = published["comparisons"]
    assert (accuracy["hidden"], accuracy["p"], time["hidden"], time["p_holm"]) == (True, None, False, None)


def test_a_few_exclusions_cannot_be_counted_by_comparing_the_two_analyses():
    subjects = cohort("few", right=40, wrong=40, excluded=2) + cohort("many", right=40, wrong=40, excluded=20)
    published = disclose(results_of(subjects))
    assert shown(published, "few", "without_excluded") == {}
    assert shown(published, "many", "without_excluded")["correct"] == 20


def test_no_published_count_or_difference_of_nested_counts_is_1_to_10():
    rng, published_cells = random.Random(0), 0
    for _ in range(300):
        right, wrong, left, idle, withdrawn, absent, excluded = rng.choices([0, 0, 1, 4, 10, 11, 12, 30], k=7)
        subjects = (
            cohort("a", right=right, wrong=wrong, unfinished_runs=left, excluded=excluded)
            + [Subject("a")] * idle
        )
        intake = Intake(len(subjects) + withdrawn + absent, withdrawn)
        published = disclose(results_of(subjects, cohorts={"a": intake}))
        everyone, kept = shown(published, "a"), shown(published, "a", "without_excluded")
        gone = [everyone[name] - kept[name] for name in kept]
        for counts in (everyone.values(), kept.values(), gone):
            assert not [pair for pair in combinations([0, *counts], 2) if 0 < abs(pair[0] - pair[1]) <= 10]
        assert all(row["of"] in (None, *everyone.values(), *kept.values()) for row in published["aggregates"])
        published_cells += len(everyone)
    assert published_cells > 1000


def test_questions_are_hidden_if_they_would_count_the_few_who_missed_two():
    runs = [sealed(1, 1, 1)] * 25 + [sealed(1, 0, 1), sealed(1, 1, 0)] * 17 + [sealed(1, 0, 0)]
    published = shown(disclose(results_of([Subject("a", [run]) for run in runs])), "a")
    assert (published["correct"], "question:q2" in published) == (25, False)
