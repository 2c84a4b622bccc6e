"""Setting a participant aside, by the researcher's word or by the plan. The first reason stands for good."""

from collections.abc import Mapping

from beacon_gate.identity.actors import Actor
from beacon_gate.ledger.journal import Journal, hashed
from beacon_gate.ledger.log import queue_leaf
from beacon_gate.ledger.sealed_notes import NoteKey
from beacon_gate.protocol.instant import Instant
from beacon_gate.store.interface import Tx
from beacon_gate.study.studies import Study


def exclusion_of(tx: Tx, actor: Actor) -> str | None:
    row = tx.one("SELECT reason FROM exclusions WHERE actor_id = ?", actor.id)
    return row[0] if row else None


def exclude(tx: Tx, actor: Actor, reason: str, now: Instant) -> str:
    """Call this under the actor's lock. Returns the reason that stands."""
    if (earlier := exclusion_of(tx, actor)) is not None:
        return earlier
    insert = "INSERT INTO exclusions (actor_id, reason, excluded_at) VALUES (?, ?, ?)"
    tx.execute(insert, actor.id, reason, now.seconds)
    queue_leaf(tx, actor.leaves.exclusion(reason))
    return reason


def exclude_for_good(
    tx: Tx, study: Study, reasons: Mapping[Actor, str], journal: Journal, now: Instant
) -> int:
    """By the researcher's word, which no restore must undo. Hold each actor's lock. Returns how many are new.

    An exclusion by the plan has no line, since a restore loses the answer that it rests on.
    """
    new = {actor: reason for actor, reason in reasons.items() if exclusion_of(tx, actor) is None}
    for actor, reason in new.items():
        exclude(tx, actor, reason, now)
    if people := [
        [exclusion_name(each.invitation_id), _note_key(each).seal(why)] for each, why in new.items()
    ]:
        journal.record_logged(tx, "exclusion", now, people=people, is_late=study.status == "closed")
    return len(new)


def exclusion_name(invitation_id: str) -> str:
    """What the journal calls the person. No line of another kind has it."""
    return hashed("exclusion", invitation_id)


def noted_reason(actor: Actor, note: str) -> str | None:
    """None if the note is about someone else who had their invitation."""
    reason: str | None = _note_key(actor).open(note)
    return reason


def _note_key(actor: Actor) -> NoteKey:
    """It goes with the actor's row, and so the reason does."""
    return NoteKey("exclusion", actor.id, actor.participant)
