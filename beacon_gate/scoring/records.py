"""The right answers to the built-in `records` task."""

from typing import Any

from beacon_gate.protocol.strict_json import JsonObject

SCORER = "records/1"


def solve(task: JsonObject) -> JsonObject:
    """The submission that scores full marks."""
    records, criteria = task["records"], task["criteria"]
    in_group = [record for record in records if record["group"] == criteria["group"]]
    matching = [
        record for record in in_group if record["active"] and record["value"] >= criteria["min_value"]
    ]
    highest_first = sorted(records, key=lambda record: record["value"], reverse=True)
    return {
        "answer_ids": [record["id"] for record in matching],
        "answers": {
            "q1": sum(record["active"] for record in records),
            "q2": sum(record["value"] for record in matching),
            "q3": [record["id"] for record in highest_first[:3]],
            "q4": [record["id"] for record in in_group if not record["active"]],
        },
    }


def score(task: JsonObject, submission: JsonObject) -> dict[str, bool]:
    """Whether each answer is right."""
    expected, given = by_question(solve(task)), by_question(submission)
    any_order = {"answer_ids", "q4"}
    return {
        name: sorted(given[name]) == sorted(right) if name in any_order else given[name] == right
        for name, right in expected.items()
    }


def by_question(submission: JsonObject) -> dict[str, Any]:
    return {"answer_ids": submission["answer_ids"], **submission["answers"]}
