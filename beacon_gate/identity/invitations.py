"""Single-use invitations into a study's cohort."""

import hmac
from dataclasses import dataclass, field

from beacon_gate.protocol.encoding import new_id, new_secret, sha256
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Tx


@dataclass(frozen=True)
class Invitation:
    id: str
    token: str = field(repr=False)
    study_id: str
    cohort: str
    expires_at: int


def create_invitation(
    tx: Tx, study_id: str, cohort: str, now: Instant, *, life: int, key: PublicKey | None
) -> Invitation:
    token = new_secret("bgi")
    binding = _binding(token, key) if key else None
    invitation = Invitation(new_id("inv"), token, study_id, cohort, now.seconds + life)
    tx.execute(
        """INSERT INTO invitations (id, token_hash, key_binding, study_id, cohort, created_at, expires_at)
           VALUES (?, ?, ?, ?, ?, ?, ?)""",
        invitation.id,
        sha256(token.encode()),
        binding,
        study_id,
        cohort,
        now.seconds,
        invitation.expires_at,
    )
    return invitation


def open_invitation(tx: Tx, token: str, now: Instant, *, key: PublicKey | None = None) -> Invitation:
    """The invitation, if it can still be spent, and by `key` where one is given."""
    row = tx.one(
        "SELECT id, study_id, cohort, expires_at, key_binding, spent FROM invitations WHERE token_hash = ?",
        sha256(token.encode()),
    )
    if row is None:
        raise _invalid()
    invitation_id, study_id, cohort, expires_at, binding, spent = row
    if key and binding and not hmac.compare_digest(binding, _binding(token, key)):
        raise _invalid()
    if spent:
        raise _used()
    if now.seconds >= expires_at:
        raise _invalid()
    return Invitation(invitation_id, token, study_id, cohort, expires_at)


def spend_invitation(tx: Tx, invitation: Invitation) -> None:
    spend = "UPDATE invitations SET spent = 1, key_binding = NULL WHERE id = ? AND spent = 0"
    if not tx.change(spend, invitation.id):
        raise _used()


def _binding(token: str, key: PublicKey) -> bytes:
    """Keyed by the token, which is not stored, so that no invitation names a key that was erased."""
    return hmac.digest(token.encode(), key.raw, "sha256")


def _invalid() -> Refusal:
    detail = "Check the token and the key that it was made for, or ask the operator for a new invitation."
    return Refusal(Code.INVITATION_INVALID, detail)


def _used() -> Refusal:
    detail = "If your key spent it, open a session by key at POST /v1/gate/sessions/challenge."
    return Refusal(Code.INVITATION_USED, detail)
