"""Sessions and nonces. A token names an actor's key, and is useless without it. A nonce works once."""

from dataclasses import dataclass, field

from beacon_gate.identity.actors import ACTOR_COLUMNS, Actor
from beacon_gate.protocol.encoding import new_secret, sha256
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import NONCE_MEMORY, SESSION_LIFE
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.signature import Signature
from beacon_gate.store.interface import Tx


@dataclass(frozen=True, slots=True)
class Session:
    token_hash: bytes
    actor: Actor
    expires_at: int


@dataclass(frozen=True)
class NewSession:
    session: Session
    token: str = field(repr=False)


def open_session(tx: Tx, actor: Actor, now: Instant) -> NewSession:
    token = new_secret("bgs")
    session = Session(sha256(token.encode()), actor, now.seconds + SESSION_LIFE)
    tx.execute(
        "INSERT INTO sessions (token_hash, actor_id, expires_at) VALUES (?, ?, ?)",
        session.token_hash,
        actor.id,
        session.expires_at,
    )
    return NewSession(session, token)


def find_session(tx: Tx, token_hash: bytes, now: Instant) -> Session:
    row = tx.one(
        f"""SELECT expires_at, {ACTOR_COLUMNS} FROM sessions JOIN actors ON actors.id = actor_id
            WHERE token_hash = ? AND expires_at > ?""",
        token_hash,
        now.seconds,
    )
    if row is None:
        raise session_invalid()
    return Session(token_hash, Actor.from_row(row[1:]), row[0])


def lock_session(tx: Tx, session: Session) -> None:
    """Take the actor's lock, and make sure that whoever held it did not end the session."""
    tx.lock("actors", session.actor.id)
    if tx.one("SELECT 1 FROM sessions WHERE token_hash = ?", session.token_hash) is None:
        raise session_invalid()


def session_invalid() -> Refusal:
    detail = "Send Authorization: Bearer <access_token>. Renew by key at POST /v1/gate/sessions/challenge."
    return Refusal(Code.SESSION_INVALID, detail)


def session_revoked() -> Refusal:
    detail = "The researcher has revoked this key. It can still export and delete, under /v1/gate/actors."
    return Refusal(Code.SESSION_INVALID, detail)


def spend_nonce(tx: Tx, session: Session, signature: Signature) -> None:
    """It outlasts the session, since a clock that is set back makes an old signature timely again."""
    if not tx.change(
        "INSERT INTO nonces (actor_id, nonce, expires_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
        session.actor.id,
        signature.nonce,
        max(signature.expires + NONCE_MEMORY, session.expires_at),
    ):
        raise Refusal(Code.NONCE_REPLAYED, "Sign again with a new nonce. A retry keeps its Idempotency-Key.")
