"""The leaves of the transparency log. Each is canonical JSON, and shows nothing of a person.

Every commitment hides something random that is erased with its actor: a first event's salt, on which the
later hashes and the seal depend, or the 128-bit pseudonym `participant`.
"""

from typing import Literal

from beacon_gate.protocol.canonical import jcs, jcs_digest
from beacon_gate.protocol.encoding import b64url, sha256
from beacon_gate.protocol.merkle import leaf_hash

Kind = Literal[
    "plan", "enrollment", "run.created", "run.started", "run.sealed", "exclusion", "closure", "erasure"
]
Cause = Literal["withdrawal", "operator", "retention"]


def _leaf(kind: Kind, study_id: str, **members: str) -> str:
    return jcs({"kind": kind, "study_id": study_id, **members}).decode()


def plan_leaf(study_id: str, plan_digest: str) -> str:
    return _leaf("plan", study_id, commitment=plan_digest)


def closure_leaf(study_id: str, plan_digest: str) -> str:
    return _leaf("closure", study_id, commitment=plan_digest)


def enrollment_leaf(study_id: str, participant: str, cohort: str) -> str:
    return _leaf(
        "enrollment", study_id, commitment=jcs_digest({"participant": participant, "cohort": cohort})
    )


def exclusion_leaf(study_id: str, participant: str, reason: str) -> str:
    return _leaf("exclusion", study_id, commitment=jcs_digest({"participant": participant, "reason": reason}))


def creation_leaf(study_id: str, event_hash: str) -> str:
    return _leaf("run.created", study_id, commitment=event_hash)


def start_leaf(study_id: str, event_hash: str) -> str:
    return _leaf("run.started", study_id, commitment=event_hash)


def seal_leaf(study_id: str, seal: str) -> str:
    return _leaf("run.sealed", study_id, commitment=b64url(sha256(seal.encode())))


def erasure_leaf(study_id: str, retired: str, cohort: str, cause: Cause) -> str:
    return _leaf("erasure", study_id, retires=b64url(hash_of(retired)), cohort=cohort, cause=cause)


def hash_of(leaf: str) -> bytes:
    return leaf_hash(leaf.encode())
