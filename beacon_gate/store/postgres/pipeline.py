"""One PostgreSQL connection that sends prepared statements in batches, through libpq's pipeline mode.

psycopg's own pipeline flushes each statement by itself, which wakes the server a dozen times a request.
"""

import itertools
import re
import select

import psycopg
from psycopg import pq
from psycopg.adapt import Transformer
from psycopg.errors import error_from_result
from psycopg.pq.abc import PGresult

from beacon_gate.store.interface import LOCK_PATIENCE, Row, Value

_BATCH_LIMIT = 256

# Every request's query is a look-up by key. A plan that was cached while its table was empty must not scan
# that table once it has filled.
_SESSION_SETTINGS = f"""
    SET lock_timeout = '{LOCK_PATIENCE}s';
    SET idle_in_transaction_session_timeout = '60s';
    SET enable_seqscan = off;
    SET jit = off;
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off';
"""


class NoAnswer(psycopg.OperationalError):
    pass


class Pipeline:
    """After any psycopg.Error its state is unknown, and it must be closed."""

    def __init__(self, connection: psycopg.Connection[Row]) -> None:
        connection.execute(_SESSION_SETTINGS)
        self._connection = connection
        self._pq = connection.pgconn
        self._pq.enter_pipeline_mode()
        self._loader = Transformer(connection)
        self._poller = select.poll()
        self._prepared: dict[str, bytes] = {}
        self._queued = 0
        self.patience: float | None = None
        """Seconds to wait for the server to say anything."""

    def queue(self, sql: str, values: tuple[Value, ...] = ()) -> None:
        if self._queued >= _BATCH_LIMIT:
            self.flush()
        name = self._prepared.get(sql) or self._prepare(sql)
        # Text and bytes go in binary, with their length. An integer is spelled, so it fits any column.
        self._pq.send_query_prepared(
            name,
            [str(value).encode() if isinstance(value, str | int) else value for value in values],
            [not isinstance(value, int) for value in values],
        )
        self._queued += 1

    def flush(self) -> PGresult:
        """Send what is queued, raise its first error, and return the last statement's result."""
        self._pq.pipeline_sync()
        self._queued = 0
        while self._pq.flush():
            self._await(select.POLLIN | select.POLLOUT)
        results: list[PGresult] = []
        while True:
            while self._pq.is_busy():
                self._await(select.POLLIN)
            result = self._pq.get_result()
            if result is None:
                if self._pq.status == pq.ConnStatus.BAD:
                    raise psycopg.OperationalError("the connection was lost")
            elif (status := result.status) == pq.ExecStatus.PIPELINE_SYNC:
                return results[-1]
            elif status == pq.ExecStatus.FATAL_ERROR:
                raise error_from_result(result)
            else:
                results.append(result)

    def rows(self) -> list[Row]:
        result = self.flush()
        if not result.ntuples:
            return []
        self._loader.set_pgresult(result)
        return self._loader.load_rows(0, result.ntuples, tuple)

    def close(self) -> None:
        self._connection.close()

    def _prepare(self, sql: str) -> bytes:
        name = self._prepared[sql] = b"s%d" % len(self._prepared)
        numbers = itertools.count(1)
        self._pq.send_prepare(name, re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode())
        return name

    def _await(self, events: int) -> None:
        self._poller.register(self._pq.socket, events)
        if not self._poller.poll(self.patience and self.patience * 1000):
            raise NoAnswer("the server did not answer in time")
        self._pq.consume_input()
