"""The store fails under load: clients get 503, nothing false is acknowledged, and the server recovers."""

import errno
import logging
import shutil
import sqlite3
import subprocess
import tempfile
from collections import Counter
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import psycopg
import pytest

from beacon_gate.ops.backup.envelope import BackupKey
from beacon_gate.ops.gate import open_gate, open_store
from beacon_gate.store.interface import QUEUE_LIMIT, StoreError
from tests.faults.cohort import BusyCohort
from tests.support.load import drive, new_runs, seed_actors, send_all
from tests.support.postgres import Postgres
from tests.support.processes import COMMAND, ServerProcess, beacon_gate, eventually
from tests.support.programs import ROOT
from tests.support.wire import RUNS, outcome, site_of

READINESS = "/api/health?readiness=1"


@contextmanager
def under_load(settings):
    with ServerProcess(settings) as server, site_of(server) as site:
        with BusyCohort(server, site) as cohort:
            yield site, cohort
            cohort.make_progress()
        eventually(lambda: outcome(site.http.get(READINESS)) == 200)
        assert any("store is unavailable" in line["message"] for line in server.log())


@contextmanager
def writes_locked_out(settings):
    if settings.database_url:
        with psycopg.connect(settings.database_url.get_secret_value()) as other:
            other.execute("LOCK TABLE nonces, gate IN EXCLUSIVE MODE")
            yield
    else:
        with closing(sqlite3.connect(settings.data_dir / "gate.sqlite3", timeout=60)) as other:
            other.execute("BEGIN EXCLUSIVE")
            yield


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory() as folder:
        mount = subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=128m,mode=755", "gate", folder], capture_output=True
        )
        if mount.returncode:
            pytest.skip("Filling a disk needs the right to mount one.")
        yield Path(folder)
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    filler = disk / "filler"
    with filler.open("wb", buffering=0) as file, pytest.raises(OSError, match=f"Errno {errno.ENOSPC}"):  # noqa: PT012
        while True:
            file.write(bytes(1 << 20))
    try:
        yield
    finally:
        filler.unlink()


def test_postgresql_crashes_and_restarts(settings_for):
    with (
        Postgres() as postgres,
        under_load(settings_for("postgres", database_url=postgres.url)) as (site, cohort),
    ):
        for _ in range(2):
            cohort.make_progress()
            postgres.crash()
            cohort.meet_an_outage()
            eventually(lambda: outcome(site.http.get(READINESS)) == "unavailable")
            assert outcome(site.http.get("/api/health")) == 200
            before_the_crash = cohort.take_latest_requests()
            postgres.start()
            cohort.replay(before_the_crash)


def test_a_restart_of_postgresql_between_requests_goes_unnoticed(settings_for):
    with (
        Postgres() as postgres,
        ServerProcess(settings_for("postgres", database_url=postgres.url)) as server,
        site_of(server) as site,
    ):
        actor = site.enroll()
        actor.finish()
        postgres.crash()
        postgres.start()
        assert outcome(site.http.get(READINESS)) == 200
        postgres.crash()
        postgres.start()
        assert outcome(actor.get(RUNS)) == 200


def test_the_store_is_locked(settings):
    with under_load(settings) as (site, cohort), writes_locked_out(settings):
        assert outcome(site.http.get("/api/health")) == 200
        assert outcome(site.http.get(READINESS)) == "unavailable"
        cohort.meet_an_outage()


def test_the_disk_is_full(small_disk, settings_for, database):
    with ExitStack() as stack:
        if database == "postgres":
            postgres = stack.enter_context(Postgres(parent=small_disk))
            settings = settings_for(database, database_url=postgres.url)
        else:
            settings = settings_for(database, data_dir=small_disk / "data")
        with under_load(settings) as (site, cohort), filled(small_disk):
            cohort.meet_an_outage()
            eventually(lambda: outcome(site.http.get(READINESS)) == "unavailable")


def test_a_gate_is_not_ready_while_its_journals_disk_is_full(small_disk, new_gate, caplog, monkeypatch):
    gate = new_gate(data_dir=small_disk / "data")
    monkeypatch.setattr(logging.getLogger("beacon_gate"), "handlers", [caplog.handler])

    def readiness():
        gate.clock.advance(1)
        return gate.http.get(READINESS)

    assert outcome(readiness()) == 200
    with filled(small_disk):
        refusal = readiness()
    assert (outcome(refusal), str(small_disk) in refusal.text) == ("unavailable", False)
    assert f"{small_disk / 'data'}: No space left on device" in caplog.text
    assert outcome(readiness()) == 200


def test_a_command_that_meets_a_full_disk_names_the_path_and_leaves_nothing(
    small_disk, settings_for, tmp_path
):
    settings, key = settings_for("sqlite"), tmp_path / "backup.key"
    BackupKey.generate(key)
    open_gate(settings).store.close()
    with filled(small_disk):
        for command in (("backup", "create"), ("export", "--study", "default")):
            out, env = small_disk / "out", {"BEACON_GATE_BACKUP_KEY_FILE": str(key)}
            done = beacon_gate(*command, "--out", out, settings=settings, env=env)
            assert (done.returncode, done.stderr) == (2, f"Error: {out}: No space left on device.\n")
        assert [each.name for each in small_disk.iterdir()] == ["filler"]
        done = beacon_gate("invite", settings=settings_for("sqlite", data_dir=small_disk / "data"))
        assert (done.returncode, str(small_disk / "data/gate.sqlite3") in done.stderr) == (2, True)
        with (small_disk / "version").open("wb") as full:
            done = subprocess.run([COMMAND, "--version"], stdout=full, stderr=subprocess.PIPE, text=True)
        assert (done.returncode, "standard output" in done.stderr.lower()) == (2, True)


def test_a_store_is_not_migrated_without_room_for_its_copy(small_disk, settings_for):
    folder = shutil.copytree(ROOT / "fixtures/5/data", small_disk / "data")
    before = {each.name: each.read_bytes() for each in folder.iterdir()}
    (spare := small_disk / "spare").write_bytes(bytes(100_000))
    with filled(small_disk):
        spare.unlink()
        with pytest.raises(StoreError, match=f"{folder}/gate.sqlite3.schema-5 could not be written.* 1 MiB"):
            open_store(settings_for("sqlite", data_dir=folder))
    assert {each.name: each.read_bytes() for each in folder.iterdir()} == before


def test_what_the_queue_cannot_hold_is_turned_away_with_its_nonces_unspent(settings):
    """The store is stalled until the surplus is answered, so those answers cannot have waited for it."""
    with ServerProcess(settings) as server, site_of(server) as site, ExitStack() as stall:
        actors = seed_actors(site, 20)
        assert all(outcome(actor.get(RUNS)) == 200 for actor in actors)
        turned_away, statuses = [], Counter()

        def script(request):
            answer = yield request
            statuses[answer.status] += 1
            if answer.status == 503:
                turned_away.append(request)
                assert b"retry-after: " in answer.head
                if len(turned_away) == 200:
                    stall.close()

        stall.enter_context(writes_locked_out(settings))
        drive(server.port, list(map(script, new_runs(actors, QUEUE_LIMIT + 200))))
        assert statuses.keys() <= {201, 503}
        assert any("Too many transactions are waiting" in line["message"] for line in server.log())
        assert site.sql("SELECT COUNT(*) FROM runs") == [(statuses[201],)]
        answers, _ = send_all(server.port, turned_away[:200], 8)
        assert {answer.status for answer in answers} == {201}
        assert site.faults() == []
