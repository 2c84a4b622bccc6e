from contextlib import closing

import pytest

from beacon_gate.ops.gate import open_store
from beacon_gate.store import migrations
from tests.support.processes import beacon_gate
from tests.support.wire import at_once


def dump(tx):
    return {table: tx.all(f"SELECT * FROM {table.name}") for table in tx.tables()}


def test_both_databases_have_the_same_schema(settings_for):
    schemas = []
    for database in ("sqlite", "postgres"):
        with closing(open_store(settings_for(database), create=True)) as store:
            tables = store.read_blocking(dump)
        random_from_the_start = ("log", "journal")
        schemas.append(
            {
                table: len(rows) if table.name in random_from_the_start else rows
                for table, rows in tables.items()
            }
        )
    assert schemas[0] == schemas[1]


def test_stores_that_open_together_migrate_once(settings):
    def versions():
        with closing(open_store(settings, create=True)) as store:
            return store.read_blocking(lambda tx: tx.all("SELECT version FROM schema_versions"))

    assert at_once([versions] * 8) == [[(n + 1,) for n in range(len(migrations.migrations()))]] * 8


@pytest.mark.parametrize("command", [("serve", "--port", "0"), ("invite",), ("db", "check")], ids=" ".join)
def test_a_store_from_a_newer_version_is_refused_untouched(settings, command):
    with closing(open_store(settings, create=True)) as store:
        store.write_blocking(lambda tx: tx.execute("INSERT INTO schema_versions VALUES (999)"))
        before = store.read_blocking(dump)
        done = beacon_gate(*command, settings=settings)
        assert (done.returncode, "newer Beacon Gate" in done.stderr) == (2, True)
        assert store.read_blocking(dump) == before
    assert not (settings.data_dir / "secrets.key").exists()


def test_somebody_elses_database_is_refused(settings):
    with closing(open_store(settings, create=True)) as store:
        store.write_blocking(lambda tx: tx.execute("DROP TABLE schema_versions"))
    assert "not a Gate's" in beacon_gate("invite", settings=settings).stderr


def test_an_empty_database_is_not_called_sound_and_stays_empty(settings):
    settings.data_dir.mkdir()
    (settings.data_dir / "gate.sqlite3").touch()
    for _ in range(2):
        done = beacon_gate("db", "check", settings=settings)
        assert (done.returncode, "There is no store" in done.stderr) == (2, True)
    assert (settings.data_dir / "gate.sqlite3").read_bytes() == b""


def test_a_node_is_not_ready_once_its_store_has_lost_a_table(new_gate):
    gate = new_gate()
    assert gate.http.get("/api/health?readiness=1").status_code == 200
    gate.sql("DROP TABLE nonces")
    gate.clock.advance(1)
    assert gate.http.get("/api/health?readiness=1").status_code == 503
