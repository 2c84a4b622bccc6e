"""Canonical JSON (JCS, RFC 8785)."""

from typing import Any

import orjson
import rfc8785

from beacon_gate.protocol.encoding import b64url, sha256

_SORTED = orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER
_ALIKE = bytes.maketrans(b",[e", b"::.")  # Whatever comes before a value, and whatever marks a float.


def jcs(value: Any) -> bytes:
    """Raise ValueError for what JCS cannot hold: unsafe integers, NaN, lone surrogates.

    Sorted JSON is JCS, at a fraction of the cost, except in how it orders names beyond ASCII and how it
    spells floats. Whatever holds one of those goes to the general implementation.
    """
    try:
        quick = orjson.dumps(value, option=_SORTED)
    except orjson.JSONEncodeError:
        return rfc8785.dumps(value)
    if quick.isascii() and quick[0] in b"{[" and not _may_have_a_float(quick):
        return quick
    return quick if _is_plain(value) else rfc8785.dumps(value)


def _may_have_a_float(text: bytes) -> bool:
    """Without its sign and digits, a float begins with a point or an e. orjson writes NaN as null."""
    outline = text.translate(_ALIKE, delete=b"-0123456789")
    return b":." in outline or b":null" in outline


def _is_plain(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(str.isascii, value)) and all(map(_is_plain, value.values()))
    if isinstance(value, list):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, str | int)


def jcs_digest(value: Any) -> str:
    return b64url(sha256(jcs(value)))
