"""`study.toml` and the file of items that it names, read into one design."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from beacon_gate.agents.access import Access
from beacon_gate.errors import BeaconGateError, listed
from beacon_gate.files import read_text
from beacon_gate.protocol.fields import Model
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.readers.experiment import factors_in, respell_comparison
from beacon_gate.readers.faults import RowFault, named_once, sentence
from beacon_gate.readers.item_file import FILE_BYTES
from beacon_gate.readers.item_values import as_text, keyword
from beacon_gate.readers.items import Items, Layout, Setting, inline_items, items_in_file
from beacon_gate.readers.toml_text import parse_toml
from beacon_gate.readers.tool_tasks import TaskColumns, has_tools, inline_tasks, respell_task, tasks_in_file
from beacon_gate.study.design import AgentPlan, Cohort, Design, Task
from beacon_gate.study.design_rules import examine, explain, no_such_key
from beacon_gate.study.faults import Fault, Place

STUDY_FILE = "study.toml"

_KEYWORDS = frozenset(
    {"analysed_run", "answer_is", "draw", "kind", "method", "outcome", "policies", "provider", "type"}
)
_NUMBERS = frozenset(
    {
        "block_size",
        "max_calls",
        "max_tokens",
        "participants",
        "per_run",
        "retention_days",
        "runs_per_participant",
        "time_limit_seconds",
        "timeout_seconds",
    }
)
_DEEPEST = 5
_INTEGER = re.compile(r"[+-]?[0-9]{1,16}")
_FIRST_TASK_KEYS = {"kind", "items", "per_run", "instructions"}
_FIRST_COHORT_KEYS = {"name", "product", "model", "version"}
_THE_COHORTS = "It is a key of the cohort itself. Move it out of agent, beside the cohort's name"
_UNREAD = Items([None], [0], "item", [], [], [])
"""Stands for items that a fault in `[task]` has kept from being read."""


class StudyFile(NamedTuple):
    """`accesses` is by cohort. `notes` say how the items were read, and are for the file's owner to see."""

    design: Design
    ignored_columns: list[str]
    accesses: dict[str, Access]
    folder: Path
    notes: Sequence[str] = ()


def read_study(path: Path) -> StudyFile:
    path = path / STUDY_FILE if path.is_dir() else path
    given = _read_toml(path)
    cohorts = _cohort_names(given)
    given = _as_meant(given, cohorts)
    faults: list[Fault] = []
    source, items = _take_items(given, path.parent, cohorts, faults)
    accesses = _take_accesses(given, faults)
    outcome = examine(given)
    if isinstance(outcome, Design) and not faults:
        by_name = {outcome.cohorts[at].name: access for at, access in accesses.items()}
        return StudyFile(outcome, items.ignored_columns, by_name, path.parent.absolute(), items.notes)
    faults += [] if isinstance(outcome, Design) else outcome
    raise BeaconGateError(listed(f"{path} is not a study yet.", list(_describe(faults, source, items))))


def _read_toml(path: Path) -> JsonObject:
    try:
        return parse_toml(read_text(path, FILE_BYTES), Decimal)
    except ValueError as error:
        raise BeaconGateError(
            f'{path} is not TOML: {error}. Write each key once, as key = "text", in straight quotes.'
        ) from None


def _tables(given: JsonObject, key: str) -> dict[int, JsonObject]:
    listing = given[key] if isinstance(given.get(key), list) else []
    return {at: each for at, each in enumerate(listing) if isinstance(each, dict)}


def _cohort_names(given: JsonObject) -> dict[str, str]:
    names = (each.get("name") for each in _tables(given, "cohorts").values())
    return {name.strip().casefold(): name for name in names if isinstance(name, str)}


def _as_meant(value: Any, cohorts: dict[str, str], key: str = "", depth: int = 0) -> Any:
    """Mend what can mean only one thing: the case of a keyword or a cohort, and a number in quotes."""
    match value:
        case _ if key in ("columns", "items", "request"):
            return value
        case dict() if depth < _DEEPEST:
            return {name: _as_meant(each, cohorts, name, depth + 1) for name, each in value.items()}
        case list() if depth < _DEEPEST:
            return [_as_meant(each, cohorts, key, depth + 1) for each in value]
        case str() if key in _KEYWORDS:
            return keyword(value)
        case str() if key == "cohorts":
            return cohorts.get(value.strip().casefold(), value)
        case str() if key in _NUMBERS and _INTEGER.fullmatch(value):
            return int(value)
        case Decimal() | int() if key == "levels":
            return as_text(value)
        case Decimal() if key == "temperature":
            return as_text(value)
    return value


