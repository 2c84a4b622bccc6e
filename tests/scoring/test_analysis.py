import json
import random

import pytest

from beacon_gate.scoring.analysis import Intake
from beacon_gate.scoring.comparisons import Question
from beacon_gate.scoring.inference import compare_shares
from beacon_gate.scoring.subjects import Subject
from tests.support.synthetic import cohort_of, results_of, sealed, unfinished

MIXED = [
    Subject("a", [sealed(1, 1, seconds=10), sealed(1, 0, number=2)]),
    Subject("a", [sealed(1, 0, seconds=20), sealed(1, 1, number=2), sealed(1, 1, number=3)]),
    Subject("a", [sealed(1, 1, seconds=40, mode="human"), sealed(1, 1, number=2)]),
    Subject("a", [unfinished(), sealed(1, 1, number=2), unfinished("started", number=3)]),
    Subject("a", [unfinished("started")], exclusion="a test account"),
    Subject("a"),
]


def counts(rate):
    return rate["count"], rate["of"]


def test_a_cohort_worked_by_hand():
    results = results_of(MIXED, cohorts={"a": Intake(invited=9, withdrawn=2)})
    [funnel], [cohort] = results["cohorts"], results["analyses"]["all"]["cohorts"]
    stages = ("invited", "enrolled", "started", "committed", "sealed", "expired", "withdrawn", "excluded")
    assert [funnel[stage] for stage in stages] == [9, 6, 5, 4, 4, 1, 2, 1]
    assert counts(cohort["assigned"]["accuracy"]) == (2, 8)
    assert counts(cohort["completers"]["accuracy"]) == (2, 3)
    assert (cohort["assigned"]["mean_score"], cohort["completers"]["mean_score"]) == (2.5 / 8, 2.5 / 3)
    assert [(each["question"], *counts(each)) for each in cohort["questions"]] == [("q1", 3, 3), ("q2", 2, 3)]
    assert [counts(each) for each in cohort["declared_modes"]] == [(1, 4), (1, 1)]
    time = cohort["time"]
    assert (time["finished"], time["expired"], time["in_progress"], time["median_seconds"]) == (3, 1, 1, 40)
    assert (dict(time["curve"])[20], time["curve"][-1]) == (2 / 5, (50, 3 / 5))
    assert [(each["participants"], each["estimate"]) for each in cohort["pass_k"]] == [
        (4, pytest.approx((1 / 2 + 2 / 3 + 1 + 1 / 2) / 4)),
        (4, pytest.approx((0 + 1 / 3 + 1 + 0) / 4)),
        (1, None),
    ]
    [kept] = results["analyses"]["without_excluded"]["cohorts"]
    assert counts(kept["assigned"]["accuracy"]) == (2, 7)
    assert results["exclusions"] == [{"cohort": "a", "reason": "a test account", "participants": 1}]


def test_the_last_started_run_can_stand_for_a_participant():
    [cohort] = results_of(MIXED, analysed_run="last")["analyses"]["all"]["cohorts"]
    assert (counts(cohort["completers"]["accuracy"]), cohort["time"]["in_progress"]) == ((2, 3), 2)


def test_there_is_no_median_time_unless_most_finish():
    subjects = [Subject("a", [run]) for run in (sealed(1), sealed(1), unfinished(), unfinished())]
    assert results_of(subjects)["analyses"]["all"]["cohorts"][0]["time"]["median_seconds"] is None


def test_without_a_plan_every_pair_is_explored():
    subjects = [subject for name in "abc" for subject in cohort_of(name, 8, 0.8)]
    comparisons = results_of(subjects)["analyses"]["all"]["comparisons"]
    assert {each["cohorts"] for each in comparisons} == {("a", "b"), ("a", "c"), ("b", "c")}
    assert all(each["exploratory"] and each["p"] <= each["p_holm"] for each in comparisons)


def test_a_planned_test_without_data_stays_in_its_family():
    planned = [Question(("a", "b"), "accuracy", 1), Question(("a", "empty"), "time", 2)]
    subjects = cohort_of("a", 30, 0.95) + cohort_of("b", 30, 0.6)
    results = results_of(subjects, cohorts={"empty": Intake()}, planned=planned)
    tested, lacking, sensitivity = results["analyses"]["all"]["comparisons"]
    assert (tested["exploratory"], tested["p_holm"]) == (False, 2 * tested["p"])
    assert (lacking["planned_in"], lacking["p"], lacking["p_holm"]) == (2, None, None)
    assert (sensitivity["population"], sensitivity["p_holm"]) == ("completers", sensitivity["p"])


@pytest.mark.parametrize("size", range(5))
def test_tiny_and_constant_cohorts_give_no_estimate_rather_than_nan(size):
    subjects = [Subject(name, [sealed(1, seconds=0)]) for name in "ab" for _ in range(size)]
    planned = [Question(("a", "b"), outcome, 1) for outcome in ("accuracy", "score", "time")]
    results = results_of(subjects, cohorts=dict.fromkeys("ab", Intake(size)), planned=planned)
    json.dumps(results, allow_nan=False)
    tested = {each["outcome"] for each in results["analyses"]["all"]["comparisons"] if each["p"] is not None}
    assert tested == ({"accuracy"} if size >= 3 else set())


def test_equal_cohorts_differ_in_about_5_percent_of_studies_though_pooled_runs_would_more_often():
    rng, studies = random.Random(1), 400
    planned = [Question(("a", "b"), "accuracy", 1)]

    def participant(name):
        skill = rng.betavariate(0.5, 0.5)
        return Subject(name, [sealed(rng.random() < skill, number=number) for number in range(1, 6)])

    def pooled(cohort):
        return sum(run.correct for subject in cohort for run in subject.runs), 5 * len(cohort)

    by_participant = by_run = 0
    for _ in range(studies):
        first, second = ([participant(name) for _ in range(size)] for name, size in (("a", 47), ("b", 53)))
        primary, _ = results_of(first + second, planned=planned)["analyses"]["all"]["comparisons"]
        by_participant += primary["p_holm"] < 0.05
        by_run += compare_shares(pooled(first), pooled(second)).p < 0.05
    assert 0.025 <= by_participant / studies <= 0.07
    assert by_run / studies > 0.15
