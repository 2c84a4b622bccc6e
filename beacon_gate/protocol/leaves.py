"""The leaves of the transparency log. Each is canonical JSON, and shows nothing of a person.

Every commitment hides something random that is erased with its actor: a first event's salt, on which the
later hashes and the seal depend, or the 128-bit pseudonym `participant`.

A participant's leaves each have a `tag`, which only their `owner` digest opens. An erasure shows that digest,
so it can retire their leaves and nobody else's. Until then nothing links them.
"""

from typing import Literal

from beacon_gate.protocol.canonical import jcs, jcs_digest
from beacon_gate.protocol.countersignatures import LoggedKey
from beacon_gate.protocol.encoding import b64url, sha256
from beacon_gate.protocol.merkle import leaf_hash

Cause = Literal["withdrawal", "unproven", "operator", "retention"]
"""`unproven` is a withdrawal by someone who had a lock, and did not show its secret."""


def plan_leaf(study_id: str, plan_digest: str) -> str:
    return _leaf("plan", study_id, commitment=plan_digest)


def closure_leaf(study_id: str, plan_digest: str) -> str:
    return _leaf("closure", study_id, commitment=plan_digest)


class Leaves:
    """Those of one participant."""

    def __init__(self, study_id: str, participant: str, cohort: str) -> None:
        self._study_id, self._participant, self._cohort = study_id, participant, cohort
        self.owner = jcs_digest({"participant": participant})

    def enrollment(self, *, is_restored: bool = False) -> str:
        """A restored one holds no place in a block. It is of someone who came and went after a backup."""
        committed = {"participant": self._participant, "cohort": self._cohort}
        return self._tagged(
            "enrollment", jcs_digest(committed), **({"restored": True} if is_restored else {})
        )

    def key(self, key: LoggedKey) -> str:
        """Its lock is in the open, so that a withdrawal can be checked when all else of them is gone."""
        committed = {"participant": self._participant, "number": key["number"], "key": key["public_key"]}
        lock = {"lock": key["lock"]} if "lock" in key else {}
        return self._tagged("rebind" if key["number"] else "key", jcs_digest(committed), **lock)

    def exclusion(self, reason: str) -> str:
        return self._tagged("exclusion", jcs_digest({"participant": self._participant, "reason": reason}))

    def creation(self, event_hash: str) -> str:
        return self._tagged("run.created", event_hash)

    def start(self, event_hash: str) -> str:
        return self._tagged("run.started", event_hash)

    def seal(self, seal: str) -> str:
        return self._tagged("run.sealed", b64url(sha256(seal.encode())))

    def ending(self, event_hash: str) -> str:
        """Of a run that the study's close left with answers and no seal. It fixes the run's last event."""
        return self._tagged("run.ended", event_hash)

    def erasure(self, leaf: str, cause: Cause, secret: str | None = None) -> str:
        """`secret` opens the lock of the leaf that it retires."""
        members = {"retires": b64url(hash_of(leaf)), "owner": self.owner, "cohort": self._cohort}
        return _leaf(
            "erasure", self._study_id, cause=cause, **members, **({"secret": secret} if secret else {})
        )

    def _tagged(self, kind: str, commitment: str, **others: object) -> str:
        tag = tag_of(self.owner, self._cohort, commitment)
        return _leaf(kind, self._study_id, commitment=commitment, tag=tag, **others)


def tag_of(owner: str, cohort: str, commitment: str) -> str:
    return jcs_digest({"owner": owner, "cohort": cohort, "commitment": commitment})


def hash_of(leaf: str) -> bytes:
    return leaf_hash(leaf.encode())


def _leaf(kind: str, study_id: str, **members: object) -> str:
    return jcs({"kind": kind, "study_id": study_id, **members}).decode()
