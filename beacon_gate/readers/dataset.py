"""A dataset's items, from JSON, JSON Lines, YAML, CSV or xlsx, in our own format or another tool's."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, get_args

from beacon_gate.errors import BeaconGateError, listed
from beacon_gate.files import read_text
from beacon_gate.harness.documents import faults_of
from beacon_gate.harness.regression.evaluators import WITHOUT_VALUE
from beacon_gate.harness.regression.items import MOST_CASES, Item, distinct
from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.fleet_api import EvaluatorType
from beacon_gate.protocol.limits import RESEARCH_BODY_BYTES
from beacon_gate.protocol.strict_json import JsonObject, as_javascript, parse_saved
from beacon_gate.readers import promptfoo
from beacon_gate.readers.eval_samples import Comparison, answer_key, comparison_of, sample_item, unread_keys
from beacon_gate.readers.json_lines import JSON_SUFFIXES, numbered_lines, require_lines
from beacon_gate.readers.table import NoHeader, find_table, plain, read_table, too_long
from beacon_gate.readers.yaml_file import YAML_SUFFIXES, read_yaml

_TABLES = (".csv", ".tsv", ".xlsx")
_TYPE_COLUMNS, _VALUE_COLUMNS = (
    ("type", "evaluator", "evaluator_type"),
    ("value", "expected", "evaluator_value"),
)
_COLUMNS = ("id", *_TYPE_COLUMNS, *_VALUE_COLUMNS, "negate", "ignoreCase", "repeats", "minPasses")
# Of a name without its case, punctuation and digits. `question_type` only describes a case.
_ASSERTION = re.compile(
    r"assert|expect|evaluator|contain(?!er)|regex|rubric|criteri|forbid|^(must|should)"
    r"|^(not|second|third|other|extra|also|and)?(type|value|negate|ignorecase|check|checktype|checkvalue"
    r"|match|matche|pattern|include|exclude|target|ideal|then"
    rf"|{'|'.join(map(plain, get_args(EvaluatorType)))})"
    r"(s|[a-d]|two|three)?$"
)

T = TypeVar("T")
Entry = tuple[str, Callable[[], object]]
"""Where an item is, and how to parse it. That raises ValueError."""


class DatasetFile(NamedTuple):
    """Only a JSON object, as the API takes it, has a `name` and a `version`."""

    items: tuple[Item, ...]
    name: str | None = None
    version: str | None = None
    ignored_columns: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def read_dataset(path: Path, comparison: Comparison | None = None) -> DatasetFile:
    """`comparison` is for samples that only give the right answer."""
    suffix = path.suffix.lower()
    if suffix in YAML_SUFFIXES:
        return _from_document(path, read_yaml(path), comparison)
    text = "" if suffix in _TABLES else read_text(path, RESEARCH_BODY_BYTES)
    if not text.lstrip().startswith(("[", "{")) and suffix not in JSON_SUFFIXES:
        _refuse_comparison(path, comparison)
        return _from_table(path)
    try:
        document = parse_saved(text.encode())
    except ValueError as error:
        require_lines(path, text, error)
        lines = islice(numbered_lines(text), MOST_CASES + 1)
        entries = [(f"line {at}", partial(_parsed, line, "It")) for at, line in lines]
        return _from_records(path, list(entries), comparison)
    return _from_document(path, document, comparison)


def _from_table(path: Path) -> DatasetFile:
    try:
        grid = find_table(path, ["input"], *promptfoo.EXPECTED_HEADERS)
    except NoHeader as missing:
        raise NoHeader(f"{missing} promptfoo's tests need a column __expected, or their config.") from None
    # A header is found whatever its punctuation, so `expected` alone is not yet promptfoo's.
    if promptfoo.has_expected(grid):
        return _from_promptfoo(path, {}, list(promptfoo.table_tests(path, grid)))
    table = read_table(path, ["input"], _COLUMNS, most_rows=MOST_CASES)
    if unread := _assertions_among(table.ignored_columns):
        raise BeaconGateError(
            f"{path}: {unread} would not be checked. Give a case's evaluators as one JSON list in the column "
            "type. If a column is only a remark, remove it or call it notes."
        )
    entries = [(f"row {row}", partial(_from_cells, cells)) for row, cells in table.records]
    return DatasetFile(_items(path, list(entries)), ignored_columns=tuple(table.ignored_columns))


def _assertions_among(names: Iterable[str]) -> str:
    return ", ".join(each for each in names if _ASSERTION.search(re.sub(r"\d", "", plain(each))))


def _from_document(path: Path, document: Any, comparison: Comparison | None) -> DatasetFile:
    if promptfoo.is_config(document) and not promptfoo.is_test(document):
        _refuse_comparison(path, comparison)
        return _from_promptfoo(path, document)
    heading = document if isinstance(document, dict) and "items" in document else {}
    if unread := _assertions_among(heading) or ", ".join(heading.keys() & {"tests", "defaultTest"}):
        raise BeaconGateError(
            f"{path}: {unread} would not be checked. Give each of its items its evaluators."
        )
    listing = heading.get("items", document if isinstance(document, list) else [document])
    if not isinstance(listing, list):
        raise BeaconGateError(f"{path}: items must be a list, in [ ].")
    if len(listing) > MOST_CASES:
        raise too_long(path, MOST_CASES, "item")
    entries = [(f"item {at}", partial(_portable, each)) for at, each in enumerate(listing, 1)]
    read = _from_records(path, list(entries), comparison)
    return read._replace(name=_label(path, heading, "name"), version=_label(path, heading, "version"))


def _from_records(path: Path, entries: list[Entry], comparison: Comparison | None) -> DatasetFile:
    """The first says whose format they all have."""
    first = None
    with suppress(ValueError, IndexError):
        first = entries[0][1]()
    if isinstance(first, dict) and (key := answer_key(first)):
        samples = [(place, partial(_from_sample, parse, comparison)) for place, parse in entries]
        note = f"Each {key} is checked by {comparison_of(first, comparison)}. --compare chooses another way."
        notes = () if comparison or first.get("choices") else (note,)
        items = _items(path, list(samples), merges_twins=True)
        return DatasetFile(items, ignored_columns=tuple(unread_keys(first)), notes=notes)
    _refuse_comparison(path, comparison)
    if promptfoo.is_test(first):
        return _from_promptfoo(path, {}, _each(path, entries, lambda place, test: (place, test)))
    return DatasetFile(_items(path, entries))


def _from_sample(parse: Callable[[], object], comparison: Comparison | None) -> JsonObject:
    if not isinstance(sample := parse(), dict) or not answer_key(sample):
        raise ValueError("It has no target or ideal, as the first sample has")
    return sample_item(sample, comparison)


def _from_promptfoo(path: Path, config: JsonObject, tests: list[promptfoo.Test] | None = None) -> DatasetFile:
    reader = promptfoo.Config(path, config)
    items = _items(path, reader.entries(tests), merges_twins=True)
    return DatasetFile(items, notes=tuple(reader.notes.values()))


def _refuse_comparison(path: Path, comparison: Comparison | None) -> None:
    if comparison:
        raise BeaconGateError(f"--compare is for samples with a target or an ideal, and {path} has none.")


def _label(path: Path, heading: JsonObject, name: str) -> str | None:
    if not isinstance(label := heading.get(name), str | None):
        raise BeaconGateError(f"{path}: {name} must be text, in quotes.")
    return label


def _items(path: Path, entries: list[Entry], *, merges_twins: bool = False) -> tuple[Item, ...]:
    """Other tools allow the same test twice."""
    if not entries:
        raise BeaconGateError(f"{path} has 0 items. A dataset has 1 to {MOST_CASES:,}.")
    items = _each(path, entries, lambda _, given: Item.model_validate(given))
    if merges_twins:
        items = list({jcs(each.canonical): each for each in items}.values())
    try:
        return distinct(tuple(items))
    except ValueError as error:
        raise BeaconGateError(listed(f"{path} was not read.", [f"{error}."])) from None


def _each(path: Path, entries: list[Entry], make: Callable[[str, object], T]) -> list[T]:
    if len(entries) > MOST_CASES:
        raise too_long(path, MOST_CASES, "item")
    made = []
    places: dict[str, dict[str, None]] = {}
    for place, parse in entries:
        try:
            made.append(make(place, parse()))
        except ValueError as error:
            for fault in faults_of(Item, error):
                places.setdefault(fault, {})[place] = None
    faults = [
        f"{first}: {fault}" + (f" This holds for {len(others):,} more, from {others[0]}." if others else "")
        for fault, (first, *others) in places.items()
    ]
    if faults:
        raise BeaconGateError(listed(f"{path} was not read.", faults))
    return made


def _from_cells(typed: dict[str, str]) -> JsonObject:
    cells = {name: text.replace("\r\n", "\n") for name, text in typed.items()}
    kind, value = _one_of(cells, _TYPE_COLUMNS), _one_of(cells, _VALUE_COLUMNS)
    if kind is None:
        raise ValueError("It has no type. Give contains, regex, exact_json or judge, and a value")
    flags: JsonObject = {name: cells[name] for name in ("negate", "ignoreCase") if name in cells}
    item: JsonObject = {name: cells.get(name) for name in ("id", "repeats", "minPasses")}
    item["input"] = _input(cells.get("input", ""))
    if kind.startswith(("{", "[")):
        if value is not None or flags:
            raise ValueError("Its evaluator is whole JSON, so leave its value and negate empty")
        item["evaluator" if kind[0] == "{" else "evaluators"] = _parsed(kind, "The evaluator")
        return item
    kind = re.sub(r"[\s-]+", "_", kind.lower())
    if value is None and kind not in WITHOUT_VALUE:
        raise ValueError("It has no value")
    is_json = kind in ("exact_json", "tool_order", "latency") or (kind == "tool_called" and "{" in str(value))
    expected = _parsed(str(value), "The value") if is_json else value
    item["evaluator"] = {"type": kind, "value": expected, **flags}
    return item


def _one_of(cells: dict[str, str], names: tuple[str, ...]) -> str | None:
    filled = [name for name in names if name in cells]
    if filled[1:]:
        raise ValueError(f"It has both {' and '.join(filled)}, which mean the same. Keep one")
    return cells[filled[0]] if filled else None


def _input(cell: str) -> object:
    """An object or a list is read as that. A broken object is refused, and is not sent as text."""
    if cell.startswith("{") and cell[1:].lstrip().startswith(('"', "'", "\u201c", "}")):
        return _parsed(cell, "The input")
    with suppress(ValueError):
        return _parsed(cell, "The input") if cell.startswith("[") else cell
    return cell


def _parsed(text: str, what: str) -> object:
    try:
        return _portable(parse_saved(text.encode()))
    except ValueError as error:
        raise ValueError(f"{what} is not readable JSON: {error}") from None


def _portable(value: object) -> object:
    as_javascript(value)
    return value
