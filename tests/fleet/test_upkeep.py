"""Backup, restore, `db migrate`, `db check` and a new secrets key, on a store with one of everything."""

import shutil
from contextlib import closing

import pytest

from beacon_gate.fleet import agents, cases
from beacon_gate.fleet.registration import Registration
from beacon_gate.ledger.journal import Journal
from beacon_gate.operation import Context
from beacon_gate.ops.backup.dump import create_backup
from beacon_gate.ops.backup.restore import restore_backup
from beacon_gate.ops.check import check_store
from beacon_gate.ops.gate import open_store, secrets_key, system_clock
from beacon_gate.ops.rotation import rotate_secrets_key
from beacon_gate.ops.transfer import copy_sqlite_store
from beacon_gate.store.interface import StoreError
from tests.support.programs import ROOT
from tests.support.service import Member, Service

SAMPLE = ROOT / "fixtures/5"
TABLES = (
    *("agents", "traces", "trace_events", "agent_signals", "datasets", "suites", "cases", "subscriptions"),
    *("jobs", "job_reports", "eval_runs", "gate_runs", "audit_events"),
)


@pytest.fixture
def stocked(settings_for, tmp_path):
    sample = shutil.copytree(SAMPLE, tmp_path / "sample")
    return settings_for("sqlite", data_dir=sample / "data", backup_key_file=sample / "backup.key")


def transact(settings, work):
    with closing(open_store(settings)) as store:
        secrets = secrets_key(settings, store)
        return store.write_blocking(
            lambda tx: work(
                Context(tx, store, Journal(settings.data_dir), lambda: secrets, system_clock(), "default")
            )
        )


def faults(settings):
    return transact(settings, lambda ctx: check_store(ctx.tx, ctx.secrets())).faults


def contents(settings):
    def read(ctx):
        counts = {table: ctx.tx.all(f"SELECT COUNT(*) FROM {table}")[0][0] for table in TABLES}
        assert all(counts.values())
        return counts, [agents.registration_of(ctx, each).model_dump() for each in agents.agent_ids(ctx)]

    return transact(settings, read)


def test_a_backup_restores_and_its_unfinished_gate_goes_on(stocked, settings_for, database, echo, tmp_path):
    def move_agent(ctx):
        agents.update_agent(ctx, agents.agent_ids(ctx)[0], Registration(endpoint_url=echo.url, auth=None))

    transact(stocked, move_agent)
    create_backup(stocked, tmp_path / "backup")
    restored = settings_for(database, backup_key_file=stocked.backup_key_file)
    assert restore_backup(restored, tmp_path / "backup", None).findings.faults == []
    assert contents(restored) == contents(stocked)

    with Service(restored) as service:
        owner = Member(service, "default", "owner")
        unfinished, earlier = owner.list_gates()["gates"]
        gate = owner.wait_for_gate(unfinished["id"], timeout=90)
        assert (gate["passed"], gate["baselineGateRunId"]) == (True, earlier["id"])
        assert service.faults() == []


def test_a_second_migration_brings_back_nothing_and_loses_no_update(stocked, settings_for):
    shared, source = settings_for("postgres"), stocked.data_dir / "gate.sqlite3"
    copy_sqlite_store(source, shared)
    assert contents(shared) == contents(stocked)

    transact(shared, lambda ctx: cases.delete_case(ctx, ctx.tx.all("SELECT id FROM cases ORDER BY id")[0][0]))
    assert not any(copy_sqlite_store(source, shared).values())
    transact(stocked, lambda ctx: agents.update_agent(ctx, agents.agent_ids(ctx)[0], Registration(auth=None)))
    with pytest.raises(StoreError, match="was updated in SQLite"):
        copy_sqlite_store(source, shared)


def test_a_new_secrets_key_opens_all_that_the_old_one_did(stocked):
    before = contents(stocked)
    with closing(open_store(stocked)) as store:
        rotate_secrets_key(stocked, store, system_clock())
    assert (contents(stocked), faults(stocked)) == (before, [])


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        ("DELETE FROM trace_events WHERE kind = 'turn'", "a trace's sums"),
        ("UPDATE agent_signals SET errors = 9", "its sums are not those of its traces"),
        ("UPDATE agents SET shown = REPLACE(shown, 'ready', 'observed')", "not its registration"),
        ("UPDATE datasets SET items = '[]'", "checksum"),
        ("UPDATE cases SET item = REPLACE(item, 'contains', 'regex')", "its digest"),
        ("DELETE FROM cases WHERE suite_id IS NOT NULL", "lost or gained a case"),
        (
            "UPDATE job_reports SET report = REPLACE(report, '\"pass\"', '\"fail\"')",
            "not the report that was sealed",
        ),
        ("UPDATE job_reports SET report = '{'", "unreadable"),
        ("UPDATE gate_runs SET summary = REPLACE(summary, 'passed', 'failed')", "not what its report says"),
        ("UPDATE eval_runs SET summary = REPLACE(summary, 'false', 'true')", "not what its report says"),
        ("DELETE FROM job_states", "without its state"),
        ("DELETE FROM job_reports", "without a report"),
        ("UPDATE jobs SET done = 1 WHERE finished_at_ms IS NULL", "its progress"),
        ("DELETE FROM audit_events", "no audit event"),
        ("UPDATE subscriptions SET encrypted_token = (SELECT encrypted_config FROM agents)", "unreadable"),
    ],
)
def test_the_check_finds_damage(stocked, damage, fault):
    transact(stocked, lambda ctx: ctx.tx.execute(damage))
    assert any(fault in each for each in faults(stocked))
