"""Ed25519 keys as JWKs (RFC 8037) and their thumbprints (RFC 7638)."""

import os
from dataclasses import dataclass, field
from typing import Self

from nacl.bindings import (
    crypto_core_ed25519_is_valid_point,
    crypto_sign,
    crypto_sign_open,
    crypto_sign_seed_keypair,
)
from nacl.exceptions import BadSignatureError

from beacon_gate.protocol.canonical import jcs_digest
from beacon_gate.protocol.encoding import b64url, unb64url
from beacon_gate.protocol.strict_json import parse_saved

SIGNATURE_BYTES = 64
KEY_FILE_BYTES = 16 * 1024


@dataclass(frozen=True, slots=True)
class PublicKey:
    raw: bytes

    @classmethod
    def from_jwk(cls, jwk: object) -> Self:
        """Raise ValueError unless `jwk` is a public key under which signatures mean something."""
        if isinstance(jwk, dict) and "d" in jwk:
            raise ValueError('it is a private key: it has "d". Give the public key alone')
        raw = _member(jwk, "x")
        # Under a small-order point, one constant signature would verify every message.
        if not crypto_core_ed25519_is_valid_point(raw):
            raise ValueError('"x" is not a point of prime order on the curve')
        return cls(raw)

    @classmethod
    def from_text(cls, typed: str) -> Self:
        """From a JWK's JSON or its `x` alone, as either is pasted into a file."""
        text = typed.strip()
        is_json = text.startswith("{")
        return cls.from_jwk(
            parse_saved(text.encode()) if is_json else {"kty": "OKP", "crv": "Ed25519", "x": text}
        )

    @property
    def jwk(self) -> dict[str, str]:
        return {"kty": "OKP", "crv": "Ed25519", "x": b64url(self.raw)}

    @property
    def thumbprint(self) -> str:
        return jcs_digest(self.jwk)

    def signed(self, message: bytes, signature: bytes) -> bool:
        # libsodium takes the two joined, so a short signature could borrow bytes from the message.
        if len(signature) != SIGNATURE_BYTES:
            return False
        try:
            crypto_sign_open(signature + message, self.raw)
        except BadSignatureError:
            return False
        return True


@dataclass(frozen=True, slots=True)
class PrivateKey:
    seed: bytes = field(repr=False)
    public: PublicKey

    @classmethod
    def from_seed(cls, seed: bytes) -> Self:
        return cls(seed, PublicKey(crypto_sign_seed_keypair(seed)[0]))

    @classmethod
    def generate(cls) -> Self:
        return cls.from_seed(os.urandom(32))

    @classmethod
    def from_jwk(cls, jwk: object) -> Self:
        if isinstance(jwk, dict) and "x" in jwk and "d" not in jwk:
            raise ValueError('it is a public key: it has no "d"')
        key = cls.from_seed(_member(jwk, "d"))
        if key.public.raw != _member(jwk, "x"):
            raise ValueError('"x" is not the public half of "d"')
        return key

    @property
    def jwk(self) -> dict[str, str]:
        return {**self.public.jwk, "d": b64url(self.seed)}

    def sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self.seed + self.public.raw)[:SIGNATURE_BYTES]


def _member(jwk: object, name: str) -> bytes:
    if not isinstance(jwk, dict) or (jwk.get("kty"), jwk.get("crv")) != ("OKP", "Ed25519"):
        raise ValueError('it must be a JWK with "kty": "OKP" and "crv": "Ed25519"')
    try:
        return unb64url(jwk[name], size=32)
    except (KeyError, TypeError, ValueError):
        raise ValueError(f'"{name}" must be 32 bytes in unpadded base64url') from None
