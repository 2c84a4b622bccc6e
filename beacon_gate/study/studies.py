"""Studies and their plans."""

from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.canonical import jcs, jcs_digest
from beacon_gate.protocol.encoding import new_salt
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import RUN_TIME_LIMIT
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Tx

DEFAULT_STUDY = "default"


class UnknownStudy(BeaconGateError):
    pass


def plan_digest(plan: JsonObject, salt: str) -> str:
    return jcs_digest({"plan": plan, "salt": salt})


def ensure_default_study(tx: Tx, now: Instant) -> None:
    tx.lock_store()
    if DEFAULT_STUDY in study_ids(tx):
        return
    plan = {
        "study_id": DEFAULT_STUDY,
        "task": "records",
        "policies": ["study_all", "protected"],
        "trusted_issuers": [],
        "time_limit": RUN_TIME_LIMIT,
    }
    salt = new_salt()
    digest = plan_digest(plan, salt)
    tx.execute("INSERT INTO plans (digest, salt, plan) VALUES (?, ?, ?)", digest, salt, jcs(plan).decode())
    tx.execute(
        "INSERT INTO studies (id, plan_digest, created_at) VALUES (?, ?, ?)",
        DEFAULT_STUDY,
        digest,
        now.seconds,
    )


def study_ids(tx: Tx) -> list[str]:
    return sorted(study_id for (study_id,) in tx.all("SELECT id FROM studies"))


def require_study(tx: Tx, study_id: str) -> None:
    if study_id not in (known := study_ids(tx)):
        raise UnknownStudy(f"There is no study {study_id!r}. The studies are: {', '.join(known)}.")
