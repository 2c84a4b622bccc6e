"""Workers that die, pause or are hung up on, the URLs that they take, and a clock that goes back."""

import os
import signal
import tempfile
from pathlib import Path
from urllib.parse import quote

import pytest

from beacon_gate.fleet import jobs, workers
from beacon_gate.protocol.instant import Instant
from beacon_gate.worker.queues import _postgres_engine
from tests.fleet.test_jobs import CLOSING, FINISHED, TOTAL, halfway
from tests.support.gates import only_on
from tests.support.postgres import Postgres
from tests.support.processes import WorkerProcess, beacon_gate, eventually, free_port
from tests.support.service import Service

# DBOS keeps one open all the time, which PostgreSQL ends after five silent seconds.
WITHIN_A_TRANSACTION = """SELECT 1 FROM pg_stat_activity
                          WHERE state = 'idle in transaction' AND query NOT LIKE '%session_timeout%'"""
PASSWORD = "p@ss w:rd/+%41?#'é"


class Impatient(WorkerProcess):
    """It takes another for dead after one missed heartbeat, and not five."""

    def __init__(self, settings, name):
        super().__init__(settings, name)
        start = "import beacon_gate.cli as c, beacon_gate.fleet.workers as w; w.MISSED_BEATS = 1; c.main()"
        self._command[:1] = [str(Path(self._command[0]).with_name("python")), "-c", start]


def test_a_silent_workers_job_is_taken_over_and_it_writes_no_more(settings_for, serving):
    with Service(settings_for("postgres")) as service:
        owner, first = service.workspace(), service.worker.process
        run_id, agent = halfway(owner, serving)

        def pause():
            """Not within a transaction, whose locks would last until PostgreSQL ends it a minute later."""
            first.send_signal(signal.SIGSTOP)
            os.waitpid(first.pid, os.WUNTRACED)
            if is_within := service.rows(WITHIN_A_TRANSACTION):
                first.send_signal(signal.SIGCONT)
            return not is_within

        eventually(pause)
        agent.released.set()
        begun = len(agent.sessions)
        service.enter_context(Impatient(service.settings, "second"))
        assert owner.wait_for_run(run_id, timeout=90)["status"] == "completed"
        assert len(agent.sessions) - begun == TOTAL - FINISHED + CLOSING

        stored = [service.rows(f"SELECT * FROM {each}") for each in ("jobs", "job_parts", "job_reports")]
        first.send_signal(signal.SIGCONT)
        eventually(lambda: service.rows("SELECT 1 FROM workers WHERE name = 'first'"))
        first.send_signal(signal.SIGHUP)
        assert first.wait() == 0
        assert [
            service.rows(f"SELECT * FROM {each}") for each in ("jobs", "job_parts", "job_reports")
        ] == stored
        assert (service.rows("SELECT name FROM workers"), service.faults()) == ([("second",)], [])


def test_only_a_heartbeat_that_stays_the_same_is_a_silence():
    silences = workers.Silences()
    found = [
        silences.dead({"dead": 10**10, "live": seen_at})
        for seen_at in (1000, 1003, 706, 709, 712, 715)  # Its clock is put back.
    ]
    assert found == [[]] * workers.MISSED_BEATS + [[("dead", 10**10)]]


def test_a_job_that_kills_each_of_its_workers_ends(lab, echo):
    owner, now = lab.workspace(), lab.gate.clock()
    run = owner.run_agent(owner.agent(echo.url))

    def die(tx):
        workers.beat(tx, "doomed", now)
        assert jobs.claim_job(tx, *jobs.due_deliveries(tx)[0][:2], "doomed")
        assert workers.take_over(tx, "doomed", now.seconds - 3) is None
        assert workers.take_over(tx, "doomed", now.seconds) == 1

    for _ in range(jobs.MOST_STARTS):
        lab.store.write_blocking(die)
    lab.work(run, delivery=jobs.MOST_STARTS)
    assert ("started 25 times" in owner.get_run(run["id"])["error"], echo.requests) == (True, [])


@only_on("sqlite")
@pytest.mark.parametrize("step", [300, 86_400])
def test_a_clock_that_goes_back_delays_no_purge_and_revives_no_worker(lab, monkeypatch, step):
    monkeypatch.setattr("beacon_gate.store.sqlite.purge.SMALL_STORE_BYTES", 0)
    owner = lab.workspace()
    lab.store.write_blocking(lambda tx: workers.beat(tx, "dead", lab.gate.clock()))
    owner.delete_agent(owner.register_agent("A telling name")["id"])
    assert lab.has("A telling name")
    now = Instant(lab.later(-step))
    lab.gate.tidy()
    assert lab.has("A telling name") == []
    assert not lab.store.read_blocking(
        lambda tx: workers.has_live_worker(tx, now) or workers.list_workers(tx, now)[0].is_alive
    )


def test_a_worker_takes_the_urls_that_a_server_does(settings_for):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        with Postgres(f"unix_socket_directories={folder}") as server:
            port, login = server.port, f"gate:{quote(PASSWORD, safe='')}"
            several = f"postgres://{login}@127.0.0.1:{free_port()},127.0.0.1:{port}/postgres"
            for url, host in (
                (several + "?target_session_attrs=read-write", "127.0.0.1"),
                (f"postgresql://{login}@/postgres?host={folder}&port={port}", folder),
                (f"postgresql://{login}@{quote(folder, safe='')}:{port}?dbname=postgres", folder),
            ):
                with (engine := _postgres_engine(url)).connect() as connection:
                    reached = connection.connection.driver_connection.info
                    assert (reached.host, reached.port, reached.password) == (host, port, PASSWORD)
                engine.dispose()

            server.execute("CREATE ROLE meek LOGIN; GRANT ALL ON SCHEMA public TO meek")
            meek = settings_for("postgres", database_url=several.replace("//gate:", "//meek:"))
            done = beacon_gate("worker", settings=meek)
            assert (done.returncode, "permission denied" in done.stderr) == (2, True)
            assert "p@ss" not in done.stderr
            assert "p%40ss" not in done.stderr
