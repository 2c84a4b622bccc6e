"""The rows of a file of items, in any of its formats, with the values of the columns that are asked for."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from beacon_gate.errors import BeaconGateError, listed
from beacon_gate.files import read_bounded
from beacon_gate.protocol.strict_json import JsonObject, TooManyPartsError, as_utf8, limit_parts
from beacon_gate.readers.faults import RowFault, named_once
from beacon_gate.readers.json_lines import JSON_SUFFIXES, numbered_lines, require_lines
from beacon_gate.readers.parquet import parquet_columns, parquet_rows
from beacon_gate.readers.table import find_table, known_columns, plain, read_records, too_long
from beacon_gate.study.design import MOST_ITEMS
from beacon_gate.study.item_rules import ITEMS_BYTES

FILE_BYTES = 2 * ITEMS_BYTES
"""With room for escapes, and for columns that are not read."""
FULL_HEADER = ("id", "type", "prompt", "answer")

PARQUET_SUFFIXES = (".parquet", ".pq")
_COLUMNS_LISTED = 40

Decimals = Callable[[str], Any]
"""What a decimal in JSON is made into."""


class Rows(NamedTuple):
    """`values` has each row by its number, which counts in `unit`s. `columns` are the known ones it has."""

    values: dict[int, JsonObject]
    unit: str
    columns: set[str]
    ignored_columns: list[str]
    separator: str | None = None
    """That of a table, which is empty for xlsx. Other formats have lists and numbers of their own."""


def read_rows(path: Path, required: Sequence[str], optional: Sequence[str], decimals: Decimals = str) -> Rows:
    """The first of `required` is the column of prompts."""
    if "\x00" in str(path) or not path.is_file():
        raise BeaconGateError(f"task.items: There is no file {path}. Name it as seen from the study's file.")
    if path.suffix.lower() in JSON_SUFFIXES:
        return rows_of(str(path), *_json_objects(path, decimals), required, optional)
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return _parquet(path, required, optional)
    # A note above the header, or another sheet, may well have the word "prompt" too.
    fullest = [*required, *(name for name in FULL_HEADER if name in optional)]
    grid = find_table(path, fullest, required, required[:1], [], most_bytes=FILE_BYTES)
    header = [cell.strip() for cell in grid.header if cell.strip()]
    _require(str(path), [name for name in required if plain(name) not in map(plain, header)], header)
    table = read_records(path, grid, [*required, *optional], most_rows=MOST_ITEMS)
    columns = {name for name in (*required, *optional) if plain(name) in map(plain, header)}
    return Rows(dict(table.records), "row", columns, table.ignored_columns, grid.separator)


def rows_of(
    source: str, objects: dict[int, Any], unit: str, required: Sequence[str], optional: Sequence[str]
) -> Rows:
    """A name with dots in it reaches inside a member."""
    if not objects:
        raise BeaconGateError(f"{source} has no items.")
    if others := [at for at, each in objects.items() if not isinstance(each, dict)]:
        faults = (RowFault(at, 'It must be an object, such as {"prompt": "..."}') for at in others)
        raise BeaconGateError(listed(f"{source} was not read.", named_once(faults, unit)))
    shapes: dict[tuple[str, ...], dict[str, list[str]]] = {}
    values: dict[int, JsonObject] = {}
    for at, each in objects.items():
        if (shape := tuple(each)) not in shapes:
            shapes[shape] = _paths(f"{source}, {unit} {at}", shape, required, optional)
        values[at] = {name: _reach(each, steps) for name, steps in shapes[shape].items()}
    columns = {
        name
        for paths in shapes.values()
        for name, steps in paths.items()
        if len(steps) == 1 or any(row.get(name) is not None for row in values.values())
    }
    if lacking := [name for name in required if name not in columns]:
        _require(source, lacking, (name for each in objects.values() for name in _dotted_names(each)))
    ignored = (
        name
        for shape, paths in shapes.items()
        for name in shape
        if all(name != steps[0] for steps in paths.values())
    )
    return Rows(values, unit, columns, list(dict.fromkeys(ignored)))


def parse_exactly(text: str, decimals: Decimals = str) -> Any:
    """JSON whose decimals keep all their digits. Raise ValueError, saying what is wrong."""
    try:
        return _decoder(decimals).decode(text)
    except ArithmeticError:
        raise ValueError("a number is too large") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _members(pairs: list[tuple[str, Any]]) -> JsonObject:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError("an object has the same name twice")
    return members


@cache
def _decoder(decimals: Decimals) -> json.JSONDecoder:
    return json.JSONDecoder(object_pairs_hook=_members, parse_float=decimals)


def _json_objects(path: Path, decimals: Decimals) -> tuple[dict[int, Any], str]:
    content = read_bounded(path, FILE_BYTES)
    try:
        limit_parts(as_utf8(content))
        text = content.decode(json.detect_encoding(content))
    except TooManyPartsError as error:
        raise BeaconGateError(f"{path} was not read: {error}. Drop the columns that are not used.") from None
    except UnicodeDecodeError:
        raise BeaconGateError(f"{path} is not UTF-8 text. Save it in that encoding.") from None
    del content
    try:
        document = parse_exactly(text, decimals) if text.strip() else []
    except ValueError as error:
        require_lines(path, text, error)
        return _lines(path, text, decimals), "line"
    if isinstance(document, dict):
        document = _list_in(path, document) if path.suffix.lower() == ".json" else [document]
    if not isinstance(document, list):
        raise BeaconGateError(f"{path} must be a list of items, in [ ].")
    if len(document) > MOST_ITEMS:
        raise too_long(path, MOST_ITEMS, "item")
    return dict(enumerate(document, 1)), "item"


def _list_in(path: Path, document: JsonObject) -> Any:
    if isinstance(document.get("items"), list):
        return document["items"]
    names = [
        name
        for name, value in document.items()
        if isinstance(value, list) and any(isinstance(each, dict) for each in value)
    ]
    if len(names) == 1:
        return document[names[0]]
    if names:
        raise BeaconGateError(f"{path} has several lists: {', '.join(names)}. Keep one, or name it items.")
    raise BeaconGateError(f"{path} must be a list of items, or an object with one list of objects in it.")


def _lines(path: Path, text: str, decimals: Decimals) -> dict[int, Any]:
    lines = dict(islice(numbered_lines(text), MOST_ITEMS + 1))
    if len(lines) > MOST_ITEMS:
        raise too_long(path, MOST_ITEMS, "line")
    objects, faults = {}, []
    for number, line in lines.items():
        try:
            objects[number] = parse_exactly(line, decimals)
        except ValueError as error:
            reason = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else error
            message = f"It is not readable JSON: {reason}. Have one whole object on each line, and no more"
            faults.append(RowFault(number, message, cause="JSON"))
    if faults:
        raise BeaconGateError(listed(f"{path} was not read.", named_once(faults, "line")))
    return objects


def _parquet(path: Path, required: Sequence[str], optional: Sequence[str]) -> Rows:
    header = parquet_columns(path)
    paths = _paths(str(path), header, required, optional)
    _require(str(path), [name for name in required if name not in paths], header)
    read = list(dict.fromkeys(steps[0] for steps in paths.values()))
    objects = parquet_rows(path, read, most_rows=MOST_ITEMS, most_bytes=FILE_BYTES)
    rows = rows_of(str(path), dict(enumerate(objects, 1)), "row", required, optional)
    return rows._replace(ignored_columns=[name for name in header if name not in read])


def _paths(
    where: str, members: Sequence[str], required: Sequence[str], optional: Sequence[str]
) -> dict[str, list[str]]:
    """The steps to each known name that an object with these members has."""
    there = set(map(plain, members))
    steps = {name: [name] if plain(name) in there else name.split(".") for name in (*required, *optional)}
    heads = [each[0] for name, each in steps.items() if name in optional or plain(each[0]) in there]
    exact = {plain(name) for name in heads if name in members}
    members = [name for name in members if name in heads or plain(name) not in exact]
    found = known_columns(where, members, heads)
    return {name: [members[found[head]], *rest] for name, (head, *rest) in steps.items() if head in found}


def _reach(value: Any, steps: Sequence[str]) -> Any:
    for step in steps:
        if isinstance(value, list):
            inner = [each.get(step) if isinstance(each, dict) else None for each in value]
            value = inner if any(each is not None for each in inner) else None
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


def _dotted_names(members: JsonObject) -> Iterator[str]:
    for name, value in members.items():
        yield name
        if isinstance(value, dict):
            yield from (f"{name}.{inner}" for inner in value)


def _require(source: str, lacking: Sequence[str], header: Iterable[str]) -> None:
    if lacking:
        names = list(dict.fromkeys(header))
        shown = ", ".join(name[:60] for name in names[:_COLUMNS_LISTED]) or "none"
        raise BeaconGateError(
            f"task.columns: {source} has no column {' or '.join(lacking)}. "
            f"Its columns are: {shown}{', ...' if names[_COLUMNS_LISTED:] else ''}. "
            'Give the file\'s own names in [task], as in columns = { prompt = "question" }.'
        )
