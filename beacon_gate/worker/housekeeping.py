"""Sweeping, retention and purging. Every server process runs this; they need not agree."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from beacon_gate.identity.expiry import has_stray_challenge, sweep_expired
from beacon_gate.ledger.purging import make_purge_due
from beacon_gate.ops.erasure import erase_outlived, purge_if_due
from beacon_gate.ops.gate import Gate
from beacon_gate.settings import Settings
from beacon_gate.store.interface import StoreError, Tx
from beacon_gate.trap_range.rates import sweep_writes
from beacon_gate.trap_range.runs import sweep_runs
from beacon_gate.worker.retention import delete_outlived

SWEEP_INTERVAL = 60
PURGE_INTERVAL = 30 * 60

_log = logging.getLogger(__name__)


class Housekeeper:
    def __init__(self, gate: Gate, settings: Settings) -> None:
        self._gate, self._settings = gate, settings
        self._purging = asyncio.Lock()
        self._purges_begun = 0
        self._purged = True
        self._last_full_purge = 0

    async def run(self) -> None:
        """Side by side, so that years of old traces do not hold up the purge of an erasure."""
        await asyncio.gather(_repeat(self.tidy), _repeat(self.apply_retention))

    async def apply_retention(self) -> None:
        try:
            await delete_outlived(self._gate, self._settings)
        except StoreError as error:
            _log.warning("What is past its retention was not deleted: %s", error)

    async def tidy(self) -> None:
        """Purging a large store pauses writes, so that waits its turn; one that fails is tried each time."""
        gate = self._gate
        now = gate.clock()

        def sweep(tx: Tx) -> bool:
            if has_stray_challenge(tx, now):
                make_purge_due(tx)
            return sweep_expired(tx, now) | sweep_runs(tx, now) | sweep_writes(tx, now)

        try:
            while await gate.store.write(sweep):
                pass
            while await gate.store.write(
                lambda tx: erase_outlived(tx, gate.keyring, gate.journal, now), long=True
            ):
                pass
        except StoreError as error:
            _log.warning("Expired rows were not swept: %s", error)
        if 0 <= gate.clock().seconds - self._last_full_purge < PURGE_INTERVAL:  # The clock may go back.
            await self.purge(only_if_small=True)
        else:
            await self.purge_in_full()

    async def purge_in_full(self) -> None:
        if await self.purge(only_if_small=False):
            self._last_full_purge = self._gate.clock().seconds
        else:
            _log.warning("Erased rows are not yet purged: the store is busy. It will be tried again.")

    async def purge(self, *, only_if_small: bool) -> bool:
        """Whoever waits while a purge is running shares the next one."""
        begun_before = self._purges_begun
        async with self._purging:
            if self._purges_begun == begun_before:
                self._purges_begun += 1
                try:
                    self._purged = await asyncio.to_thread(
                        purge_if_due, self._gate.store, only_if_small=only_if_small
                    )
                except StoreError as error:
                    self._purged = False
                    _log.warning("Erased rows were not purged: %s", error)
            return self._purged


async def _repeat(chore: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(SWEEP_INTERVAL)
        try:
            await chore()
        except Exception:
            _log.exception("Housekeeping failed. It will be tried again.")
