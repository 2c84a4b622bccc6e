import pytest

from beacon_gate.ops.check import check_store
from beacon_gate.ops.gate import known_secrets_key
from tests.support.gates import LiveGate
from tests.support.studies import ITEMS_TASK, Researcher
from tests.support.wire import ok


class Undo(Exception):
    pass


@pytest.fixture(scope="module")
def used(settings_for, database):
    with LiveGate(settings_for(database)) as gate:
        actor = gate.enroll()
        actor.finish(correct=False)
        actor.permit(actor.prepare(actor.start()))
        actor.create()
        ok(gate.enroll().delete())
        gate.catch_up()
        yield gate


def test_a_used_store_is_sound(used):
    findings = used.store.read_blocking(check_store)
    assert findings.faults == []
    assert findings.checked == {"actors": 1, "runs": 3, "events": 11, "seals": 1, "receipts": 1}


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("UPDATE run_events SET body = REPLACE(body, 'script', 'agent')", "event 1 does not match its hash"),
        ("UPDATE run_events SET body = '[' WHERE seq = 2", "unreadable"),
        ("UPDATE run_events SET seq = 9 WHERE seq = 6", "stored under another number"),
        ("DELETE FROM run_events WHERE seq = 3", "chain check"),
        ("DELETE FROM run_events WHERE seq = 6", "not the events that were sealed"),
        (
            "DELETE FROM run_events WHERE seq = 4 AND chain_id IN (SELECT id FROM runs WHERE seal IS NULL)",
            "permit_id",
        ),
        ("DELETE FROM run_events", "there are no events"),
        ("DELETE FROM runs WHERE run_number = 1", "it has 2 runs"),
        ("UPDATE runs SET counter = 2 WHERE counter = 1", "counter is 2, but its events give 1"),
        ("UPDATE runs SET correct = 1 WHERE correct = 0", "correct is 1"),
        ("UPDATE runs SET seal = NULL", "seal check"),
        ("UPDATE runs SET seal = seal || 'A'", "seal check"),
        ("UPDATE runs SET seal = 'x'", "unreadable"),
        ("UPDATE runs SET deadline_at = deadline_at + 1", "deadline_at"),
        ("UPDATE actions SET committed = 0", "committed is 0"),
        ("UPDATE actors SET cohort = 'other'", "cohort is 'other'"),
        ("UPDATE actors SET thumbprint = 'other'", "thumbprint"),
        ("DELETE FROM actors", "2 invitations were spent"),
        ("DELETE FROM signing_keys", "signer check"),
        ("UPDATE plans SET salt = 'other'", "does not match its digest"),
        ("UPDATE deletions SET actor_hash = 'other'", "another actor's"),
        ("DELETE FROM deletions", "0 have receipts"),
        ("UPDATE withdrawals SET total = 2", "2 withdrawals"),
        ("DELETE FROM runs WHERE run_number = 3", "leaves whose rows are gone"),
        ("UPDATE signing_keys SET thumbprint = 'other'", "signing key other"),
        ("UPDATE signing_keys SET encrypted_seed = public_key", "it is damaged"),
        ("DELETE FROM log_leaves WHERE place = 3", "leaf 3 is missing"),
        ("UPDATE log_leaves SET leaf = REPLACE(leaf, 'default', 'other')", "leaf 0 is missing, or does not"),
        ("UPDATE log_leaves SET nodes = hash WHERE place = 1", "leaf 1 is missing, or does not"),
        ("UPDATE log SET size = size - 1", "its size and root"),
        ("DELETE FROM log", "its size and root"),
        ("INSERT INTO exclusions SELECT id, 'unlogged', 0 FROM actors", "not as it has them"),
        ("DELETE FROM gate", "lost its one row"),
        ("ALTER TABLE runs DROP COLUMN correct", "the column runs.correct is missing"),
        ("DROP TABLE nonces", "the table nonces is missing"),
    ],
)
def test_damage_is_named(used, damage, named):
    def damage_and_check(tx):
        tx.execute(damage)
        raise Undo(str(check_store(tx, known_secrets_key(used.settings))))

    with pytest.raises(Undo, match=named):
        used.store.write_blocking(damage_and_check)


@pytest.fixture(scope="module")
def designed(settings_for):
    with LiveGate(settings_for("sqlite")) as gate:
        study = Researcher(gate).study(task=ITEMS_TASK)
        study.take(study.enroll("a"), wrong=["sum"])
        ok(study.amend(title="Amended"))
        yield gate


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        (
            "UPDATE runs SET withheld = REPLACE(withheld, 'false', 'true'), correct = 1",
            "not the one that the seal",
        ),
        ("UPDATE runs SET withheld = NULL", "unreadable"),
        ("UPDATE runs SET correct = 1", "correct is 1"),
        ("UPDATE runs SET attested = 1", "attested is 1"),
        (
            "UPDATE runs SET plan_digest = (SELECT plan_digest FROM studies WHERE id != 'default')",
            "plan_digest",
        ),
        ("UPDATE plans SET encrypted_secrets = NULL", "answer keys are unreadable"),
        ("UPDATE plans SET encrypted_secrets = (SELECT MAX(encrypted_secrets) FROM plans)", "another plan's"),
        ("DELETE FROM plans WHERE digest IN (SELECT plan_digest FROM runs)", "the plan that it amends"),
    ],
)
def test_damage_to_a_designed_study_is_named(designed, damage, named):
    test_damage_is_named(designed, damage, named)
