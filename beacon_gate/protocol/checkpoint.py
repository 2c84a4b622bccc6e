"""A log's checkpoint (c2sp.org/tlog-checkpoint), as a note signed with Ed25519 (c2sp.org/signed-note)."""

import re
from base64 import b64decode, b64encode
from collections.abc import Iterable
from typing import NamedTuple

from beacon_gate.protocol.encoding import sha256
from beacon_gate.protocol.keys import PrivateKey, PublicKey

NOTE_BYTES = 128 * 1024

_DASH = "\N{EM DASH}"
_ED25519 = b"\x01"
_NOTE = re.compile(
    r"(?P<text>(?P<origin>[^\x00-\x1f]+)\n(?P<size>0|[1-9][0-9]{0,17})\n(?P<root>[A-Za-z0-9+/]{43}=)\n"
    rf"(?:[^\x00-\x1f]+\n)*)\n(?P<signatures>(?:{_DASH} [^\s+]+ [A-Za-z0-9+/=]+\n)+)"
)


class UnknownSigner(ValueError):
    """The note may be sound, but none of the given keys signed it."""


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes

    def signed(self, keys: Iterable[PrivateKey]) -> str:
        """Each key's name is the origin."""
        text = f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"
        signatures = (_key_id(self.origin, key.public) + key.sign(text.encode()) for key in keys)
        return (
            text
            + "\n"
            + "".join(f"{_DASH} {self.origin} {b64encode(each).decode()}\n" for each in signatures)
        )


def open_checkpoint(note: str, keys: Iterable[PublicKey]) -> Checkpoint:
    """Raise ValueError unless one of `keys` signed it. Others, such as witnesses, are ignored."""
    if len(note) > NOTE_BYTES or not (parts := _NOTE.fullmatch(note)):
        raise ValueError("it is not a signed checkpoint")
    origin, is_signed = parts["origin"], False
    known = {_key_id(origin, key): key for key in keys}
    for line in parts["signatures"].splitlines():
        _, name, encoded = line.split(" ")
        signature = b64decode(encoded, validate=True)
        if name == origin and (key := known.get(signature[:4])):
            if not key.signed(parts["text"].encode(), signature[4:]):
                raise ValueError("its signature does not verify")
            is_signed = True
    if not is_signed:
        raise UnknownSigner("no key in the trust root signed it")
    return Checkpoint(origin, int(parts["size"]), b64decode(parts["root"]))


def _key_id(name: str, key: PublicKey) -> bytes:
    return sha256(f"{name}\n".encode() + _ED25519 + key.raw)[:4]
