"""Threads for blocking work, behind a bounded queue."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from beacon_gate.store.interface import QUEUE_LIMIT, T, Unavailable


class Threads:
    def __init__(self, count: int, name: str) -> None:
        self._executor = ThreadPoolExecutor(count, thread_name_prefix=name)
        self._unfinished = 0

    def check_capacity(self) -> None:
        if self._unfinished >= QUEUE_LIMIT:
            raise Unavailable("Too many transactions are waiting.")

    async def run(self, work: Callable[[], T]) -> T:
        self.check_capacity()
        self._unfinished += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._executor, work)
        finally:
            self._unfinished -= 1

    def close(self) -> None:
        self._executor.shutdown()
