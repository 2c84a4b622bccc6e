"""JSON that every parser reads the same way. Each function raises ValueError, saying what is wrong."""

import json
import math
import re
from typing import Any, NoReturn

from beacon_gate.protocol.limits import JSON_DEPTH

JsonObject = dict[str, Any]

SAFE_INTEGER = 2**53 - 1
_TOO_DEEP = f"it is nested deeper than {JSON_DEPTH} levels"

MOST_PARTS = 10_000_000
"""Commas and opening brackets outside strings. Each takes up to 70 bytes of memory, once it is parsed."""
# A string also ends with its line, so that one broken line of JSON Lines cannot hide those after it.
_NEXT_PART = rb'(?:[^"\[{,]++|"(?:[^"\\\r\n]++|\\[^\r\n])*+"?+)*+[\[{,]'


class TooManyPartsError(ValueError):
    """It may be JSON, but is not parsed."""


def limit_parts(utf8: bytes, most_parts: int | None = None) -> None:
    """Of one document, or of all the lines of a file. By default the limit is that of a file."""
    most = most_parts or MOST_PARTS
    may_be_over = len(utf8) > most and sum(map(utf8.count, b",[{")) > most
    if may_be_over and re.match(rb"(?:%b){%d}+" % (_NEXT_PART, most + 1), utf8):
        raise TooManyPartsError(f"it has more than the limit of {most:,} values, lists and objects")


def _without_duplicates(pairs: list[tuple[str, Any]]) -> JsonObject:
    members = dict(pairs)
    if len(members) != len(pairs):
        raise ValueError("an object has the same name twice")
    return members


def _safe_integer(text: str) -> int:
    if len(text) > 17 or abs(int(text)) > SAFE_INTEGER:
        raise ValueError("an integer is outside ±(2^53 - 1)")
    return int(text)


def _not_an_integer(_: str) -> NoReturn:
    raise ValueError("a number is not an integer: it has a fraction or an exponent, or is not finite")


_decode = json.JSONDecoder(
    object_pairs_hook=_without_duplicates,
    parse_int=_safe_integer,
    parse_float=_not_an_integer,
    parse_constant=_not_an_integer,
).decode


def parse_object(raw: bytes, most_parts: int | None = None) -> JsonObject:
    """Read a protocol message: a UTF-8 object of bounded depth whose numbers are safe integers."""
    limit_parts(raw, most_parts)
    try:
        text = raw.decode()
        value = _decode(text)
        # Only an escape can spell a surrogate, and only that many brackets can nest too deep.
        if "\\u" in text or text.count("{") + text.count("[") > JSON_DEPTH:
            _check(value, JSON_DEPTH)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8") from None
    except UnicodeEncodeError:
        raise ValueError("a string has a lone surrogate") from None
    if not isinstance(value, dict):
        raise ValueError("it is not a JSON object")
    return value


def as_utf8(raw: bytes) -> bytes:
    """JSON in any Unicode encoding. Raise UnicodeDecodeError if it is in none."""
    encoding = json.detect_encoding(raw)
    return (
        raw
        if encoding.startswith("utf-8")
        else raw.decode(encoding, "surrogatepass").encode(errors="replace")
    )


def parse_saved(raw: bytes, most_parts: int | None = None) -> Any:
    """Read JSON from a user's file, in whichever Unicode encoding their editor or shell saved it."""
    if not raw or raw.isspace():
        raise ValueError("it is empty")
    try:
        limit_parts(as_utf8(raw), most_parts)
        return json.loads(raw, object_pairs_hook=_without_duplicates)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except UnicodeDecodeError:
        raise ValueError("it is not Unicode text") from None


def _check(value: Any, levels_left: int) -> None:
    if isinstance(value, str):
        value.encode()
    elif isinstance(value, dict | list):
        if not levels_left:
            raise ValueError(_TOO_DEEP)
        for member in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(member, levels_left - 1)


JSON_LEVELS = 32


def as_javascript(value: Any, levels_left: int = JSON_LEVELS) -> Any:
    """What `JSON.parse` would have made of it. Raise ValueError for what would not then hash the same."""
    if isinstance(value, dict | list):
        if not levels_left:
            raise ValueError(f"it is nested deeper than {JSON_LEVELS} levels")
        if isinstance(value, list):
            return [as_javascript(each, levels_left - 1) for each in value]
        return {as_javascript(name): as_javascript(each, levels_left - 1) for name, each in value.items()}
    if isinstance(value, int) and abs(value) > SAFE_INTEGER:
        value = float(str(value))
    if isinstance(value, float) and not math.isfinite(value):
        raise ValueError("a number is not finite, or is too large for a double")
    if isinstance(value, str) and value != value.encode(errors="replace").decode():
        raise ValueError("a string has a lone surrogate")
    return value
