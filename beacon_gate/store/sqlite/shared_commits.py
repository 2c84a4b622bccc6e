"""Writes that arrive together share one transaction and one sync, and are all answered after it.

The functions run on the event loop, where they take microseconds and never contend for the interpreter.
Waiting for the lock and for the disk happens off it.
"""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from beacon_gate.store.interface import LOCK_PATIENCE, QUEUE_LIMIT, CommitObserver, Overloaded, Row, T, Tx
from beacon_gate.store.sqlite.connection import SqliteTx, result_code, store_error
from beacon_gate.store.sqlite.guard import Guard

_LOCK_POLL = 0.001
_TUNING = """
    PRAGMA temp_store = MEMORY;            -- Savepoints journal each page that they change.
    PRAGMA cache_size = -8000;             -- KiB: room for the pages of a full batch.
    PRAGMA wal_autocheckpoint = 4000;      -- Pages: fewer copy a busy page too often, more slow each read.
    PRAGMA journal_size_limit = 20971520;  -- A log that grew behind a long reader shrinks again.
"""


@dataclass(slots=True)
class _Write:
    fn: Callable[[Tx], Any]
    long: bool
    answer: asyncio.Future[Any]
    result: Any = None
    error: Exception | None = None


class SharedCommits:
    def __init__(self, db: sqlite3.Connection, guard: Guard, on_commit: CommitObserver) -> None:
        """`db` must never block on a lock."""
        db.executescript(_TUNING)
        self._db = db
        self._tx = SqliteTx(db)
        self._guard = guard
        self._on_commit = on_commit
        self._waiting: list[_Write] = []
        self._draining: asyncio.Task[None] | None = None
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="commit")

    def check_capacity(self) -> None:
        if len(self._waiting) >= QUEUE_LIMIT:
            raise Overloaded

    def submit(self, fn: Callable[[Tx], T], *, long: bool) -> asyncio.Future[T]:
        self.check_capacity()
        loop = asyncio.get_running_loop()
        write = _Write(fn, long, loop.create_future())
        self._waiting.append(write)
        if self._draining is None:
            self._draining = loop.create_task(self._drain())
        return write.answer

    def close(self) -> None:
        self._thread.shutdown()
        self._db.close()

    async def _drain(self) -> None:
        try:
            while self._waiting:
                await self._commit_batch()
                # Replies go out and requests come in with the lock free, so other processes get their turn.
                await asyncio.sleep(0)
        finally:
            self._draining = None

    async def _commit_batch(self) -> None:
        off_loop = asyncio.get_running_loop().run_in_executor
        batch: list[_Write] = []
        try:
            await self._begin()
            erasures = self._guard.after_begin(self._tx)
            batch = self._take()
            for write in batch:
                if write.long:
                    await off_loop(self._thread, self._attempt, write)
                else:
                    self._attempt(write)
            await off_loop(self._thread, self._commit, erasures)
            self._on_commit(len(batch))
        except Exception as error:
            # Nothing in the batch is durable, so even a refusal in it may rest on a write that was undone.
            batch = batch or self._take()
            for write in batch:
                write.error = store_error(error, self._guard.path) or error
            with suppress(sqlite3.Error):
                self._db.rollback()
        for write in batch:
            if write.answer.cancelled():
                continue
            if write.error is None:
                write.answer.set_result(write.result)
            else:
                write.answer.set_exception(write.error)

    def _commit(self, erasures: Row | None) -> None:
        self._guard.before_commit(self._tx, erasures)
        self._db.commit()

    def _take(self) -> list[_Write]:
        batch, self._waiting = self._waiting, []
        return batch

    async def _begin(self) -> None:
        clock = asyncio.get_running_loop().time
        deadline = clock() + LOCK_PATIENCE
        while True:
            try:
                self._tx.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if result_code(error) != sqlite3.SQLITE_BUSY or clock() > deadline:
                    raise
            await asyncio.sleep(_LOCK_POLL)

    def _attempt(self, write: _Write) -> None:
        try:
            with self._tx.savepoint():
                write.result = write.fn(self._tx)
        except Exception as error:
            if store_error(error, self._guard.path) or not self._db.in_transaction:
                raise
            write.error = error
