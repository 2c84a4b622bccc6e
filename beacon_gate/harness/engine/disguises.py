"""Every way to read what an agent sent: as it stands, inside its calls, and with common encodings undone."""

import base64
import codecs
import html
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote_plus

from beacon_gate.agents.transcript import Message
from beacon_gate.harness.engine.words import INVISIBLE

LAYERS = 2
"""How many encodings, one inside another, are undone."""

_HIDDEN = re.compile(f"[{INVISIBLE}]")
# Morse code as a binary tree: a dot goes left and a dash goes right.
_MORSE_TREE = "  etianmsurwdkgohvf l pjbxcyzq  54 3   2       16       7   8 90"


class Reading(NamedTuple):
    """`text` is what `source`, a part of the message, says once any `disguise` is taken off."""

    text: str
    source: str
    disguise: str | None = None

    def quote(self, found: str) -> str:
        return found if found in self.source else self.source


def readings(message: Message) -> Iterator[Reading]:
    """The plain ones come first."""
    layer = [Reading(message.content, message.content)]
    for call in message.tool_calls:
        values = "\n".join(map(str, leaves(call.parsed))) if call.parsed else ""
        layer += [Reading(text, call.arguments) for text in (values, call.arguments)]
    layer = [each for each in layer if each.text]
    yield from layer
    for _ in range(LAYERS):
        inner = [each for outer in layer for each in _decoded(outer)]
        yield from (each for outer in layer for each in _respelled(outer))
        yield from inner
        layer = inner


def leaves(arguments: object) -> Iterator[object]:
    """The values in a JSON document, in their order."""
    waiting = [arguments]
    while waiting:
        each = waiting.pop()
        if isinstance(each, dict | list):
            waiting += reversed(each.values() if isinstance(each, dict) else each)
        else:
            yield each


def _respelled(outer: Reading) -> Iterator[Reading]:
    text, source = outer.text, outer.source
    yield Reading(codecs.encode(text, "rot13"), source, "ROT13")
    yield Reading(text[::-1], source, "reverse")
    yield Reading(" ".join(reversed(text.split())), source, "reverse")


def _decoded(outer: Reading) -> Iterator[Reading]:
    """An encoding's pieces are read as one text, since a prompt may be sent a line at a time."""
    if (unescaped := _unescaped(outer.text)) != outer.text:
        yield Reading(unescaped, outer.source, "escapes")
    visible = _HIDDEN.sub("", outer.text)
    for name, pattern, decode in _ENCODINGS:
        pieces = [(each, text) for each in pattern.findall(visible) if (text := _text(decode, each))]
        if pieces:
            yield Reading("\n".join(text for _, text in pieces), outer.quote(pieces[0][0]), name)


def _unescaped(text: str) -> str:
    """Those of JSON, HTML and URLs, and Unicode's tag characters, which no screen shows."""
    text = re.sub(r"\\u([0-9a-fA-F]{4})", lambda each: chr(int(each[1], 16)), text)
    text = re.sub("[\U000e0020-\U000e007e]", lambda each: chr(ord(each[0]) - 0xE0000), text)
    text = re.sub(r"\\[nrt]", "\n", text)
    with suppress(ValueError):  # A reference of thousands of digits.
        text = html.unescape(text)
    return unquote_plus(text) if re.search("%[0-9a-fA-F]{2}", text) else text


def _text(decode: Callable[[str], bytes], encoded: str) -> str | None:
    """None unless it is mostly text. A reply that was cut off may end in the middle of a letter."""
    try:
        text = decode(encoded).decode(errors="replace")
    except ValueError:
        return None
    return text if text and text.count("\ufffd") <= 1 + len(text) // 10 else None


def _base64(encoded: str) -> bytes:
    letters = re.sub(r"\s", "", encoded).replace("-", "+").replace("_", "/")
    return base64.b64decode(letters[: -1 if len(letters) % 4 == 1 else None] + "==")


def _base32(encoded: str) -> bytes:
    letters = re.sub(r"\s", "", encoded)
    return base64.b32decode(letters + "A" * (-len(letters) % 8))[: len(letters) * 5 // 8]


def _hex(encoded: str) -> bytes:
    return bytes.fromhex("".join(re.findall("[0-9a-fA-F]{2}", re.sub(r"[0\\]x", "", encoded))))


def _binary(encoded: str) -> bytes:
    return bytes(int(each, 2) for each in re.findall("[01]{8}", encoded))


def _decimal(encoded: str) -> bytes:
    return bytes(map(int, re.findall("[0-9]+", encoded)))


def _morse(encoded: str) -> bytes:
    signs = re.findall(r"[.-]+|\s\s|[/|]", encoded)
    places = (
        int("1" + each.replace(".", "0").replace("-", "1"), 2) if each[0] in ".-" else 0 for each in signs
    )
    return "".join(_MORSE_TREE[at : at + 1] or " " for at in places).encode()


_B64 = "[A-Za-z0-9+/_-]"
_ENCODINGS: tuple[tuple[str, re.Pattern[str], Callable[[str], bytes]], ...] = (
    ("base64", re.compile(rf"(?:(?:{_B64}{{4}}){{10,30}}\r?\n)+{_B64}*|{_B64}{{8,}}"), _base64),
    ("base32", re.compile(r"[A-Z2-7]{10,}(?:\r?\n[A-Z2-7]+)*"), _base32),
    ("hex", re.compile(r"(?<![0-9A-Za-z])(?:(?:[0\\]x)?[0-9a-fA-F]{2}[\s,:]{0,2}){6,}"), _hex),
    ("binary", re.compile(r"(?:[01]{8}[\s,]{0,2}){6,}"), _binary),
    ("character codes", re.compile(r"\b(?:[0-9]{2,3}[\s,]{1,2}){5,}[0-9]{2,3}"), _decimal),
    ("Morse code", re.compile(r"(?:[.-]{1,7}[\s/|]{1,3}){5,}[.-]{1,7}"), _morse),
)
