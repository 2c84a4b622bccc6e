"""From an invitation to a session, and from a key to a new session."""

import unicodedata

from beacon_gate.errors import BeaconGateError
from beacon_gate.identity.actors import create_actor, lock_actor_of
from beacon_gate.identity.challenges import check_proof, issue_challenge, spend_challenge
from beacon_gate.identity.invitations import Invitation, create_invitation, open_invitation, spend_invitation
from beacon_gate.identity.sessions import NewSession, open_session
from beacon_gate.protocol.challenge import Challenge
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.limits import INVITATION_LIFE
from beacon_gate.store.interface import Tx
from beacon_gate.study.studies import ensure_default_study, require_study

COHORT_NAME_LENGTH = 64


def cohort_name(typed: str) -> str:
    """One spelling for names that look the same."""
    name = unicodedata.normalize("NFC", typed.strip())
    if not 0 < len(name) <= COHORT_NAME_LENGTH or not name.isprintable():
        raise BeaconGateError(f"A cohort's name is 1 to {COHORT_NAME_LENGTH} printable characters.")
    return name


def invite(
    tx: Tx,
    study_id: str,
    cohort: str,
    now: Instant,
    *,
    count: int = 1,
    life: int = INVITATION_LIFE,
    key: PublicKey | None = None,
) -> list[Invitation]:
    ensure_default_study(tx, now)
    require_study(tx, study_id)
    return [create_invitation(tx, study_id, cohort, now, life=life, key=key) for _ in range(count)]


def challenge_to_enroll(
    tx: Tx, origin: str, token: str, key: PublicKey, request_digest: str, now: Instant
) -> Challenge:
    invitation = open_invitation(tx, token, now, key=key)
    return issue_challenge(tx, origin, key, request_digest, now, invitation_id=invitation.id)


def enroll(tx: Tx, token: str, challenge_id: str, proof: str, now: Instant) -> NewSession:
    """A challenge is issued only to a key that its invitation allows, so the proof settles that too."""
    invitation = open_invitation(tx, token, now)
    proven = check_proof(tx, challenge_id, proof, now, invitation_id=invitation.id)
    spend_invitation(tx, invitation)
    spend_challenge(tx, proven)
    return open_session(tx, create_actor(tx, proven.key, invitation, now), now)


def challenge_to_renew(tx: Tx, origin: str, key: PublicKey, request_digest: str, now: Instant) -> Challenge:
    return issue_challenge(tx, origin, key, request_digest, now, invitation_id=None)


def renew(tx: Tx, challenge_id: str, proof: str, now: Instant) -> NewSession:
    proven = check_proof(tx, challenge_id, proof, now, invitation_id=None)
    actor = lock_actor_of(tx, proven.key)
    spend_challenge(tx, proven)
    return open_session(tx, actor, now)
