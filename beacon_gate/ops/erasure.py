"""Erasing an actor, and purging the traces that its rows leave in the store's files."""

from beacon_gate.identity.actors import Actor
from beacon_gate.identity.invitations import forget_holder
from beacon_gate.protocol.events import actor_hash
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.jws import RECEIPT_TYPE, Signer
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Store, Tx
from beacon_gate.study.studies import count_withdrawal

_ROWS_OF_ACTOR = (
    ("sessions", "sessions"),
    ("nonces", "nonces"),
    ("idempotency_records", "idempotency_records"),
    ("consents", "consents"),
    ("exclusions", "exclusions"),
    ("runs", "runs"),
    ("events", "run_events JOIN runs ON runs.id = chain_id"),
    ("actions", "actions JOIN runs ON runs.id = run_id"),
)


def erase_actor(tx: Tx, actor: Actor, signer: Signer, now: Instant) -> str:
    """Call this under the actor's lock. Returns the signed receipt."""
    erased = {
        name: tx.all(f"SELECT COUNT(*) FROM {rows} WHERE actor_id = ?", actor.id)[0][0]
        for name, rows in _ROWS_OF_ACTOR
    }
    erased |= delete_rows(tx, actor.id, actor.thumbprint, actor.invitation_id)
    hashed = actor_hash(actor.id)
    receipt = signer.sign(
        {"actor_hash": hashed, "deleted_at": now.seconds, "erased": erased}, typ=RECEIPT_TYPE
    )
    tx.execute("INSERT INTO deletions (actor_hash, receipt) VALUES (?, ?)", hashed, receipt)
    count_withdrawal(tx, actor.study_id, actor.cohort, excluded=erased["exclusions"])
    tx.execute("UPDATE gate SET erased = erased + 1")
    return receipt


def delete_rows(tx: Tx, actor_id: str, thumbprint: str, invitation_id: str) -> dict[str, int]:
    """Every other row about the actor cascades from these."""
    deleted = {
        "actors": tx.change("DELETE FROM actors WHERE id = ?", actor_id),
        "challenges": tx.change("DELETE FROM challenges WHERE thumbprint = ?", thumbprint),
    }
    forget_holder(tx, invitation_id)
    return deleted


def find_receipt(tx: Tx, hashed: str) -> str:
    row = tx.one("SELECT receipt FROM deletions WHERE actor_hash = ?", hashed)
    if row is None:
        raise Refusal(Code.NOT_FOUND, "No deletion has this hash: the hex SHA-256 of an actor's ID.")
    return str(row[0])


def purge_if_due(store: Store, *, only_if_small: bool = False) -> bool:
    """One purge serves every erasure before it. Says whether all of those are now purged."""
    [(erased, purged)] = store.read_blocking(lambda tx: tx.all("SELECT erased, purged FROM gate"))
    if purged >= erased:
        return True
    if not store.purge(only_if_small=only_if_small):
        return False
    store.write_blocking(lambda tx: tx.execute("UPDATE gate SET purged = ? WHERE purged < ?", erased, erased))
    return True
