"""Compact JWS (RFC 7515) with one algorithm and a closed header: proofs, seals and receipts."""

from dataclasses import dataclass
from typing import Self

from joserfc import jws
from joserfc.errors import JoseError
from joserfc.jwa import JWSAlgModel
from joserfc.jwk import OKPKey

from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.encoding import unb64url
from beacon_gate.protocol.keys import PrivateKey, PublicKey
from beacon_gate.protocol.strict_json import JsonObject, parse_object

SEAL_TYPE = "BEACON-GATE-SEAL-v1"
RECEIPT_TYPE = "BEACON-GATE-DELETION-v1"


class _Ed25519Only(jws.JWSRegistry):
    """Reads `EdDSA` as RFC 9864's `Ed25519`, which rules out Ed448 and the library's deprecation warning."""

    def get_alg(self, name: str) -> JWSAlgModel:
        return self.algorithms["Ed25519"]


class Signer:
    def __init__(self, key: PrivateKey) -> None:
        self._kid = key.public.thumbprint
        self._key = OKPKey.import_key({**key.jwk})

    def sign(self, payload: object, *, typ: str) -> str:
        header = {"alg": "EdDSA", "typ": typ, "kid": self._kid}
        return jws.serialize_compact(header, jcs(payload), self._key, registry=_Ed25519Only())


@dataclass(frozen=True)
class Unverified:
    """A JWS whose header is acceptable. Only `verify` gives its payload. Both steps raise ValueError."""

    kid: str | None
    _compact: str

    @classmethod
    def parse(cls, compact: str, *, typ: str) -> Self:
        try:
            raw_header, _, _ = map(unb64url, compact.split("."))
            header = parse_object(raw_header)
        except ValueError:
            raise ValueError("it is not a compact JWS") from None
        if header.get("alg") not in ("EdDSA", "Ed25519"):
            raise ValueError("its alg must be EdDSA or Ed25519")
        if header.get("typ") != typ:
            raise ValueError(f"its typ must be {typ}")
        if header.keys() - {"alg", "typ", "kid"} or not isinstance(header.get("kid", ""), str):
            raise ValueError("its header may have alg, typ and a kid string, and nothing else")
        return cls(header.get("kid"), compact)

    def verify(self, key: PublicKey) -> JsonObject:
        if self.kid not in (None, key.thumbprint):
            raise ValueError("its kid is not the key's thumbprint")
        try:
            opened = jws.deserialize_compact(
                self._compact, OKPKey.import_key({**key.jwk}), registry=_Ed25519Only()
            )
        except (JoseError, ValueError):
            raise ValueError("its signature does not verify") from None
        return parse_object(opened.payload)
