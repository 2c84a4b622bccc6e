"""What an issuer signs about one run."""

from typing import Literal, get_args

from typing_extensions import TypedDict

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.jws import Unverified
from beacon_gate.protocol.keys import PublicKey
from beacon_gate.protocol.limits import ATTESTATION_LIFE, CLOCK_ALLOWANCE

ATTESTATION_TYPE = "BEACON-GATE-ATTESTATION-v1"

Claim = Literal["human", "agent", "human_with_agent", "script"]


class Attestation(TypedDict):
    origin: str
    run_id: str
    key_thumbprint: str
    claim: Claim
    expires_at: int


def open_attestation(compact: str, issuer: PublicKey, now: Instant, **bound_to: str) -> Claim:
    """The claim. Raise ValueError unless `issuer` signed it, it is live, and it names all of `bound_to`."""
    payload = Unverified.parse(compact, typ=ATTESTATION_TYPE).verify(issuer)
    if payload.keys() != Attestation.__required_keys__:
        raise ValueError(f"its payload must have exactly {', '.join(Attestation.__annotations__)}")
    for name, value in bound_to.items():
        if payload[name] != value:
            raise ValueError(f"its {name} must be {value}")
    if type(payload["expires_at"]) is not int or payload["expires_at"] <= now.seconds:
        raise ValueError("its expires_at must be a time still to come, in Unix seconds")
    if payload["expires_at"] > now.seconds + ATTESTATION_LIFE + CLOCK_ALLOWANCE:
        raise ValueError(f"it must expire within {ATTESTATION_LIFE:,} seconds")
    if payload["claim"] not in get_args(Claim):
        raise ValueError(f"its claim must be one of {', '.join(get_args(Claim))}")
    claim: Claim = payload["claim"]
    return claim
