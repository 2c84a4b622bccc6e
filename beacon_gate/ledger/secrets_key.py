"""The key under which the store holds what must be used again, such as private keys."""

import os

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from beacon_gate.settings import SettingsError

_FORMAT = b"\x01"
_NONCE_BYTES = 12


class SecretsKey:
    """AES-256-GCM. A value is bound to its `column`, written `table.column`, so it cannot be moved."""

    def __init__(self, key: bytes, source: str) -> None:
        self._cipher = AESGCM(key)
        self._source = source

    def encrypt(self, secret: bytes, *, column: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, secret, _FORMAT + column.encode())

    def decrypt(self, stored: bytes, *, column: str) -> bytes:
        version, nonce, sealed = stored[:1], stored[1 : 1 + _NONCE_BYTES], stored[1 + _NONCE_BYTES :]
        try:
            return self._cipher.decrypt(nonce, sealed, version + column.encode())
        except (InvalidTag, TypeError, ValueError):
            raise SettingsError(
                f"The secrets key in {self._source} does not open this store. "
                "Use the key that the store was made with."
            ) from None
