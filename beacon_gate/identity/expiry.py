"""Removing short-lived rows. No check depends on it: each one compares the time for itself."""

from beacon_gate.protocol.instant import Instant
from beacon_gate.store.interface import Tx

SWEEP_LIMIT = 500

_PRIMARY_KEYS = (
    ("nonces", "actor_id, nonce"),
    ("challenges", "id"),
    ("sessions", "token_hash"),
    ("idempotency_records", "actor_id, idempotency_key"),
)


def sweep_expired(tx: Tx, now: Instant) -> bool:
    """Delete a bounded number of expired rows, and say whether more may be left."""
    deleted = [
        tx.change(
            f"""DELETE FROM {table} WHERE expires_at < ?
                AND ({key}) IN (SELECT {key} FROM {table} WHERE expires_at < ? LIMIT ?)""",
            now.seconds,
            now.seconds,
            SWEEP_LIMIT,
        )
        for table, key in _PRIMARY_KEYS
    ]
    return SWEEP_LIMIT in deleted


def has_stray_challenge(tx: Tx, now: Instant) -> bool:
    """An expired renewal of a key that is nobody's: perhaps of someone who withdrew, and then tried again."""
    return bool(
        tx.one(
            """SELECT 1 FROM challenges WHERE expires_at < ? AND invitation_id IS NULL
               AND NOT EXISTS (SELECT 1 FROM actors WHERE thumbprint = challenges.thumbprint) LIMIT 1""",
            now.seconds,
        )
    )
