"""base64url, digests, and the random names that the Gate hands out."""

import base64
import binascii
import hashlib
import os
import re

from beacon_gate.protocol.instant import Instant

_URL_SAFE = bytes.maketrans(b"+/", b"-_")
_SECRET = re.compile(r"(bg[iskr]_)[\w-]{32,}")


def b64url(raw: bytes) -> str:
    return binascii.b2a_base64(raw).translate(_URL_SAFE, delete=b"=\n").decode()


def unb64url(text: str, *, size: int | None = None) -> bytes:
    """Decode unpadded base64url. Raise ValueError unless `text` is the one spelling of its bytes."""
    raw = base64.urlsafe_b64decode(text + "==")
    if b64url(raw) != text:
        raise ValueError("not unpadded base64url")
    if size is not None and len(raw) != size:
        raise ValueError(f"not {size} bytes")
    return raw


def sha256(raw: bytes) -> bytes:
    return hashlib.sha256(raw).digest()


def new_id(prefix: str) -> str:
    return f"{prefix}_{os.urandom(16).hex()}"


def new_ordered_id(prefix: str, now: Instant) -> str:
    """An ID that sorts by its time, so that an index on it grows at one end however large the store is."""
    return f"{prefix}_{now.ms:011x}{os.urandom(16).hex()}"


def new_salt() -> str:
    return b64url(os.urandom(32))


def new_secret(prefix: str) -> str:
    return f"{prefix}_{b64url(os.urandom(32))}"


def redact(text: str) -> str:
    """Hide any invitation, access token, API key or run token in `text`."""
    return _SECRET.sub(r"\1[redacted]", text)
