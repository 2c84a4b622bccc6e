"""Accepting a trusted issuer's word about who or what takes a run."""

from beacon_gate.identity.actors import Actor
from beacon_gate.protocol.attestation import ATTESTATION_TYPE, Claim, open_attestation
from beacon_gate.protocol.events import EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.jws import Unverified
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.refusals import invalid_field
from beacon_gate.store.interface import Tx
from beacon_gate.study.actions import require_room
from beacon_gate.study.design import Issuer
from beacon_gate.study.events import append_event
from beacon_gate.study.plans import load_plan
from beacon_gate.study.runs import Run, owned_run, require_open, wrong_state
from beacon_gate.study.studies import get_study, require_running


def accept_attestation(tx: Tx, actor: Actor, run_id: str, compact: str, origin: str, now: Instant) -> Run:
    run = owned_run(tx, actor, run_id)
    require_running(run.study_status)
    if run.status(now) != "created":
        require_open(run, now)
    if run.attested:
        raise wrong_state(run, now, "A run holds one attestation, and this one has it.")
    require_room(tx, run, now)
    # The run's seal names its own plan, and an amendment may since have dropped an issuer.
    still_trusted = [issuer.public_key for issuer in get_study(tx, actor.study_id).plan.design.issuers]
    issuers = [
        each for each in load_plan(tx, run.plan_digest).design.issuers if each.public_key in still_trusted
    ]
    try:
        issuer, claim = _open(
            compact, issuers, now, origin=origin, run_id=run.id, key_thumbprint=actor.thumbprint
        )
    except ValueError as error:
        raise invalid_field("attestation", f"It was refused: {error}") from None
    tx.execute("UPDATE runs SET attested = 1 WHERE id = ?", run.id)
    accepted = {
        "issuer": issuer.name,
        "issuer_key": issuer.public_key,
        "claim": claim,
        "attestation": compact,
    }
    append_event(tx, run.id, EventType.ATTESTATION_ACCEPTED, accepted, now)
    return run._replace(attested=1)


def _open(compact: str, issuers: list[Issuer], now: Instant, **bound_to: str) -> tuple[Issuer, Claim]:
    kid = Unverified.parse(compact, typ=ATTESTATION_TYPE).kid
    for issuer in issuers:
        if (key := PublicKey.from_jwk(issuer.public_key)).thumbprint == kid:
            return issuer, open_attestation(compact, key, now, **bound_to)
    raise ValueError("its kid must be the thumbprint of an issuer's key that the study trusts")
