"""JSON that may have fractions, held to what hashes the same in Python and in JavaScript."""

import math
from typing import Any

from beacon_gate.protocol.strict_json import SAFE_INTEGER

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
