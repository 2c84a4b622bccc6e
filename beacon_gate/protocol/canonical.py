"""Canonical JSON (JCS, RFC 8785)."""

import json
import re
from typing import Any

import rfc8785

from beacon_gate.protocol.encoding import b64url, sha256

_sorted_json = json.JSONEncoder(
    sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False, check_circular=False
).encode
_DELICATE_NUMBER = re.compile(r"[:,\[]-?[0-9]+(?:[.e]|(?<=[0-9]{16}))")


def jcs(value: Any) -> bytes:
    """Raise ValueError for what JCS cannot hold: unsafe integers, NaN, lone surrogates.

    Sorted JSON is JCS, at a fraction of the cost, except in how it orders names beyond ASCII and how it
    spells floats and unsafe integers. Whatever may hold one of those goes to the general implementation.
    """
    text = _sorted_json(value)
    if text.isascii() and text[0] in "{[" and not _DELICATE_NUMBER.search(text):
        return text.encode()
    return rfc8785.dumps(value)


def jcs_digest(value: Any) -> str:
    return b64url(sha256(jcs(value)))
