import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from beacon_gate.ops.gate import open_store
from beacon_gate.store.interface import QUEUE_LIMIT, Unavailable
from tests.support.postgres import Postgres
from tests.support.wire import at_once


def with_numbers(store):
    store.write_blocking(lambda tx: tx.execute("CREATE TABLE numbers (id TEXT PRIMARY KEY, n BIGINT)"))
    return closing(store)


@pytest.fixture
def store(settings):
    with with_numbers(open_store(settings, create=True)) as opened:
        yield opened


def insert(n, *, then_fail=False):
    def write(tx):
        tx.execute("INSERT INTO numbers VALUES (?, ?)", str(n), n)
        if then_fail:
            raise LookupError(n)
        return n

    return write


def numbers(tx):
    return [n for (n,) in tx.stream("SELECT n FROM numbers ORDER BY n")]


def together(store, writes):
    async def write(fn):
        return await store.write(fn)

    async def write_all():
        return await asyncio.gather(*map(write, writes), return_exceptions=True)

    return asyncio.run(write_all())


def test_a_write_that_fails_takes_none_of_its_neighbours_with_it(store):
    results = together(store, [insert(1), insert(2, then_fail=True), insert(3), insert(3)])
    assert sorted(result for result in results if isinstance(result, int)) == [1, 3]
    assert store.read_blocking(numbers) == [1, 3]


def test_a_savepoint_undoes_its_own_writes_only(store):
    def write(tx):
        insert(1)(tx)
        with pytest.raises(LookupError), tx.savepoint():
            insert(2, then_fail=True)(tx)
        insert(3)(tx)

    together(store, [write])
    assert store.read_blocking(numbers) == [1, 3]


def test_a_read_sees_one_snapshot(store):
    def read_twice(tx):
        before = numbers(tx)
        store.write_blocking(insert(1))
        return before, numbers(tx)

    assert store.read_blocking(read_twice) == ([], [])


def test_a_long_transaction_and_a_long_stream_lose_no_row(store):
    store.write_blocking(lambda tx: [insert(n)(tx) for n in range(2500)])
    assert store.read_blocking(numbers) == list(range(2500))


def test_the_queue_is_bounded_and_what_it_turns_away_has_no_effect(store):
    all_asked = threading.Event()

    async def write(n):
        if n == QUEUE_LIMIT + 49:
            all_asked.set()
        return await store.write(lambda tx: all_asked.wait() and insert(n)(tx))

    async def write_all():
        return await asyncio.gather(*map(write, range(QUEUE_LIMIT + 50)), return_exceptions=True)

    results = asyncio.run(write_all())
    assert all(isinstance(result, Unavailable) for result in results[QUEUE_LIMIT:])
    assert store.read_blocking(numbers) == results[:QUEUE_LIMIT]


def test_sqlite_writes_that_arrive_together_share_a_commit(settings_for):
    commits = []
    with with_numbers(open_store(settings_for("sqlite"), create=True, on_commit=commits.append)) as store:
        assert together(store, [insert(n) for n in range(50)]) == list(range(50))
    assert commits == [50]


def test_when_a_shared_commit_fails_no_write_in_it_is_acknowledged(settings_for):
    def spoil_the_commit(tx):
        tx.execute("PRAGMA defer_foreign_keys = ON")
        tx.execute("INSERT INTO withdrawals (study_id, cohort, total) VALUES ('no such study', 'cohort', 1)")

    with with_numbers(open_store(settings_for("sqlite"), create=True)) as store:
        assert all(isinstance(each, sqlite3.Error) for each in together(store, [insert(1), spoil_the_commit]))
        assert together(store, [insert(2)]) == store.read_blocking(numbers) == [2]


def test_the_loser_of_a_postgresql_deadlock_is_run_again(settings_for):
    both_hold_one = threading.Barrier(2)

    def lock_both(first, second):
        waits = iter([both_hold_one.wait])

        def write(tx):
            tx.change("UPDATE numbers SET n = n + 10 WHERE id = ?", first)
            next(waits, lambda: None)()
            return tx.change("UPDATE numbers SET n = n + 10 WHERE id = ?", second)

        return lambda: store.write_blocking(write)

    with with_numbers(open_store(settings_for("postgres"), create=True)) as store:
        together(store, [insert(1), insert(2)])
        assert at_once([lock_both("1", "2"), lock_both("2", "1")]) == [1, 1]
        assert store.read_blocking(numbers) == [21, 22]


def test_sqlite_connections_that_write_are_durable(settings_for):
    """A kill cannot show a missing sync, so the settings are read from the live connections."""

    def pragmas(tx):
        names = ("journal_mode", "synchronous", "fullfsync", "foreign_keys", "secure_delete")
        return [tx.one(f"PRAGMA {name}")[0] for name in names]

    with closing(open_store(settings_for("sqlite"), create=True)) as store:
        assert together(store, [pragmas])[0] == store.write_blocking(pragmas) == ["wal", 2, 1, 1, 1]


def test_postgresql_connections_are_durable_even_where_the_default_is_not(settings_for):
    def durability(tx):
        unlogged = tx.all("SELECT relname FROM pg_class WHERE relpersistence = 'u'")
        return tx.one("SHOW synchronous_commit"), tx.one("SHOW fsync"), unlogged

    with (
        Postgres("synchronous_commit=off") as lax,
        closing(open_store(settings_for("postgres", database_url=lax.url), create=True)) as store,
    ):
        assert together(store, [durability])[0] == store.write_blocking(durability) == (("on",), ("on",), [])
