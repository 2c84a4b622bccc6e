"""Recently used sessions, to find the key for a signature without a query.

An entry is never trusted: the session is checked again in the request's transaction.
"""

from collections.abc import Callable

from beacon_gate.identity.sessions import Session, find_session
from beacon_gate.protocol.instant import Instant
from beacon_gate.store.interface import Store

CACHE_LIMIT = 10_000


class SessionCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._sessions: dict[bytes, Session] = {}

    def recall(self, token_hash: bytes, now: Instant) -> Session | None:
        session = self._sessions.get(token_hash)
        return session if session and now.seconds < session.expires_at else None

    async def load(self, token_hash: bytes, now: Instant) -> Session:
        self._sessions.pop(token_hash, None)
        session = await self._store.read(lambda tx: find_session(tx, token_hash, now))
        if len(self._sessions) >= CACHE_LIMIT:
            self._sessions.clear()
        self._sessions[token_hash] = session
        return session

    def forget(self, is_erased: Callable[[str], bool]) -> None:
        self._sessions = {key: kept for key, kept in self._sessions.items() if not is_erased(kept.actor.id)}
