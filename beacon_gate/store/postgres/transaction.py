"""A PostgreSQL connection as a transaction.

Statements whose outcome nobody reads wait in the pipeline and travel with the next one whose outcome is
read. That halves a request's round trips; the price is that their errors surface there too.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg

from beacon_gate.store.interface import Row, Table, Value
from beacon_gate.store.postgres.pipeline import Pipeline

_STORE_LOCK = int.from_bytes(b"beacon")
_STREAM_ROWS = 1000

_TABLES = """
    SELECT relname::text,
           ARRAY(SELECT attname::text FROM pg_attribute
                 WHERE attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
           ARRAY(SELECT parent.relname::text FROM pg_constraint JOIN pg_class parent ON parent.oid = confrelid
                 WHERE conrelid = pg_class.oid)
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE relkind = 'r' AND nspname = current_schema()
"""


class PostgresTx:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._streams = itertools.count()

    def execute(self, sql: str, *values: Value) -> None:
        self._pipeline.queue(sql, values)

    def change(self, sql: str, *values: Value) -> int:
        self._pipeline.queue(sql, values)
        return self._pipeline.flush().command_tuples or 0

    def one(self, sql: str, *values: Value) -> Row | None:
        rows = self.all(sql, *values)
        return rows[0] if rows else None

    def all(self, sql: str, *values: Value) -> list[Row]:
        self._pipeline.queue(sql, values)
        return self._pipeline.rows()

    def stream(self, sql: str, *values: Value) -> Iterator[Row]:
        name = f"stream_{next(self._streams)}"
        self.execute(f"DECLARE {name} NO SCROLL CURSOR FOR {sql}", *values)
        while rows := self.all(f"FETCH {_STREAM_ROWS} FROM {name}"):
            yield from rows
        self.execute(f"CLOSE {name}")

    def lock(self, table: str, row_id: str) -> None:
        self.execute(f"SELECT 1 FROM {table} WHERE id = ? FOR UPDATE", row_id)

    def lock_store(self) -> None:
        self.execute("SET LOCAL lock_timeout = 0")  # Another node's migration may take long.
        self.execute(f"SELECT pg_advisory_xact_lock({_STORE_LOCK})")

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        self.execute("SAVEPOINT work")
        try:
            yield
        except psycopg.Error:
            raise  # The whole transaction is given up.
        except Exception:
            self.execute("ROLLBACK TO work")
            self.execute("RELEASE work")
            raise
        self.execute("RELEASE work")

    def tables(self) -> list[Table]:
        return [
            Table(name, tuple(columns), frozenset(parents)) for name, columns, parents in self.all(_TABLES)
        ]

    def damage(self) -> list[str]:
        """PostgreSQL enforces foreign keys on every connection, and its own tools check its files."""
        return []
