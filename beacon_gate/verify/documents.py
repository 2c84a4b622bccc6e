"""Reading the JSON documents that a verifier is handed."""

from collections.abc import Mapping
from typing import Any

from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.strict_json import parse_saved
from beacon_gate.verify.errors import UncheckableError

Document = bytes | Mapping[str, Any]


def read_document(document: Document, what: str) -> Mapping[str, Any]:
    try:
        value = parse_saved(document) if isinstance(document, bytes) else document
    except ValueError as error:
        raise UncheckableError(f"the {what} is not readable JSON: {error}") from None
    if not isinstance(value, Mapping):
        raise UncheckableError(f"the {what} is not a JSON object")
    return value


def is_same_json(one: object, other: object) -> bool:
    """Equality as JSON has it, where true is not 1."""
    try:
        return jcs(one) == jcs(other)
    except (ValueError, RecursionError):
        return False
