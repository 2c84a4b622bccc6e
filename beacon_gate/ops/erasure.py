"""Erasing an actor, and purging the traces that its rows leave in the store's files."""

from typing import Literal

from typing_extensions import TypedDict

from beacon_gate.identity.actors import Actor, lock_actor
from beacon_gate.identity.invitations import forget_holder
from beacon_gate.ledger.journal import Journal, hashed
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ledger.purging import make_purge_due
from beacon_gate.ledger.sealed_notes import NoteKey
from beacon_gate.protocol.encoding import b64url, sha256, unb64url
from beacon_gate.protocol.events import actor_hash
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.jws import RECEIPT_TYPE, Signer
from beacon_gate.protocol.leaves import Cause
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Store, Tx
from beacon_gate.study.logged import retire_leaves
from beacon_gate.study.studies import count_withdrawal
from beacon_gate.trap_range.private import retire_range_leaves

_ROWS_OF_ACTOR = (
    ("keys", "actor_keys"),
    ("sessions", "sessions"),
    ("nonces", "nonces"),
    ("idempotency_records", "idempotency_records"),
    ("consents", "consents"),
    ("declines", "declines"),
    ("places", "places"),
    ("exclusions", "exclusions"),
    ("runs", "runs"),
    ("events", "run_events JOIN runs ON runs.id = chain_id"),
    ("countersignatures", "countersignatures JOIN runs ON runs.id = run_id"),
    ("actions", "actions JOIN runs ON runs.id = run_id"),
    ("range_runs", "range_runs"),
    ("range_events", "range_events JOIN range_runs ON range_runs.id = chain_id"),
)


class Deletion(TypedDict):
    status: Literal["deleted"]
    receipt: str


def erase_actor(
    tx: Tx,
    actor: Actor,
    cause: Cause,
    signer: Signer,
    journal: Journal,
    now: Instant,
    *,
    secret: str | None = None,
) -> Deletion:
    """Call this under the actor's lock. The `secret` proves a withdrawal. A wrong one stops nothing."""
    masked = secret and _masked(secret, actor)
    receipt = erase_rows(tx, actor, cause, masked, signer, now)
    names = {"actor_hash": actor_hash(actor.id), "invitation_hash": hashed(actor.invitation_id)}
    [(link_id, digest, status)] = tx.all(
        """SELECT link_id, plan_digest, status FROM invitations JOIN studies ON studies.id = study_id
           WHERE invitations.id = ?""",
        actor.invitation_id,
    )
    place = place_key(tx, digest).seal({"cohort": actor.cohort, "link_id": link_id})
    proof = {"masked": masked} if masked else {}
    journal.record(tx, "erasure", now, cause=cause, place=place, is_late=status == "closed", **names, **proof)
    return {"status": "deleted", "receipt": receipt}


def place_key(tx: Tx, digest: str) -> NoteKey:
    """For the note by which a backup that never had the actor counts them, under their study's plan."""
    return NoteKey("place", tx.all("SELECT salt FROM plans WHERE digest = ?", digest)[0][0])


def erase_rows(tx: Tx, actor: Actor, cause: Cause, masked: str | None, signer: Signer, now: Instant) -> str:
    """An erasure without its line in the journal. Returns the signed receipt."""
    erased = {
        name: tx.all(f"SELECT COUNT(*) FROM {rows} WHERE actor_id = ?", actor.id)[0][0]
        for name, rows in _ROWS_OF_ACTOR
    }
    erased |= delete_rows(tx, actor, cause, masked)
    receipt = keep_receipt(tx, actor_hash(actor.id), erased, cause, masked, signer, now)
    count_withdrawal(
        tx, actor.study_id, actor.cohort, excluded=erased["exclusions"], outlived=int(cause == "retention")
    )
    make_purge_due(tx)
    return receipt


def keep_receipt(
    tx: Tx, name: str, erased: dict[str, int], cause: Cause, masked: str | None, signer: Signer, now: Instant
) -> str:
    receipt = signer.sign({"actor_hash": name, "deleted_at": now.seconds, "erased": erased}, typ=RECEIPT_TYPE)
    insert = "INSERT INTO deletions (actor_hash, receipt, cause, masked_secret) VALUES (?, ?, ?, ?)"
    tx.execute(insert, name, receipt, cause, masked)
    return receipt


def delete_rows(tx: Tx, actor: Actor, cause: Cause, masked: str | None) -> dict[str, int]:
    """Every other row about the actor cascades from these."""
    retire_leaves(tx, actor, cause, masked and _masked(masked, actor))
    retire_range_leaves(tx, actor.id)
    deleted = {
        "actors": tx.change("DELETE FROM actors WHERE id = ?", actor.id),
        "challenges": tx.change("DELETE FROM challenges WHERE thumbprint = ?", actor.thumbprint),
    }
    forget_holder(tx, actor.invitation_id)
    return deleted


def _masked(secret: str, actor: Actor) -> str:
    """Done twice, it gives the secret again. So only a store that still has the actor can repeat the proof.

    Kept in the open, the secret would link the actor's hash to its leaves.
    """
    mask = sha256(f"BEACON-GATE-MASK-v1\n{actor.participant}".encode())
    return b64url(bytes(one ^ other for one, other in zip(unb64url(secret), mask, strict=True)))


def erase_outlived(tx: Tx, keyring: Keyring, journal: Journal, now: Instant) -> bool:
    """Erase one actor whose study's retention period has passed, and say whether more may be left."""
    outlived = "study_id IN (SELECT id FROM studies WHERE erase_at <= ?)"
    if row := tx.one(f"SELECT id FROM actors WHERE {outlived} LIMIT 1", now.seconds):
        if actor := lock_actor(tx, row[0]):
            erase_actor(tx, actor, "retention", keyring.signer(tx), journal, now)
        return True
    if tx.change(f"DELETE FROM label_keys WHERE {outlived}", now.seconds):  # Of those who never enrolled.
        tx.execute(f"UPDATE invitations SET label_hash = NULL WHERE {outlived}", now.seconds)
        make_purge_due(tx)
    return False


def find_receipt(tx: Tx, name: str) -> str:
    row = tx.one("SELECT receipt FROM deletions WHERE actor_hash = ?", name)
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
