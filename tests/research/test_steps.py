"""Writes of many rows take turns with participants, and one that fails leaves no invitation behind."""

import pytest

from beacon_gate.research import steps
from beacon_gate.store.interface import Unavailable
from tests.support.studies import Researcher
from tests.support.wire import RUNS, ok, outcome

ROWS = [{"label": f"person {number}", "cohort": "a"} for number in range(5)]


@pytest.fixture
def study(gate):
    return Researcher(gate).study()


@pytest.fixture
def between_batches(monkeypatch):
    """Batches are of two rows. Each action that is added is done in one pause between them."""
    actions = []
    monkeypatch.setattr(steps, "BATCH", 2)
    monkeypatch.setattr(steps, "sleep", lambda _: actions and actions.pop(0)())
    return actions


def count(gate, study, table="invitations"):
    return gate.sql(f"SELECT COUNT(*) FROM {table} WHERE study_id = ?", study.id)[0][0]


@pytest.mark.parametrize("path", ["/roster", "/invitations"])
def test_a_participant_writes_between_batches_and_a_failure_leaves_nothing(
    gate, study, between_batches, path
):
    def fail():
        raise Unavailable("The disk is full.")

    body, actor, seen = (
        {"rows": ROWS} if path == "/roster" else {"cohort": "a", "count": 5},
        gate.enroll(),
        [],
    )
    between_batches += [lambda: seen.append((outcome(actor.get(RUNS)), count(gate, study))), fail]
    assert (outcome(study.post(path, **body)), seen, count(gate, study)) == ("unavailable", [(200, 2)], 0)
    assert len({each["invitation_token"] for each in study.post(path, **body).json()["invitations"]}) == 5


def test_two_imports_at_once_invite_nobody_twice(gate, study, between_batches):
    between_batches.append(lambda: ok(study.post("/roster", rows=ROWS[4:])))
    done = ok(study.post("/roster", rows=ROWS))
    assert (done["new"], done["unchanged"], count(gate, study)) == (4, 1, 5)


def test_a_reissue_does_not_undo_a_revocation_made_meanwhile(study, between_batches):
    ok(study.post("/roster", rows=ROWS))
    between_batches.append(lambda: ok(study.post("/invitations/revoke", label="person 4")))
    done = ok(study.post("/roster", rows=ROWS, reissue=True))
    assert (done["reissued"], done["unchanged"], len(done["invitations"])) == (4, 1, 4)


def test_a_table_of_exclusions_passes_over_someone_who_withdraws_meanwhile(gate, study, between_batches):
    people = [study.enroll("a") for _ in range(4)]
    between_batches.append(lambda: ok(people[3].delete()))
    rows = [{"actor_id": each.id} for each in people]
    assert ok(study.post("/exclusions/table", rows=rows, reason="copied")) == {
        "excluded": 3,
        "excluded_before": 0,
    }
    assert gate.faults() == []
