"""A request that is sent again gets its first reply, and has no second effect."""

from typing import NamedTuple, Self

from beacon_gate.identity.actors import Actor
from beacon_gate.protocol.encoding import sha256
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import IDEMPOTENCY_KEY_LENGTH, IDEMPOTENCY_LIFE
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.signature import IDEMPOTENCY_KEY, Message
from beacon_gate.store.interface import Tx


class Reply(NamedTuple):
    status: int
    body: bytes
    replayed: bool = False


class Attempt(NamedTuple):
    """An Idempotency-Key, and the request that it is bound to."""

    key: str
    request_hash: bytes

    @classmethod
    def of(cls, message: Message) -> Self:
        key = message.headers[b"idempotency-key"].decode("latin-1")
        if not IDEMPOTENCY_KEY.fullmatch(key):
            detail = f"Use 1 to {IDEMPOTENCY_KEY_LENGTH} visible ASCII characters, such as a UUID."
            raise Refusal(Code.INVALID_IDEMPOTENCY_KEY, detail)
        return cls(key, sha256(b"\n".join((message.method.encode(), message.target_uri, message.body))))


def earlier_reply(tx: Tx, actor: Actor, attempt: Attempt, now: Instant) -> Reply | None:
    """Call this under the actor's lock, which makes a simultaneous twin wait for the first one's reply."""
    row = tx.one(
        """SELECT request_hash, status, reply FROM idempotency_records
           WHERE actor_id = ? AND idempotency_key = ? AND expires_at > ?""",
        actor.id,
        attempt.key,
        now.seconds,
    )
    if row is None:
        return None
    request_hash, status, body = row
    if request_hash != attempt.request_hash:
        detail = "Use a new Idempotency-Key, or send the first request's URL and body bytes unchanged."
        raise Refusal(Code.IDEMPOTENCY_KEY_REUSED, detail)
    return Reply(status, body, replayed=True)


def remember_reply(tx: Tx, actor: Actor, attempt: Attempt, reply: Reply, now: Instant) -> None:
    """The record that this may replace has expired and was not yet swept."""
    tx.execute(
        """INSERT INTO idempotency_records
           (actor_id, idempotency_key, request_hash, status, reply, expires_at) VALUES (?, ?, ?, ?, ?, ?)
           ON CONFLICT (actor_id, idempotency_key) DO UPDATE
           SET request_hash = excluded.request_hash, status = excluded.status, reply = excluded.reply,
               expires_at = excluded.expires_at""",
        actor.id,
        attempt.key,
        attempt.request_hash,
        reply.status,
        reply.body,
        now.seconds + IDEMPOTENCY_LIFE,
    )
