"""Whether this node could serve a request now."""

import asyncio

from beacon_gate.ops.gate import Gate, probe_store
from beacon_gate.store.interface import StoreError, Unavailable


class Readiness:
    """Probes within a second share one answer, so that they need no rate limit."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._probed_at = 0
        self._probe: asyncio.Future[None] | None = None

    async def check(self) -> None:
        """Raise Unavailable unless the store commits a write: a full or read-only one still answers reads."""
        now = self._gate.clock().seconds
        if self._probe is None or (self._probe.done() and now != self._probed_at):
            self._probed_at = now
            self._probe = asyncio.ensure_future(self._gate.store.write(probe_store))
        try:
            await asyncio.shield(self._probe)
        except StoreError as error:
            raise Unavailable(str(error)) from None
