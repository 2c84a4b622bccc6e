"""The erasure journal: ahead of its transaction, on every node, and carried out at a start."""

import hashlib
import json

import pytest

from beacon_gate.errors import BeaconGateError
from beacon_gate.identity.actors import lock_actor
from beacon_gate.ledger.journal import Journal, read_entries
from beacon_gate.ops.erasure import erase_actor
from tests.support.gates import LiveGate
from tests.support.wire import RUNS, ok, outcome


def journal_of(gate):
    return gate.settings.data_dir / "erasures.jsonl"


def test_an_erasure_whose_transaction_was_lost_is_carried_out_at_the_next_start(new_gate):
    gate = new_gate()
    actor, inner = gate.enroll(), gate.node.gate

    def erase_and_crash(tx):
        erase_actor(
            tx, lock_actor(tx, actor.id), "withdrawal", inner.keyring.signer(tx), inner.journal, gate.clock()
        )
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gate.store.write_blocking(erase_and_crash)
    assert outcome(actor.get(RUNS)) == 200
    for _ in range(2):
        with LiveGate(gate.settings) as restarted:
            assert ok(
                restarted.http.get(f"/v1/gate/deletions/{hashlib.sha256(actor.id.encode()).hexdigest()}")
            )
            assert (restarted.sql("SELECT total FROM withdrawals"), restarted.faults()) == ([(1,)], [])
    assert outcome(actor.get(RUNS)) == "session_invalid"


def test_nothing_is_erased_unless_its_line_can_be_written(new_gate):
    gate = new_gate()
    actor = gate.enroll()
    journal_of(gate).unlink()
    journal_of(gate).mkdir()
    assert (outcome(actor.delete()), outcome(actor.get(RUNS))) == ("unavailable", 200)


def test_each_node_keeps_a_full_copy_and_forgets_whom_another_erased(settings_for, tmp_path):
    settings = settings_for("postgres", public_url="https://gate.example")
    with LiveGate(settings) as first:
        ok(first.enroll().delete())
        with LiveGate(settings.model_copy(update={"data_dir": tmp_path / "second"})) as second:
            actor = first.enroll()
            ok(actor.get(RUNS))
            actor.site = second
            ok(actor.delete())
            first.catch_up()
            second.catch_up()
            assert actor.id not in repr(vars(first.node.sessions))
            assert journal_of(first).read_text() == journal_of(second).read_text()
    assert [entry["kind"] for entry in read_entries(journal_of(first))] == ["beginning", "erasure", "erasure"]
    assert journal_of(first).stat().st_mode & 0o777 == 0o600


def test_a_line_cut_short_by_a_crash_is_passed_over_and_any_other_damage_is_named(tmp_path):
    lines = [json.dumps({"at": 1, "id": name, "kind": "beginning"}) for name in "ab"]
    journal = Journal(tmp_path)
    journal.path.write_text(f"{lines[0]}\r\n\n{lines[1][:15]}")
    journal.copy(lines)
    journal.copy(lines)
    assert [entry["id"] for entry in read_entries(journal.path)] == ["a", "b"]
    journal.path.write_text(f"{lines[0]}\nlabel,cohort\n")
    with pytest.raises(BeaconGateError, match="line 2"):
        list(read_entries(journal.path))


def test_a_journal_that_is_moved_away_is_filled_again(new_gate, tmp_path):
    gate = new_gate()
    ok(gate.enroll().delete())
    gate.catch_up()
    journal_of(gate).rename(tmp_path / "moved")
    ok(gate.enroll().delete())
    gate.catch_up()
    assert sorted(entry["kind"] for entry in read_entries(journal_of(gate))) == [
        "beginning",
        "erasure",
        "erasure",
    ]
