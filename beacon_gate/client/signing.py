"""Signing a request in the Gate's profile, with the http-message-signatures library."""

import os
from datetime import UTC, datetime, timedelta

import httpx2
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from http_message_signatures import HTTPMessageSignaturesException, HTTPMessageSigner, algorithms
from http_message_signatures.httpx2 import adapt_message

from beacon_gate.client.errors import ClientError
from beacon_gate.protocol.encoding import b64url
from beacon_gate.protocol.keys import PrivateKey
from beacon_gate.protocol.limits import NONCE_BYTES, SIGNATURE_LIFE
from beacon_gate.protocol.signature import GET_COMPONENTS, LABEL, POST_COMPONENTS


class RequestSigner:
    def __init__(self, key: PrivateKey) -> None:
        self._keyid = key.public.thumbprint
        self._key = Ed25519PrivateKey.from_private_bytes(key.seed)
        self._library = HTTPMessageSigner(signature_algorithm=algorithms.ED25519)

    def sign(self, request: httpx2.Request, now: float) -> None:
        """Add Content-Digest to a POST, and a signature with a new nonce."""
        message, post = adapt_message(request), request.method == "POST"
        created = datetime.fromtimestamp(int(now), UTC)
        try:
            prepared = self._library.prepare(
                message,
                label=LABEL,
                key_id=self._keyid,
                created=created,
                expires=created + timedelta(seconds=SIGNATURE_LIFE),
                nonce=b64url(os.urandom(NONCE_BYTES)),
                covered_component_ids=POST_COMPONENTS if post else GET_COMPONENTS,
                body=request.content if post else None,
            )
            self._library.apply(message, prepared, self._key.sign(prepared.signature_base))
        except HTTPMessageSignaturesException as error:
            raise ClientError(f"The request cannot be signed. {error}.") from None
