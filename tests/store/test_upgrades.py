"""A store is migrated only when no earlier release has it open, aloud, and with a way back."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg
import pytest

from beacon_gate.cli.participant.key_files import connect
from beacon_gate.identity.actors import lock_actor
from beacon_gate.ledger.journal import Journal, hashed
from beacon_gate.ledger.purging import make_purge_due
from beacon_gate.ops.erasure import purge_if_due
from beacon_gate.ops.gate import open_gate, open_store, system_clock
from beacon_gate.protocol.events import actor_hash
from beacon_gate.store import migrations
from beacon_gate.store.interface import NewerSchema, StoreError
from beacon_gate.store.sqlite.store import SqliteStore
from tests.support.gates import LiveGate, only_on
from tests.support.processes import ServerProcess, beacon_gate
from tests.support.programs import ROOT
from tests.support.wire import NEW_RUN, RUNS, at_once, outcome

RELEASE, RELEASED = "50f8b1b", 5
LATEST = len(migrations.migrations())
COPY = f"gate.sqlite3.schema-{RELEASED}"


def raw(settings, **options):
    if settings.database_url:
        return psycopg.connect(settings.database_url.get_secret_value(), autocommit=True, **options)
    return sqlite3.connect(settings.data_dir / "gate.sqlite3")


def version(settings):
    with closing(raw(settings)) as db:
        return db.execute("SELECT MAX(version) FROM schema_versions").fetchone()[0]


def copies(settings):
    return [each.name for each in settings.data_dir.glob("*schema*")]


@pytest.fixture
def old(settings):
    """On SQLite, the store that the release made."""
    if settings.database_url:
        with raw(settings) as db:
            for number, script in enumerate(migrations.migrations()[:RELEASED], start=1):
                db.execute(f"{script}; INSERT INTO schema_versions VALUES ({number})")
    else:
        shutil.copytree(ROOT / f"fixtures/{RELEASED}/data", settings.data_dir)
    return settings


@pytest.fixture
def impatient(monkeypatch):
    for database in ("sqlite", "postgres"):
        monkeypatch.setattr(f"beacon_gate.store.{database}.upgrade.STOP_PATIENCE", 0.2)


@contextmanager
def next_release(script):
    """Its migrations are ours, and one more."""
    with TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        schema = shutil.copytree(ROOT / "beacon_gate/store/schema", Path(folder, "schema"))
        (schema / "999_next.sql").write_text(script)
        patch.setattr(migrations, "files", lambda _: schema.parent)
        yield


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.run(["git", "archive", RELEASE, "beacon_gate"], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("This checkout has no history.")
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def test_the_released_server_must_be_stopped_and_then_one_command_upgrades_its_store(settings, release):
    launcher = ("env", f"PYTHONPATH={release}", sys.executable)
    with ServerProcess(settings, launcher=launcher):
        done = beacon_gate("study", "list", settings=settings)
        assert (done.returncode, "Stop every `beacon-gate serve`" in done.stderr) == (2, True)
        assert (version(settings), copies(settings)) == (RELEASED, [])
    done = beacon_gate("db", "check", settings=settings)
    assert (done.stdout[:5], f"from format {RELEASED} to {LATEST}" in done.stderr) == ("Sound", True)
    assert (str(settings.data_dir / COPY) in done.stderr) == (not settings.database_url)


@pytest.mark.usefixtures("impatient")
def test_an_idle_connection_such_as_a_released_server_keeps_is_enough(old):
    with closing(raw(old, application_name="beacon-gate")) as idle:
        idle.execute("SELECT 1" if old.database_url else "PRAGMA synchronous = FULL")
        with pytest.raises(StoreError, match="Stop every"):
            open_store(old)
        assert (version(old), copies(old)) == (RELEASED, [])


@only_on("postgres")
@pytest.mark.usefixtures("impatient")
@pytest.mark.parametrize("statements", [("BEGIN", "COMMIT"), ("BEGIN", "SELECT * FROM runs")], ids="-".join)
def test_a_renamed_node_or_a_session_that_would_stall_the_migration_is_named(old, statements):
    with closing(raw(old, application_name="other")) as other:
        for each in statements:
            other.execute(each)
        with pytest.raises(StoreError, match=rf"other from 127.0.0.1 \(pid {other.info.backend_pid}\)"):
            open_store(old)


def test_nodes_that_start_together_migrate_once_beside_an_idle_psql(old, caplog):
    with closing(raw(old, application_name="psql")) as psql:
        if old.database_url:
            psql.execute("SELECT * FROM runs;")
        for store in at_once([lambda: open_store(old)] * 6):
            store.close()
    assert (version(old), caplog.text.count("was migrated")) == (LATEST, 1)


@pytest.mark.usefixtures("impatient")
def test_the_next_release_waits_for_this_one_and_migrates_whole_or_not_at_all(settings):
    with (
        closing(open_store(settings, create=True)),
        next_release("CREATE TABLE new (a TEXT)"),
        pytest.raises(StoreError, match="Stop every"),
    ):
        open_store(settings)
    with next_release("CREATE TABLE new (a TEXT); nonsense"), pytest.raises(Exception, match="syntax error"):
        open_store(settings)
    assert (version(settings), copies(settings)) == (LATEST, [])
    with next_release("CREATE TABLE new (a TEXT)"):
        open_store(settings).close()
    assert version(settings) == LATEST + 1


def test_a_server_that_finds_a_newer_schema_stops_writing_and_says_why(new_gate):
    gate = new_gate()
    actor, _ = gate.enroll(), gate.everything()
    gate.sql(f"INSERT INTO schema_versions VALUES ({LATEST + 1})")

    def rows():
        return gate.store.read_blocking(lambda tx: [tx.all(f"SELECT * FROM {t.name}") for t in tx.tables()])

    before = rows()
    gate.clock.advance(30)
    for response in (actor.post(RUNS, NEW_RUN), gate.http.get("/api/health?readiness=1")):
        assert (outcome(response), "newer Beacon Gate" in response.text) == ("unavailable", True)
    gate.clock.advance(86_400)
    gate.tidy()
    with pytest.raises(NewerSchema, match=f"format {LATEST + 1}"):
        gate.store.write_blocking(make_purge_due)
    assert rows() == before


@only_on("sqlite")
def test_the_copy_is_private_and_whole_and_lasts_until_someone_withdraws(old, tmp_path):
    with closing(raw(old)) as db:
        db.executescript("UPDATE gate SET erased = erased + 1")  # A purge that was left undone.
        before = sorted(db.iterdump())
    (old.data_dir / "gate.sqlite3.schema-4.partial").write_text("left by a crash")
    for name in ("participant.jwk", "participant.jwk.gate.json"):
        shutil.copy(ROOT / f"fixtures/{RELEASED}" / name, tmp_path / name).chmod(0o600)
    with LiveGate(old) as gate, connect(tmp_path / "participant.jwk", gate.url) as me:
        gate.enroll().finish()
        assert (copies(old), (old.data_dir / COPY).stat().st_mode & 0o777) == ([COPY], 0o600)
        with closing(sqlite3.connect(old.data_dir / COPY)) as copy:
            assert sorted(copy.iterdump()) == before
        me.request("GET", RUNS)
        me.request("POST", f"/v1/gate/actors/{me.actor_id}/deletion-request", {})
        assert copies(old) == []


@only_on("sqlite")
def test_the_copy_is_gone_before_another_process_commits_an_erasure_or_purges(old, monkeypatch):
    with closing(open_store(old)) as first, closing(open_store(old)) as second:
        assert purge_if_due(first)
        assert copies(old) == [COPY]
        with monkeypatch.context() as patch:
            patch.setattr(Path, "unlink", lambda path, **_: path.rmdir())  # Even root cannot do that.
            with pytest.raises(StoreError, match=f"{COPY} holds what is being erased"):
                second.write_blocking(make_purge_due)
        assert second.read_blocking(lambda tx: tx.one("SELECT erased - purged FROM gate")) == (0,)
        second.write_blocking(make_purge_due)
        assert copies(old) == []


@only_on("sqlite")
def test_an_erasure_that_only_the_journal_has_takes_the_copy_with_it(old, tmp_path):
    twin = shutil.copy(old.data_dir / "gate.sqlite3", tmp_path / "twin")

    def erase_in_journal(tx):
        actor = lock_actor(tx, tx.one("SELECT id FROM actors")[0])
        names = {"actor_hash": actor_hash(actor.id), "invitation_hash": hashed(actor.invitation_id)}
        Journal(old.data_dir).record(tx, "erasure", system_clock(), cause="operator", **names)

    with closing(SqliteStore(twin, create=False, is_scratch=True)) as scratch:
        scratch.write_blocking(erase_in_journal)
    assert list(tmp_path.glob("*schema*")) == []
    open_gate(old).store.close()
    assert (version(old), copies(old)) == (LATEST, [])
