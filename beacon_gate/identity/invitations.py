"""Invitations. Each is one person's place in a study, and holds one single-use token at a time."""

import hmac
from dataclasses import dataclass, field, replace
from typing import Literal

from beacon_gate.protocol.encoding import new_id, new_secret, sha256
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Tx

UNASSIGNED = ""
"""The cohort of an invitation that is randomised when it is spent."""

InvitationState = Literal["waiting", "used", "withdrawn"]


@dataclass(frozen=True)
class Invitation:
    """While `rebinding`, the token moves the place's actor to a new key."""

    id: str
    token: str = field(repr=False)
    study_id: str
    cohort: str
    expires_at: int
    rebinding: bool = False


def create_invitation(
    tx: Tx,
    study_id: str,
    cohort: str,
    now: Instant,
    *,
    life: int,
    key: PublicKey | None,
    label_hash: bytes | None = None,
) -> Invitation:
    token = new_secret("bgi")
    invitation = Invitation(new_id("inv"), token, study_id, cohort, now.seconds + life)
    tx.execute(
        """INSERT INTO invitations
           (id, token_hash, key_binding, label_hash, study_id, cohort, created_at, expires_at)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
        invitation.id,
        sha256(token.encode()),
        _binding(token, key) if key else None,
        label_hash,
        study_id,
        cohort,
        now.seconds,
        invitation.expires_at,
    )
    return invitation


def replace_token(
    tx: Tx, invitation_id: str, expires_at: int, key: PublicKey | None, *, rebinding: bool = False
) -> Invitation | None:
    """Void the earlier token. None if the place is taken or, for `rebinding`, if it is not."""
    token = new_secret("bgi")
    row = tx.one(
        """UPDATE invitations SET token_hash = ?, key_binding = ?, expires_at = ?, revoked = 0, rebinding = ?
           WHERE id = ? AND spent = ? RETURNING study_id, cohort""",
        sha256(token.encode()),
        _binding(token, key) if key else None,
        expires_at,
        int(rebinding),
        invitation_id,
        int(rebinding),
    )
    if row is None:
        return None
    # They were issued to whichever keys the earlier token allowed.
    tx.execute("DELETE FROM challenges WHERE invitation_id = ?", invitation_id)
    return Invitation(invitation_id, token, row[0], row[1], expires_at, rebinding)


def revoke_invitation(tx: Tx, invitation_id: str) -> bool:
    """False if its token has been spent."""
    revoke = "UPDATE invitations SET revoked = 1 WHERE id = ? AND (spent = 0 OR rebinding = 1)"
    return bool(tx.change(revoke, invitation_id))


def discard_invitation(tx: Tx, invitation: Invitation) -> None:
    """Of one whose token nobody was given. It stays if it has had another since."""
    tx.execute("DELETE FROM invitations WHERE token_hash = ?", sha256(invitation.token.encode()))


def forget_holder(tx: Tx, invitation_id: str) -> None:
    """Leave the place spent, and linked to no one."""
    tx.execute(
        """DELETE FROM challenges
           WHERE invitation_id = ? OR label_hash = (SELECT label_hash FROM invitations WHERE id = ?)""",
        invitation_id,
        invitation_id,
    )
    tx.execute(
        "UPDATE invitations SET label_hash = NULL, key_binding = NULL, rebinding = 0 WHERE id = ?",
        invitation_id,
    )


def look_up_invitation(tx: Tx, token: str, now: Instant) -> tuple[str, InvitationState]:
    """Its study's ID, and how it stands."""
    row = tx.one(
        """SELECT invitations.study_id, actors.id FROM invitations
           LEFT JOIN actors ON invitation_id = invitations.id
           WHERE token_hash = ? AND revoked = 0 AND spent = 1 AND rebinding = 0""",
        sha256(token.encode()),
    )
    if row is None:
        return open_invitation(tx, token, now).study_id, "waiting"
    return row[0], "used" if row[1] else "withdrawn"


def open_invitation(tx: Tx, token: str, now: Instant, *, key: PublicKey | None = None) -> Invitation:
    """The invitation, if it can still be spent, and by `key` where one is given."""
    row = tx.one(
        """SELECT id, study_id, cohort, expires_at, rebinding, key_binding, spent FROM invitations
           WHERE token_hash = ? AND revoked = 0""",
        sha256(token.encode()),
    )
    if row is None:
        raise _invalid()
    invitation_id, study_id, cohort, expires_at, rebinding, binding, spent = row
    if key and binding and not hmac.compare_digest(binding, _binding(token, key)):
        raise _invalid()
    if spent and not rebinding:
        raise _used()
    if now.seconds >= expires_at:
        raise _invalid()
    return Invitation(invitation_id, token, study_id, cohort, expires_at, bool(rebinding))


def spend_invitation(tx: Tx, invitation: Invitation, now: Instant) -> None:
    if not tx.change(
        """UPDATE invitations SET spent = 1, rebinding = 0, key_binding = NULL
           WHERE token_hash = ? AND revoked = 0 AND (spent = 0 OR rebinding = 1)""",
        sha256(invitation.token.encode()),
    ):
        open_invitation(tx, invitation.token, now)  # Says whether it was revoked or replaced meanwhile.
        raise _used()


def assign_cohort(tx: Tx, invitation: Invitation, cohort: str) -> Invitation:
    tx.execute("UPDATE invitations SET cohort = ? WHERE id = ?", cohort, invitation.id)
    return replace(invitation, cohort=cohort)


def _binding(token: str, key: PublicKey) -> bytes:
    """Keyed by the token, which is not stored, so that no invitation names a key that was erased."""
    return hmac.digest(token.encode(), key.raw, "sha256")


def _invalid() -> Refusal:
    detail = "Check the token and the key that it was made for, or ask the operator for a new invitation."
    return Refusal(Code.INVITATION_INVALID, detail)


def _used() -> Refusal:
    detail = "If your key spent it, open a session by key at POST /v1/gate/sessions/challenge."
    return Refusal(Code.INVITATION_USED, detail)
