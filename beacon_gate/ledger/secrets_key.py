"""The key under which the store holds what must be used again, such as private keys."""

import hmac
import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from beacon_gate.settings import SettingsError

ENCRYPTED = "encrypted_"
"""How the name of each column under this key begins."""

_FORMAT = b"\x01"
_NONCE_BYTES = 12


class SecretsKey:
    """AES-256-GCM. A value is bound to its `column`, written `table.column`, so it cannot be moved.

    `read` gives the key that encrypts, and then any that only decrypt. It is called again when none of them
    opens a value, which is how a running node follows a rotation.
    """

    def __init__(self, read: Callable[[], Sequence[bytes]], source: str) -> None:
        self._read = read
        self._source = source
        self._load()

    def keyed_hash(self, purpose: str, text: str) -> bytes:
        """The same on every node, and new after a rotation. Each purpose has a key of its own."""
        return hmac.digest(hmac.digest(self._first, purpose.encode(), "sha256"), text.encode(), "sha256")

    def encrypt(self, secret: bytes, *, column: str) -> bytes:
        nonce = os.urandom(_NONCE_BYTES)
        return _FORMAT + nonce + self._ciphers[0].encrypt(nonce, secret, _FORMAT + column.encode())

    def decrypt(self, stored: bytes, *, column: str) -> bytes:
        if (secret := self._open(stored, column)) is None:
            self._load()
            secret = self._open(stored, column)
        if secret is None:
            raise SettingsError(
                f"The secrets key in {self._source} does not open this store. "
                "Use the key that the store was made with."
            )
        return secret

    def _load(self) -> None:
        keys = self._read()
        self._first, self._ciphers = keys[0], [AESGCM(key) for key in keys]

    def _open(self, stored: bytes, column: str) -> bytes | None:
        version, nonce, sealed = stored[:1], stored[1 : 1 + _NONCE_BYTES], stored[1 + _NONCE_BYTES :]
        for cipher in self._ciphers:
            with suppress(InvalidTag, TypeError, ValueError):
                return cipher.decrypt(nonce, sealed, version + column.encode())
        return None
