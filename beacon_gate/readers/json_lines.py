"""JSON Lines, and telling it from one JSON document."""

import re
from collections.abc import Iterator
from pathlib import Path

from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.strict_json import TooManyPartsError

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")

_FIRST_OF_LINES = re.compile(r"\s*+\{[^\r\n]*\}[, \t]*+[\r\n]")
# Not `splitlines`: JSON may have U+2028 and its like inside a string.
_AFTER_BLANKS = re.compile(r"(\s*+)([^\r\n]*+)")


def require_lines(path: Path, text: str, error: ValueError) -> None:
    """`error` is why `text` is not one document. It stands, unless the first line is an object."""
    if isinstance(error, TooManyPartsError):
        raise BeaconGateError(f"{path} was not read: {error}.") from None
    if not _FIRST_OF_LINES.match(text):
        cure = "Have nothing before or after it, such as a comment or a ``` fence."
        raise BeaconGateError(f"{path} is not readable JSON: {error}. {cure}") from None


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Those that are not blank."""
    number = 1
    for blanks, line in map(re.Match.groups, _AFTER_BLANKS.finditer(text)):
        number += blanks.count("\n") + blanks.count("\r") - blanks.count("\r\n")
        if line:
            yield number, line
