"""Results of made-up participants, for tests that need no Gate."""

import random

from beacon_gate.scoring.analysis import Frame, Intake, analyse
from beacon_gate.scoring.subjects import ObservedRun, Subject

ABOUT = {
    "study_id": "pilot",
    "title": "A pilot study",
    "status": "closed",
    "simulated": False,
    "generated_at": 1_800_000_000,
    "task": "items",
    "assignment": "roster",
    "analysed_run": "first",
    "time_limit_seconds": 600,
    "versions": [{"version": 1, "plan_digest": "d" * 43, "reason": None, "created_at": 1_799_000_000}],
    "declared_cohorts": [],
}


def sealed(*checks, number=1, seconds=10.0, version=1, mode="agent"):
    answers = {f"q{at}": bool(right) for at, right in enumerate(checks, start=1)}
    return ObservedRun(number, version, mode, "study_all", "sealed", number, True, False, seconds, answers)


def unfinished(status="expired", *, number=1):
    return ObservedRun(number, 1, "agent", "study_all", status, number)


def cohort_of(name, size, accuracy, *, dropout=0.0, runs=1, questions=4, seconds=60, seed=0):
    """`accuracy` is each answer's chance of being right."""
    rng = random.Random(f"{name}{seed}")

    def run(number):
        if rng.random() < dropout:
            return unfinished(number=number)
        checks = (rng.random() < accuracy for _ in range(questions))
        return sealed(*checks, number=number, seconds=seconds * rng.lognormvariate(0, 0.4))

    return [Subject(name, [run(number + 1) for number in range(runs)], True) for _ in range(size)]


def results_of(subjects, *, cohorts=None, planned=(), **about):
    sizes = {}
    for subject in subjects:
        sizes[subject.cohort] = sizes.get(subject.cohort, 0) + 1
    intakes = {name: Intake(size) for name, size in sizes.items()} | (cohorts or {})
    return analyse(Frame({**ABOUT, **about}, intakes, planned, asks_consent=True), subjects)
