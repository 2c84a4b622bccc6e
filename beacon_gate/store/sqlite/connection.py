"""A SQLite connection as a transaction, with the settings that make it durable."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import TracebackType

from beacon_gate.store.interface import (
    LOCK_PATIENCE,
    Corrupt,
    Row,
    StoreError,
    T,
    Table,
    Tx,
    Unavailable,
    Value,
)

_POLL = 0.001
_PASSING = frozenset(
    {
        sqlite3.SQLITE_BUSY,
        sqlite3.SQLITE_CANTOPEN,
        sqlite3.SQLITE_FULL,
        sqlite3.SQLITE_IOERR,
        sqlite3.SQLITE_LOCKED,
        sqlite3.SQLITE_NOMEM,
        sqlite3.SQLITE_PROTOCOL,
        sqlite3.SQLITE_READONLY,
    }
)
_ADVICE = {  # A full disk is an I/O error when it is the log's index that cannot grow.
    sqlite3.SQLITE_FULL: " Make room on its disk.",
    sqlite3.SQLITE_IOERR: " Is its disk full?",
}


def connect(path: Path, *, patience: float) -> sqlite3.Connection:
    """`patience` is how many seconds a statement may block on another connection's lock."""
    db = sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True, isolation_level=None, check_same_thread=False)
    try:
        db.executescript(f"""
            PRAGMA synchronous = FULL;
            PRAGMA fullfsync = ON;
            PRAGMA foreign_keys = ON;
            PRAGMA secure_delete = ON;
            PRAGMA busy_timeout = {patience * 1000:.0f};
        """)
    except sqlite3.Error:
        db.close()
        raise
    return db


def result_code(error: BaseException) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def store_error(error: BaseException, path: Path) -> StoreError | None:
    """What `error` means for the store as a whole, if it is more than one statement's fault."""
    if result_code(error) in _PASSING:
        return Unavailable(f"SQLite cannot use {path}: {error}.{_ADVICE.get(result_code(error), '')}")
    undecodable = isinstance(error, sqlite3.OperationalError) and not result_code(error)
    if undecodable or result_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return Corrupt(f"The SQLite file is damaged: {error}.")
    return None


@contextmanager
def translated_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise store_error(error, path) or error from None


def execute_in_turn(db: sqlite3.Connection, statement: str) -> None:
    """SQLite's own wait for the write lock backs off to 100 ms, and so keeps losing to a busy server."""
    db.execute("PRAGMA busy_timeout = 0")
    deadline = time.monotonic() + LOCK_PATIENCE
    while True:
        try:
            db.execute(statement)
            return
        except sqlite3.OperationalError as error:
            if result_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(_POLL)


def transact(db: sqlite3.Connection, fn: Callable[[Tx], T], *, writes: bool) -> T:
    if writes:
        execute_in_turn(db, "BEGIN IMMEDIATE")
    else:
        db.execute("BEGIN")
    try:
        result = fn(SqliteTx(db))
        db.commit()
    finally:
        db.rollback()
    return result


class SqliteTx:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._execute = db.cursor().execute
        self._savepoint = _Savepoint(db)

    def execute(self, sql: str, *values: Value) -> None:
        self._execute(sql, values)

    def change(self, sql: str, *values: Value) -> int:
        return self._execute(sql, values).rowcount

    def one(self, sql: str, *values: Value) -> Row | None:
        rows = self._execute(sql, values).fetchall()
        return rows[0] if rows else None

    def all(self, sql: str, *values: Value) -> list[Row]:
        return self._execute(sql, values).fetchall()

    def stream(self, sql: str, *values: Value) -> Iterator[Row]:
        return self._db.execute(sql, values)

    def lock(self, table: str, row_id: str) -> None:
        """A write transaction already holds the whole database."""

    def lock_store(self) -> None:
        """A write transaction already holds the whole database."""

    def savepoint(self) -> "_Savepoint":
        return self._savepoint

    def tables(self) -> list[Table]:
        names = self.all("SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite_%'")
        return [
            Table(
                name,
                tuple(row[0] for row in self.all("SELECT name FROM pragma_table_info(?)", name)),
                frozenset(row[0] for row in self.all('SELECT "table" FROM pragma_foreign_key_list(?)', name)),
            )
            for (name,) in names
        ]

    def damage(self) -> list[str]:
        broken = [message for (message,) in self.all("PRAGMA integrity_check") if message != "ok"]
        orphans = self.all('SELECT DISTINCT "table", parent FROM pragma_foreign_key_check')
        return broken + [f"{table} has rows whose row in {parent} is gone" for table, parent in orphans]


class _Savepoint:
    """Nests, because SQLite resolves a name to the latest savepoint that has it."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._execute = db.cursor().execute

    def __enter__(self) -> None:
        self._execute("SAVEPOINT work")

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if error is None:
            self._execute("RELEASE work")
        elif self._db.in_transaction:  # A full disk ends the whole transaction.
            self._execute("ROLLBACK TO work")
            self._execute("RELEASE work")
