"""Results of studies with tools, from how each attempt at each task went."""

import random
from collections import Counter
from functools import cache

from beacon_gate.scoring.analysis import Intake, analyse
from beacon_gate.scoring.call_history import Call
from beacon_gate.scoring.frame import frame_of
from beacon_gate.scoring.subjects import Subject
from beacon_gate.scoring.task_outcomes import TaskOutcome
from beacon_gate.scoring.timing import Moment
from beacon_gate.study.design import Design
from beacon_gate.study.plans import split_secrets
from tests.support.synthetic import sealed

TOOLS = [
    {"name": name, "description": "", "input_schema": "{}", "read_only": name == "read"}
    for name in ("read", "write")
]
TASKS = [f"t{at}" for at in range(8)]


def attempt(mark, calls=1):
    """s succeeded and f failed, with a violation in its last call if it is a capital. x is a fault."""
    made = [
        Call(at + 1, "write", "{}", Moment(at), True, True, outcome="ok", excerpt="Done")
        for at in range(calls)
    ]
    broken = {calls: "Forbidden: write"} if mark.isupper() else {}
    fault = ("environment", "timed_out") if mark in "xX" else (None, None)
    return TaskOutcome(made, broken, ["It was not done."] * (mark in "fF"), *fault, True, True, True)


def did(cohort, *runs):
    """A participant. Each run has a mark for each task, or a dot where it was not begun."""
    tasks = ({name: attempt(m) for name, m in zip(TASKS, run, strict=False) if m != "."} for run in runs)
    return Subject(
        cohort,
        [sealed(number=at + 1)._replace(tasks=own, tasks_served=len(own)) for at, own in enumerate(tasks)],
    )


def tool_results(subjects, **changes):
    items = [{"id": name, "prompt": "Do it.", "required": [{"tool": "write"}]} for name in TASKS]
    given = {
        "id": "tools",
        "title": "With tools",
        "cohorts": [{"name": "careful", "agent": {}}, {"name": "hasty", "agent": {}}],
        "task": {"kind": "tools", "environment": "files", "items": items},
    }
    design = split_secrets(Design.model_validate(given | changes), "seed")[0]
    plans = {"d" * 43: {"design": design.model_dump(exclude_none=True), "tools": TOOLS}}
    intakes = {name: Intake(size) for name, size in Counter(each.cohort for each in subjects).items()}
    times = {"created_at": 1_799_000_000, "now": 1_800_000_000}
    return analyse(frame_of(plans, "closed", intakes, **times, exclusions_after_close=0), subjects)


@cache
def tool_study():
    """A model that ran three times, twelve agents from outside, and a model that never came."""
    rng = random.Random(0)
    subjects = [
        *(did("careful", run) for run in ("sssssfsx", "ssssSfs.", "ssfssfs.")),
        *(did("visitors", rng.choices("sSfF", k=7)) for _ in range(12)),
    ]
    cohorts = [{"name": "careful", "agent": {}}, {"name": "visitors"}, {"name": "absent", "agent": {}}]
    return tool_results(subjects, cohorts=cohorts)
