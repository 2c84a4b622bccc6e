"""Whether this node could serve a request now."""

import asyncio

from beacon_gate.ops.gate import probe_store
from beacon_gate.store.interface import Store


class Readiness:
    """Probes that arrive together share one write, so that they need no rate limit."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._probe: asyncio.Future[None] | None = None

    async def check(self) -> None:
        """Raise Unavailable unless the store commits a write: a full or read-only one still answers reads."""
        if self._probe is None or self._probe.done():
            self._probe = asyncio.ensure_future(self._store.write(probe_store))
        await asyncio.shield(self._probe)
