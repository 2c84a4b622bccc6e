"""Whether this node could serve a request now."""

import asyncio

from beacon_gate.files import require_room
from beacon_gate.fleet.workers import require_worker
from beacon_gate.ops.gate import Gate, probe_store
from beacon_gate.settings import Settings
from beacon_gate.store.interface import NewerSchema, StoreError, Tx, Unavailable


class Readiness:
    """Probes within a second share one answer, so that they need no rate limit."""

    def __init__(self, gate: Gate, settings: Settings) -> None:
        self._gate = gate
        self._has_own_worker = not settings.database_url
        self._probed_at = 0
        self._probe: asyncio.Future[None] | None = None

    async def check(self) -> None:
        """Raise unless the disks have room, the store commits a write, and a needed worker is alive."""
        now = self._gate.clock().seconds
        if self._probe is None or (self._probe.done() and now != self._probed_at):
            self._probed_at = now
            self._probe = asyncio.ensure_future(self._try())
        await asyncio.shield(self._probe)

    async def _try(self) -> None:
        """A store that is full or read-only still answers reads. A withdrawal also needs the journal."""
        store = self._gate.store
        try:
            await asyncio.to_thread(require_room, self._gate.journal.path.resolve().parent)
            await store.check_room()
            await store.write(self._examine)
        except NewerSchema:
            raise
        except StoreError as error:
            raise Unavailable(str(error)) from None
        except OSError as error:
            raise Unavailable(f"Nothing can be written in {error.filename}: {error.strerror}.") from None

    def _examine(self, tx: Tx) -> None:
        probe_store(tx)
        require_worker(tx, self._gate.clock(), starts_on_demand=self._has_own_worker)
