"""A restore follows a study's plans by their digests, and says whatever it could not follow."""

import json
import random
from contextlib import closing

import pytest

from beacon_gate.cli.operator.restore_text import account_of
from beacon_gate.ledger.journal import Journal
from beacon_gate.ledger.keyring import signing_keys
from beacon_gate.ops.backup.dump import create_backup
from beacon_gate.ops.gate import open_store
from beacon_gate.ops.rotation import rotate_signing_key
from beacon_gate.protocol.limits import DAY
from tests.support.disasters import at
from tests.support.gates import LiveGate
from tests.support.studies import STUDIES, Researcher
from tests.support.tools import added, odd_server, tools_task
from tests.support.wire import ok


def told(restored):
    return "\n".join(account_of(restored, had_journal=True))


def read(settings, query):
    with closing(open_store(settings)) as store:
        return store.read_blocking(query)


def state(settings, study):
    select = "SELECT status, plan_digest, erase_at FROM studies WHERE id = ?"
    return tuple(read(settings, lambda tx: tx.one(select, study.id)))


def shuffled(seed):
    """A close keeps its time, from which retention runs."""

    def order(lines):
        chance, entries = random.Random(seed), [json.loads(line) for line in lines]
        chance.shuffle(entries)
        for entry in entries:
            entry["at"] += 0 if entry["kind"] == "closure" else chance.choice((-300, 0, 300))
        return [json.dumps(entry) + "\n" for entry in entries]

    return order


@pytest.fixture
def failing(monkeypatch):
    """Makes a request that fails once its first line is in the journal."""

    def fail(request):
        with monkeypatch.context() as patch:
            record = Journal.record
            patch.setattr(Journal, "record", lambda *given, **members: (record(*given, **members), 1 / 0))
            assert request().status_code == 500

    return fail


def test_neither_the_order_of_lines_nor_their_times_matter(disaster, failing):
    with LiveGate(disaster.settings()) as old:
        researcher, gate = Researcher(old), old.node.gate
        amended, closed = studies = [researcher.draft(retention_days=1) for _ in range(2)]
        create_backup(old.settings, disaster.backup)
        ok(amended.post("/open"))
        ok(amended.amend(retention_days=365), 201)
        failing(lambda: closed.post("/open"))
        failing(lambda: researcher.send("POST", STUDIES, {**closed.design, "title": "Failed"}))
        for title in ("Second", "Third"):
            ok(researcher.send("POST", STUDIES, {**closed.design, "title": title}), 201)
        failing(lambda: researcher.send("POST", STUDIES, {**closed.design, "title": "Failed"}))
        ok(closed.post("/open"))
        for days in (30, 365):
            failing(lambda: closed.amend(title="Failed"))
            failing(lambda: closed.post("/close"))
            ok(closed.amend(retention_days=days), 201)
            old.store.write_blocking(
                lambda tx: rotate_signing_key(tx, old.secrets, gate.journal, old.clock())
            )
        old.clock.advance(DAY)
        ok(closed.post("/close"))
    for seed in range(6):
        settings, restored = disaster.restore(old, order=shuffled(seed))
        assert [state(settings, each) for each in studies] == [state(old.settings, each) for each in studies]
        assert len(read(settings, signing_keys)) == 3
        assert not any((restored.unconfirmed, restored.undecided, restored.unreached, restored.lost_studies))


def test_where_only_the_clock_can_decide_the_operator_is_told_and_nobody_is_erased(disaster, failing):
    with LiveGate(disaster.settings()) as old:
        study = Researcher(old).study(retention_days=1)
        create_backup(old.settings, disaster.backup)
        failing(lambda: study.post("/close"))
        old.clock.advance(-300)
        ok(study.amend(retention_days=365), 201)
    settings, restored = disaster.restore(old)
    assert state(settings, study)[::2] == ("closed", None)
    assert f"rival decisions on {study.id}" in told(restored)
    assert f"CONFIRM THE RETENTION of {study.id}" in told(restored)


@pytest.mark.parametrize(
    ("database", "by"), [("sqlite", "restore"), ("sqlite", "start"), ("postgres", "start")]
)
def test_a_decision_that_failed_is_not_made_once_the_store_has_gone_on(disaster, failing, database, by):
    with LiveGate(disaster.settings(database)) as old:
        old.clock.advance(-2 * DAY)
        went_on, lay_idle = (Researcher(old).study(retention_days=1) for _ in range(2))
        before, person = state(old.settings, went_on), went_on.enroll("a")
        failing(lambda: went_on.post("/close"))
        failing(lambda: went_on.amend(title="Failed"))
        failing(lambda: went_on.post("/exclusions", actor_id=person.id, reason="Failed"))
        went_on.enroll("a")
        failing(lambda: lay_idle.post("/close"))
        create_backup(settings := old.settings, disaster.backup)
    if by == "restore":
        settings, restored = disaster.restore(old)
        assert "the request had failed: closure 1, amendment 1, exclusion 1." in told(restored)
    with LiveGate(settings) as gate:
        assert (state(settings, went_on), gate.sql("SELECT * FROM exclusions")) == (before, [])
        assert state(settings, lay_idle)[::2] == ("closed", None)


def test_a_close_under_a_clock_that_was_set_back_is_kept(disaster):
    with LiveGate(disaster.settings()) as old:
        study = Researcher(old).study()
        ok(study.post("/open-links", cohort="a", places=2), 201)
        study.enroll("a")
        create_backup(old.settings, disaster.backup)
        old.clock.advance(-DAY)
        ok(study.post("/close"))
    settings, restored = disaster.restore(old)
    assert (state(settings, study)[0], "Reissue the open link" in told(restored)) == ("closed", False)


def test_a_plan_that_is_not_reached_is_named_with_advice_that_can_be_taken(disaster):
    with LiveGate(disaster.settings()) as old:
        running, closed = (Researcher(old).study(retention_days=1) for _ in range(2))
        create_backup(old.settings, disaster.backup)
        firsts = [ok(each.get())["plan_digest"] for each in (running, closed)]
        for each in (running, closed):
            ok(each.amend(retention_days=30), 201)
            ok(each.amend(retention_days=365), 201)
        ok(closed.post("/close"))
    settings, restored = disaster.restore(
        old, order=lambda lines: [line for line in lines if json.loads(line).get("follows") not in firsts]
    )
    assert state(settings, closed) == ("closed", firsts[1], None)
    assert f"{running.id} that this backup cannot reach. Check it" in told(restored)
    assert f"{closed.id} that this backup cannot reach. It is closed" in told(restored)


def test_an_environment_that_was_added_after_the_backup_is_named(disaster):
    with LiveGate(disaster.settings()) as old:
        study = (researcher := Researcher(old)).draft()
        create_backup(old.settings, disaster.backup)
        task = tools_task(added(old, odd_server(), name="mine"))
        ok(researcher.send("POST", STUDIES, {**study.design, "task": task}), 201)
        ok(study.post("/open"))
    settings, restored = disaster.restore(old)
    assert f"{study.id} needs the environment mine" in told(restored)
    with LiveGate(settings) as new:
        assert ok(at(new, study).get())["status"] == "open"