def _take(
    table: JsonObject, place: Place, taken: type[Model], left: type[Task | AgentPlan], faults: list[Fault]
) -> Model | None:
    """Take the reader's own keys out of a table of the design's, and with them those that neither knows."""
    known = [*left.model_fields, *taken.model_fields]
    own = {name: table.pop(name) for name in list(table) if name not in left.model_fields}
    if unknown := [name for name in own if name not in known]:
        for name in unknown:
            is_cohorts = left is AgentPlan and name in Cohort.model_fields
            message = _THE_COHORTS if is_cohorts else no_such_key(name, known, is_nested=True)
            faults.append(Fault((*place, name), message))
        return None
    try:
        return taken.model_validate(own)
    except ValidationError as error:
        faults += [each._replace(place=(*place, *each.place)) for each in explain(taken, error)]
        return None


def _take_accesses(given: JsonObject, faults: list[Fault]) -> dict[int, Access]:
    """A request's body shapes the answers, and so stays in the plan. Its headers do not."""
    for cohort in _tables(given, "cohorts").values():
        match cohort:
            case {"agent": {"request": {"body": _} as request} as agent}:
                agent["request_body"] = request.pop("body")
    return {
        at: access
        for at, cohort in _tables(given, "cohorts").items()
        if isinstance(agent := cohort.get("agent"), dict)
        and (access := _take(agent, ("cohorts", at, "agent"), Access, AgentPlan, faults))
    }


def _take_items(
    given: JsonObject, folder: Path, cohorts: dict[str, str], faults: list[Fault]
) -> tuple[str, Items]:
    """Put the items into `given` as the design has them. Return where they came from, too."""
    source, items = "task.items", Items([], [], "item", [], [], [])
    if not isinstance(task := given.get("task"), dict):
        return source, items
    if has_tools(task):
        return _take_tasks(task, folder, cohorts, faults)
    factors = factors_in(list(_tables(given, "factors").values()))
    comparisons = _tables(given, "comparisons").values()
    is_experiment = bool(factors) or "return_url_failed_attention" in given
    is_experiment |= any("question" in each for each in comparisons)
    setting = Setting(cohorts, factors, is_experiment, _is_first_format(given))
    match _take(task, ("task",), Layout, Task, faults), task.get("items"):
        case None, _:
            items = _UNREAD
        case Layout() as layout, str(name):
            source = Path(name).name
            items = items_in_file(folder / name, layout, setting)
        case Layout() as layout, [_, *_]:
            items = inline_items(task["items"], layout, setting)
        case Layout() as layout, _ if layout.model_fields_set:
            task["kind"] = "items"  # So the design's rules ask for them.
    if items.items:
        given["task"] = {"kind": "items", **task, "items": items.items}
    for comparison in comparisons:
        respell_comparison(comparison, factors, list(filter(None, items.items)))
    return source, items


def _take_tasks(
    task: JsonObject, folder: Path, cohorts: dict[str, str], faults: list[Fault]
) -> tuple[str, Items]:
    source, items = "task.items", Items([], [], "item", [], [], [])
    respell_task(task)
    match _take(task, ("task",), TaskColumns, Task, faults), task.get("items"):
        case None, _:
            items = _UNREAD
        case TaskColumns() as layout, str(name):
            source, items = Path(name).name, tasks_in_file(folder / name, layout, cohorts)
        case TaskColumns() as layout, [_, *_]:
            items = inline_tasks(task["items"], layout, cohorts)
        case TaskColumns() as layout, _ if layout.columns:
            faults.append(Fault(("task", "items"), "It is missing. Name the file that has these columns"))
    if items.items:
        task["items"] = items.items
    return source, items


def _is_first_format(given: JsonObject) -> bool:
    return (
        given["task"].keys() <= _FIRST_TASK_KEYS
        and all(each.keys() <= _FIRST_COHORT_KEYS for each in _tables(given, "cohorts").values())
        and all(each.get("outcome") != "item_accuracy" for each in _tables(given, "comparisons").values())
    )


def _describe(faults: list[Fault], source: str, items: Items) -> Iterator[str]:
    in_rows, seen = list(items.faults), set()
    for fault in faults:
        match fault.place:
            case ("task", "items", int(at), *within):
                if items.items[at] is not None:
                    column = ", ".join(part for part in within if isinstance(part, str))
                    in_rows.append(RowFault(items.rows[at], fault.message, column, fault.cause))
            case _ if (cause := (fault.place, fault.cause or fault.message)) not in seen:
                seen.add(cause)
                yield f"{fault.key}: {sentence(fault.message)}"
    yield from (f"{source}, {line}" for line in named_once(in_rows, items.unit))
