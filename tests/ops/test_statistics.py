import json

import pytest

from tests.support.processes import beacon_gate
from tests.support.wire import ok


def test_each_participant_counts_once_by_their_first_started_run(new_gate):
    gate = new_gate()
    gate.invite("b")
    gate.invite("a")
    _, creates, abandons, improves, right, leaves = (gate.enroll("a") for _ in range(6))
    creates.create()
    abandons.start()
    improves.finish(correct=False)
    created_first_but_started_later = right.create()
    right.finish()
    leaves.finish()
    gate.clock.advance(1)
    improves.finish()
    ok(right.post(f"{created_first_but_started_later}/start"))
    ok(leaves.delete())

    first, second = json.loads(beacon_gate("stats", "--json", settings=gate.settings).stdout)["cohorts"]
    assert first.pop("accuracy") == pytest.approx({"share": 1 / 3, "low": 0.0615, "high": 0.7923}, abs=1e-4)
    assert first == {
        "cohort": "a",
        "invited": 7,
        "withdrawn": 1,
        "enrolled": 5,
        "started": 3,
        "sealed": 2,
        "correct": 1,
    }
    assert (second["cohort"], second["invited"], second["accuracy"]) == ("b", 1, None)
    table = [
        " ".join(line.split()) for line in beacon_gate("stats", settings=gate.settings).stdout.splitlines()
    ]
    assert "a 7 5 3 2 1 1/3 = 33.3% 6.1% to 79.2%" in table
    assert "b 1 0 0 0 0 no data" in table
