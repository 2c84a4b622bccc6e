"""Threads for blocking work, behind a bounded queue."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from beacon_gate.store.interface import LOCK_PATIENCE, QUEUE_LIMIT, Overloaded, T, Unavailable


class Threads:
    def __init__(self, count: int, name: str) -> None:
        self._executor = ThreadPoolExecutor(count, thread_name_prefix=name)
        self._unfinished = 0

    def check_capacity(self) -> None:
        if self._unfinished >= QUEUE_LIMIT:
            raise Overloaded

    async def run(self, work: Callable[[], T]) -> T:
        self.check_capacity()
        deadline = time.monotonic() + LOCK_PATIENCE

        def unless_overdue() -> T:
            if time.monotonic() > deadline:
                raise Unavailable("A transaction waited too long for its turn.")
            return work()

        self._unfinished += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, unless_overdue)
        finally:
            self._unfinished -= 1

    def close(self) -> None:
        self._executor.shutdown()
