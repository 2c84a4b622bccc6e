"""Scoring a researcher's own items against their answer key, and committing to the result."""

from collections.abc import Mapping, Sequence
from typing import Any

from typing_extensions import TypedDict

from beacon_gate.protocol.canonical import jcs_digest
from beacon_gate.protocol.strict_json import JsonObject

SCORER = "items/1"


class Opening(TypedDict):
    """What a seal's commitment hides until the study closes. `key` has this run's questions only."""

    salt: str
    key: dict[str, Any]
    checks: dict[str, bool]


def score(
    questions: Sequence[Mapping[str, Any]], key: Mapping[str, Any], submission: JsonObject
) -> dict[str, bool]:
    """Whether each answer is right."""

    def is_right(question: Mapping[str, Any]) -> bool:
        given, right = submission["answers"][question["id"]], key[question["id"]]
        return bool(sorted(given) == sorted(right) if question["type"] == "id_set" else given == right)

    return {question["id"]: is_right(question) for question in questions}


def commitment(opening: Opening) -> str:
    return jcs_digest(opening)
