"""What a line of the journal must carry but not show.

Each note is under a key that is made from something random in a row of the store. So only a store or a backup
that has the row can read it, and replacing the secrets key does not lose it.
"""

import json
import zlib
from typing import Any

from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.encoding import b64url, sha256, unb64url
from beacon_gate.settings import SettingsError

_PADDED_TO = 256
"""Bytes, so that a note's length does not tell which of a few short texts it has."""


class NoteKey:
    def __init__(self, purpose: str, *secrets: str) -> None:
        key = sha256("\n".join(("BEACON-GATE-NOTE-v1", purpose, *secrets)).encode())
        self._key, self._purpose = SecretsKey(lambda: [key], "the store"), purpose

    def seal(self, note: object) -> str:
        packed = zlib.compress(jcs(note), level=1).ljust(_PADDED_TO, b"\0")
        return b64url(self._key.encrypt(packed, column=self._purpose))

    def open(self, sealed: str) -> Any:
        """None if it is under another key."""
        try:
            packed = self._key.decrypt(unb64url(sealed), column=self._purpose)
        except SettingsError:
            return None
        return json.loads(zlib.decompressobj().decompress(packed))
