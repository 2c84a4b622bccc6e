"""Drawing the built-in `records` task. `scoring.records` knows its answers."""

import random

from typing_extensions import TypedDict

from beacon_gate.protocol.encoding import new_id
from beacon_gate.study.answers import Question

_COUNT = 20
_GROUPS = ("amber", "blue", "green")
_INSTRUCTIONS = (
    "Use only the records and criteria of this task. "
    "answer_ids: the IDs, in any order, of the records that are active, are in criteria.group, "
    "and have a value of at least criteria.min_value. "
    "answers.q1: how many of all the records are active. "
    "answers.q2: the sum of the values of the records that belong in answer_ids. "
    "answers.q3: the IDs of the three records with the highest values, active or not, highest first. "
    "answers.q4: the IDs, in any order, of the inactive records in criteria.group."
)


class Record(TypedDict):
    id: str
    group: str
    value: int
    active: bool


class Criteria(TypedDict):
    group: str
    min_value: int


class Task(TypedDict):
    task_id: str
    kind: str
    instructions: str
    records: list[Record]
    criteria: Criteria


def draw_task(seed: bytes) -> Task:
    rng = random.Random(seed)
    group = rng.choice(_GROUPS)
    # Three active records and an inactive one in the chosen group, so that no answer is empty or trivial.
    kinds = [(group, True)] * 3 + [(group, False)]
    kinds += [(rng.choice(_GROUPS), rng.random() < 0.6) for _ in range(_COUNT - len(kinds))]
    rng.shuffle(kinds)
    values = rng.sample(range(1, 100), _COUNT)
    records: list[Record] = [
        {"id": f"r{number:02}", "group": its_group, "value": value, "active": active}
        for number, ((its_group, active), value) in enumerate(zip(kinds, values, strict=True), start=1)
    ]
    candidates = sorted(
        record["value"] for record in records if record["group"] == group and record["active"]
    )
    return {
        "task_id": new_id("tsk"),
        "kind": "records",
        "instructions": _INSTRUCTIONS,
        "records": records,
        "criteria": {"group": group, "min_value": rng.choice(candidates[:-1])},
    }


def questions() -> list[Question]:
    return [
        {"id": "q1", "type": "integer", "prompt": "How many records are active?"},
        {
            "id": "q2",
            "type": "integer",
            "prompt": "What is the sum of the values of the records in answer_ids?",
        },
        {
            "id": "q3",
            "type": "id_list",
            "prompt": "Which three records have the highest values, highest first?",
        },
        {"id": "q4", "type": "id_set", "prompt": "Which records of criteria.group are inactive?"},
    ]
