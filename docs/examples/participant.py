"""Take the study. Needs BEACON_GATE_URL and BEACON_GATE_INVITATION."""

import os

from beacon_gate.client import Key, Participant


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


with Participant(os.environ["BEACON_GATE_URL"], Key.load_or_create("participant.jwk")) as me:
    me.enroll(os.environ["BEACON_GATE_INVITATION"])
    evidence = me.participate(answer, declared_mode="script")
    print(evidence["assessment"]["task"])
