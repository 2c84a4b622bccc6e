"""The Store on PostgreSQL. Each transaction has a thread and a pooled connection to itself."""

import logging
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from beacon_gate.store.interface import (
    LOCK_PATIENCE,
    CommitObserver,
    Row,
    StoreError,
    T,
    Tx,
    Unavailable,
    unobserved,
)
from beacon_gate.store.migrations import migrations, newer_schema, usable_version
from beacon_gate.store.postgres.pipeline import NoAnswer, Pipeline
from beacon_gate.store.postgres.transaction import PostgresTx
from beacon_gate.store.postgres.upgrade import (
    APPLICATION_NAME,
    announce,
    newer_version,
    schema_check,
    session_mark,
    upgrade,
)
from beacon_gate.store.threads import Threads

_THREADS = 8
_RETRIES = 3
_WRITE = "BEGIN ISOLATION LEVEL READ COMMITTED"
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

_log = logging.getLogger(__name__)


class PostgresStore:
    def __init__(self, url: str, *, create: bool, on_commit: CommitObserver = unobserved) -> None:
        self._conninfo = _conninfo(url)
        self._on_commit = on_commit
        # A connection is made when none is idle. So an outage fails fast, and ends with the next request.
        self._idle: deque[Pipeline] = deque()
        self._short = Threads(_THREADS, "transaction")
        self._long = Threads(2, "long-transaction")
        self._version = latest = len(migrations())
        self._schema_check: str | None = None
        try:
            if self.read_blocking(partial(usable_version, create=create)) < latest:
                announce(self.write_blocking(upgrade), latest)
            self._schema_check = schema_check(latest)
            if self.read_blocking(lambda tx: tx.one("SHOW fsync")) != ("on",):
                _log.warning("PostgreSQL has fsync off, so a power cut can lose acknowledged writes.")
        except BaseException:
            self.close()
            raise

    def write(self, fn: Callable[[Tx], T], *, long: bool = False) -> Awaitable[T]:
        return self._in_thread(_WRITE, fn, long)

    def read(self, fn: Callable[[Tx], T], *, long: bool = False) -> Awaitable[T]:
        return self._in_thread(_READ, fn, long)

    def write_blocking(self, fn: Callable[[Tx], T]) -> T:
        return self._transact(_WRITE, fn, None)

    def read_blocking(self, fn: Callable[[Tx], T]) -> T:
        return self._transact(_READ, fn, None)

    def check_capacity(self) -> None:
        self._short.check_capacity()

    def check_room(self) -> Awaitable[None]:
        return self.read(_spill)

    def purge(self, *, only_if_small: bool = False) -> bool:
        """PostgreSQL reclaims deleted rows itself, by autovacuum."""
        return True

    def close(self) -> None:
        self._short.close()
        self._long.close()
        self._close_idle()

    def _in_thread(self, begin: str, fn: Callable[[Tx], T], long: bool) -> Awaitable[T]:
        if long:
            return self._long.run(partial(self._transact, begin, fn, None))
        return self._short.run(partial(self._transact, begin, fn, 2 * LOCK_PATIENCE))

    def _transact(self, begin: str, fn: Callable[[Tx], T], patience: float | None) -> T:
        retries = _RETRIES
        while True:
            try:
                return self._attempt(begin, fn, patience)
            except (errors.DeadlockDetected, _StaleConnection) as error:
                if not (retries := retries - 1):
                    raise _unavailable(error) from None
            except psycopg.Error as error:
                if version := newer_version(error):
                    raise newer_schema(version) from None
                if isinstance(error, errors.InsufficientPrivilege | errors.InvalidSchemaName):
                    raise StoreError(
                        f"The role in DATABASE_URL must own the database: {_reason(error)}."
                    ) from None
                if isinstance(error, psycopg.IntegrityError):
                    raise StoreError(f"PostgreSQL refused the transaction: {_reason(error)}.") from None
                if _is_passing(error):
                    raise _unavailable(error) from None
                raise

    def _attempt(self, begin: str, fn: Callable[[Tx], T], patience: float | None) -> T:
        try:
            pipeline, reused = self._idle.pop(), True
        except IndexError:
            pipeline, reused = Pipeline(self._connect()), False
        pipeline.patience, committing, reusable = patience, False, False
        try:
            pipeline.queue(begin)
            if begin == _WRITE and self._schema_check:
                pipeline.queue(self._schema_check)
            try:
                result = fn(PostgresTx(pipeline))
            except psycopg.Error:
                raise
            except Exception:
                pipeline.queue("ROLLBACK")
                pipeline.flush()
                reusable = True
                raise
            committing = begin == _WRITE
            pipeline.queue("COMMIT")
            pipeline.flush()
            reusable = True
        except psycopg.Error as error:
            if reused and _is_disconnection(error):
                self._close_idle()
                if not committing:
                    raise _StaleConnection(str(error)) from None
            raise
        finally:
            if reusable:
                self._idle.append(pipeline)
            else:
                pipeline.close()
        if committing:
            self._on_commit(1)
        return result

    def _connect(self) -> psycopg.Connection[Row]:
        connection = psycopg.connect(self._conninfo, autocommit=True)
        connection.execute(session_mark(self._version))
        return connection

    def _close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()


class _StaleConnection(psycopg.OperationalError):
    """A pooled connection had died before anything could have been committed on it."""


def _spill(tx: Tx) -> None:
    """PostgreSQL writes a temporary file of about 280 KB. That needs no privilege, and leaves nothing."""
    tx.execute("SET LOCAL work_mem = '64kB'")
    tx.execute("SELECT COUNT(*) FROM generate_series(1, 20000)")


def _is_disconnection(error: psycopg.Error) -> bool:
    return not isinstance(error, NoAnswer) and (error.sqlstate is None or error.sqlstate.startswith("57P"))


def _is_passing(error: psycopg.Error) -> bool:
    """Lost connections, timeouts, a full disk, and a primary that has become a standby."""
    passing = (
        psycopg.OperationalError | errors.ReadOnlySqlTransaction | errors.IdleInTransactionSessionTimeout
    )
    return isinstance(error, passing) or error.sqlstate is None


def _unavailable(error: psycopg.Error) -> Unavailable:
    return Unavailable(f"PostgreSQL: {_reason(error)}.")


def _reason(error: psycopg.Error) -> str:
    return str(error).partition("\n")[0].rstrip(".")


def _conninfo(url: str) -> str:
    """libpq quotes a URL that it cannot parse, password and all, so its complaint is not passed on."""
    defaults = {
        "application_name": APPLICATION_NAME,
        "connect_timeout": int(LOCK_PATIENCE),
        "keepalives_idle": 30,
    }
    with suppress(psycopg.Error, ValueError):
        given = conninfo_to_dict(url)
        port_is_numeric = not str(given.get("port", "")).strip("0123456789,")
        if port_is_numeric and "@" not in f"{given.get('host')}{given.get('dbname')}":
            return make_conninfo("", **{**defaults, **given, "client_encoding": "UTF8"})  # type: ignore[arg-type]
    raise StoreError(
        "DATABASE_URL must look like postgresql://user:password@host:5432/database, "
        "with any @ : / ? or % in the password percent-encoded."
    )
