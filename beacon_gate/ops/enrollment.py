"""From an invitation to a session, and from a key to a new session."""

from beacon_gate.identity.actors import create_actor, journal_hashes, lock_actor_of, lock_holder, rebind_actor
from beacon_gate.identity.challenges import check_proof, issue_challenge, spend_challenge
from beacon_gate.identity.invitations import UNASSIGNED, assign_cohort, open_invitation, spend_invitation
from beacon_gate.identity.sessions import NewSession, open_session
from beacon_gate.ops.gate import Gate
from beacon_gate.protocol.challenge import Challenge
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.store.interface import Tx
from beacon_gate.study.assignment import randomise
from beacon_gate.study.studies import get_study, require_running


def challenge_to_enroll(
    tx: Tx, origin: str, token: str, key: PublicKey, request_digest: str, now: Instant
) -> Challenge:
    invitation = open_invitation(tx, token, now, key=key)
    if not invitation.rebinding:
        require_running(get_study(tx, invitation.study_id).status)
    return issue_challenge(tx, origin, key, request_digest, now, invitation_id=invitation.id)


def enroll(tx: Tx, gate: Gate, token: str, challenge_id: str, proof: str, now: Instant) -> NewSession:
    """A challenge is issued only to a key that its invitation allows, so the proof settles that too."""
    invitation = open_invitation(tx, token, now)
    proven = check_proof(tx, challenge_id, proof, now, invitation_id=invitation.id)
    holder = lock_holder(tx, invitation.id) if invitation.rebinding else None
    spend_invitation(tx, invitation, now)
    spend_challenge(tx, proven)
    if holder:  # Even in a closed study, so that they can reach their data.
        opened = open_session(tx, rebind_actor(tx, holder, proven.key), now)
        gate.journal.record(tx, "rebind", now, **journal_hashes(holder))
        return opened
    study = get_study(tx, invitation.study_id)
    require_running(study.status)
    if invitation.cohort == UNASSIGNED:
        invitation = assign_cohort(tx, invitation, randomise(tx, study, gate.secrets))
    return open_session(tx, create_actor(tx, proven.key, invitation, now), now)


def challenge_to_renew(tx: Tx, origin: str, key: PublicKey, request_digest: str, now: Instant) -> Challenge:
    return issue_challenge(tx, origin, key, request_digest, now, invitation_id=None)


def renew(tx: Tx, challenge_id: str, proof: str, now: Instant) -> NewSession:
    proven = check_proof(tx, challenge_id, proof, now, invitation_id=None)
    actor = lock_actor_of(tx, proven.key)
    spend_challenge(tx, proven)
    return open_session(tx, actor, now)
