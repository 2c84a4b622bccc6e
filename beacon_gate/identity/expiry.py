"""Removing short-lived rows. No check depends on it: each one compares the time for itself."""

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import REPLIES_KEPT
from beacon_gate.store.interface import Tx

SWEEP_LIMIT = 500

_PRIMARY_KEYS = (
    ("challenges", "id"),
    ("sessions", "token_hash"),
    ("idempotency_records", "actor_id, idempotency_key"),
)


def sweep_expired(tx: Tx, now: Instant) -> bool:
    """Delete a bounded number of expired rows, and say whether more may be left."""
    deleted = [_sweep(tx, table, key, now) for table, key in _PRIMARY_KEYS]
    # A nonce goes only after its session, which a clock that is set back would otherwise bring to life.
    if not tx.one("SELECT 1 FROM sessions WHERE expires_at < ? LIMIT 1", now.seconds):
        deleted.append(_sweep(tx, "nonces", "actor_id, nonce", now))
    if SWEEP_LIMIT in deleted:
        return True
    _trim_replies(tx)  # It reads many rows, so only in a sweep's last step.
    return False


def _sweep(tx: Tx, table: str, key: str, now: Instant) -> int:
    return tx.change(
        f"""DELETE FROM {table} WHERE expires_at < ?
            AND ({key}) IN (SELECT {key} FROM {table} WHERE expires_at < ? LIMIT ?)""",
        *(now.seconds, now.seconds, SWEEP_LIMIT),
    )


def _trim_replies(tx: Tx) -> None:
    """Anyone can enroll by an open link, and could otherwise have a whole day's replies stored."""
    for (actor_id,) in tx.all(
        """SELECT actor_id FROM idempotency_records WHERE actor_id IN
               (SELECT actors.id FROM open_links JOIN invitations ON link_id = open_links.id
                JOIN actors ON invitation_id = invitations.id)
           GROUP BY actor_id HAVING COUNT(*) > ?""",
        REPLIES_KEPT,
    ):
        tx.execute(
            """DELETE FROM idempotency_records WHERE actor_id = ? AND expires_at <
               (SELECT expires_at FROM idempotency_records WHERE actor_id = ?
                ORDER BY expires_at DESC LIMIT 1 OFFSET ?)""",
            actor_id,
            actor_id,
            REPLIES_KEPT - 1,
        )


def has_stray_challenge(tx: Tx, now: Instant) -> bool:
    """An expired renewal of a key that is nobody's: perhaps of someone who withdrew, and then tried again."""
    return bool(
        tx.one(
            """SELECT 1 FROM challenges WHERE expires_at < ? AND invitation_id IS NULL
               AND NOT EXISTS (SELECT 1 FROM actors WHERE thumbprint = challenges.thumbprint) LIMIT 1""",
            now.seconds,
        )
    )
