"""Answer the built-in task `records`: beacon-gate participate --mode script -- python agent.py"""

import json
import sys


def answer(task):
    """Your own logic goes here: a model call, a form, a script."""
    records, criteria = task["records"], task["criteria"]
    group = [record for record in records if record["group"] == criteria["group"]]
    chosen = [record for record in group if record["active"] and record["value"] >= criteria["min_value"]]
    return {
        "answer_ids": [record["id"] for record in chosen],
        "answers": {
            "q1": sum(record["active"] for record in records),
            "q2": sum(record["value"] for record in chosen),
            "q3": [record["id"] for record in sorted(records, key=lambda record: -record["value"])[:3]],
            "q4": [record["id"] for record in group if not record["active"]],
        },
    }


if __name__ == "__main__":
    print(json.dumps(answer(json.load(sys.stdin))))
