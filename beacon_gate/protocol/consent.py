"""A consent text is agreed to by its digest."""

from beacon_gate.protocol.encoding import b64url, sha256


def consent_digest(text: str) -> str:
    return b64url(sha256(text.encode()))
