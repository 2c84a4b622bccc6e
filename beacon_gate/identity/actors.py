"""An actor is one enrolled key in one study."""

from dataclasses import dataclass
from typing import Self

from beacon_gate.identity.invitations import Invitation
from beacon_gate.protocol.encoding import new_id
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Row, Tx

ACTOR_COLUMNS = "id, thumbprint, public_key, invitation_id, study_id, cohort, participant, enrolled_at"


@dataclass(frozen=True, slots=True)
class Actor:
    """`participant` is the pseudonym that stands for the actor in evidence."""

    id: str
    thumbprint: str
    key: PublicKey
    invitation_id: str
    study_id: str
    cohort: str
    participant: str
    enrolled_at: int

    @classmethod
    def from_row(cls, row: Row) -> Self:
        return cls(row[0], row[1], PublicKey(row[2]), *row[3:])


def create_actor(tx: Tx, key: PublicKey, invitation: Invitation, now: Instant) -> Actor:
    row = (
        new_id("act"),
        key.thumbprint,
        key.raw,
        invitation.id,
        invitation.study_id,
        invitation.cohort,
        new_id("par"),
        now.seconds,
    )
    insert = f"INSERT INTO actors ({ACTOR_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    if not tx.change(insert, *row):
        detail = "Open a session by key at POST /v1/gate/sessions/challenge, or enroll with a new key."
        raise Refusal(Code.KEY_ALREADY_ENROLLED, detail)
    return Actor.from_row(row)


def lock_actor_of(tx: Tx, key: PublicKey) -> Actor:
    select = f"SELECT {ACTOR_COLUMNS} FROM actors WHERE thumbprint = ?"
    if row := tx.one(select, key.thumbprint):
        tx.lock("actors", row[0])
        # Whoever held the lock may have erased the actor.
        if row := tx.one(f"{select} AND id = ?", key.thumbprint, row[0]):
            return Actor.from_row(row)
    raise Refusal(Code.KEY_NOT_ENROLLED, "Enroll with an invitation at POST /v1/gate/enrollments/challenge.")
