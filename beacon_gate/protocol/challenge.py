"""The challenge that a key signs to enroll or to renew its session."""

from typing import Literal

from typing_extensions import TypedDict

Purpose = Literal["enroll", "renew"]


class Challenge(TypedDict):
    challenge_id: str
    origin: str
    action: Purpose
    key_thumbprint: str
    request_digest: str
    nonce: str
    issued_at: int
    expires_at: int


def proof_type(purpose: Purpose) -> str:
    return "BEACON-GATE-ENROLLMENT-v1" if purpose == "enroll" else "BEACON-GATE-SESSION-v1"
