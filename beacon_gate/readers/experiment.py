"""An experiment's factors, levels and comparisons as they were typed, spelled as its design must have them.

A name that matches nothing is left as it is, for the design's rules to refuse.
"""

import re
from contextlib import suppress
from typing import Any

from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.readers import item_values as values
from beacon_gate.readers.choice_keys import place_among
from beacon_gate.readers.toml_text import parse_toml

Factors = dict[str, list[str]]
"""The levels of each."""

_BEFORE_A_FACTOR = re.compile(r"[,;](?=[^,;=]*=)")


def factors_in(tables: list[JsonObject]) -> Factors:
    return {each["name"]: _texts(each.get("levels")) for each in tables if isinstance(each.get("name"), str)}


def when_of(given: Any, cells: JsonObject, factors: Factors) -> JsonObject:
    """Of an item's own `when` and its `cells` in the factors' columns. Raise ValueError, with the cure."""
    pairs = [(_spelled(name, list(factors)), levels) for name, levels in _pairs(given)]
    when = {}
    for name, levels in (*pairs, *cells.items()):
        if values.is_empty(levels) or levels == []:
            continue
        if name in when:
            raise ValueError(f"It gives the levels of {name} twice. Give them once, in when or under {name}")
        when[name] = _levels(levels, factors.get(name, []))
    return when


def respell_comparison(comparison: JsonObject, factors: Factors, items: list[JsonObject]) -> None:
    def respell(key: str, known: list[str]) -> None:
        if isinstance(typed := comparison.get(key), list):
            comparison[key] = [_spelled(each, known) for each in typed]
        elif key in comparison:
            comparison[key] = _spelled(typed, known)

    respell("factor", list(factors))
    respell("by", list(factors))
    respell("levels", factors.get(str(comparison.get("factor")), []))
    if "question" in comparison:
        respell("question", list(dict.fromkeys(_texts([item["id"] for item in items]))))
        variants = (item for item in items if item["id"] == comparison["question"])
        respell("value", list(dict.fromkeys(each for item in variants for each in item["options"])))


def _pairs(given: Any) -> list[tuple[str, Any]]:
    if values.is_empty(given):
        return []
    if isinstance(given, str):
        given = _in_cell(given.strip())
    if isinstance(given, dict):
        return list(given.items())
    # The second is how Parquet gives a map.
    if isinstance(given, list) and all(type(each) is tuple and type(each[0]) is str for each in given):
        return given
    raise ValueError('Name a factor and its level, as in { frame = "gain" }')


def _in_cell(cell: str) -> Any:
    """JSON, TOML, or bare words such as `frame = gain, order = first`."""
    if (found := values.json_in(cell)) is not None:
        return found
    inner = cell.removeprefix("{").removesuffix("}")
    with suppress(ValueError):
        return parse_toml(f"when = {{{inner}}}", str)["when"]
    pairs = [part.partition("=") for part in _BEFORE_A_FACTOR.split(inner)]
    if all(levels.strip() for _, _, levels in pairs):
        return [(name.strip(), levels.strip()) for name, _, levels in pairs]
    return None


def _levels(given: Any, known: list[str]) -> list[Any]:
    if isinstance(given, str) and place_among(known, given) is None:
        given = values.list_in(given)
    return [_spelled(each, known) for each in (given if isinstance(given, list) else [given])]


def _spelled(typed: Any, known: list[str]) -> Any:
    if not isinstance(text := values.as_text(typed), str):
        return typed
    return text if (at := place_among(known, text)) is None else known[at]


def _texts(given: Any) -> list[str]:
    return [each for each in given if isinstance(each, str)] if isinstance(given, list) else []
