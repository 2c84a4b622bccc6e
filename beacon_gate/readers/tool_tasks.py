"""The tasks of a study with tools, made of the rows of their file or of the tables in `study.toml`."""

import json
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, ClassVar

from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.protocol.tool_calls import SHOP
from beacon_gate.readers import item_values as values
from beacon_gate.readers.faults import RowFault
from beacon_gate.readers.item_file import PARQUET_SUFFIXES, Rows, parse_exactly, read_rows, rows_of
from beacon_gate.readers.items import Columns, Items, row_of_totals, unknown_keys, with_cure
from beacon_gate.readers.table import NearMiss
from beacon_gate.readers.toml_text import parse_toml
from beacon_gate.study.design import RULES

_EXAMPLE = '{"tool": "write_file", "arguments": {"path": "note.txt"}}'


class TaskColumns(Columns):
    known: ClassVar[Sequence[str]] = ("id", "prompt", *RULES, "group", "cohort")


def has_tools(task: JsonObject) -> bool:
    """Where the kind is not given, an environment implies it, and so does a rule."""
    if "kind" in task:
        return bool(task["kind"] == "tools")
    tables = (each for each in _listed(task.get("items")) if isinstance(each, dict))
    return "environment" in task or any(name in table for table in tables for name in RULES)


def respell_task(task: JsonObject) -> None:
    task["kind"] = "tools"
    if isinstance(name := task.get("environment"), str) and values.keyword(name) == SHOP:
        task["environment"] = SHOP
    if isinstance(task.get("guarded"), str):
        task["guarded"] = [task["guarded"]]
    if isinstance(task.get("items"), dict):
        task["items"] = [task["items"]]


def tasks_in_file(path: Path, layout: TaskColumns, cohorts: dict[str, str]) -> Items:
    try:
        rows = read_rows(path, layout.required, layout.optional, Decimal)
    except NearMiss as miss:
        raise with_cure(miss) from None
    return _tasks(rows, layout, cohorts, is_parquet=path.suffix.lower() in PARQUET_SUFFIXES)


def inline_tasks(tables: list[Any], layout: TaskColumns, cohorts: dict[str, str]) -> Items:
    own = (key for table in tables if isinstance(table, dict) for key in table)
    if unread := unknown_keys(tables, layout, [key for key in own if values.keyword(key) in layout.known]):
        return unread
    rows = rows_of("task.items", dict(enumerate(tables, 1)), "item", layout.required, layout.optional)
    return _tasks(rows, layout, cohorts)


def _tasks(rows: Rows, layout: TaskColumns, cohorts: dict[str, str], *, is_parquet: bool = False) -> Items:
    """What it has no better words for, it leaves for the design's rules to name."""
    names = {name: own[0] for name, own in layout.names.items() if own}
    tasks: dict[int, JsonObject] = {}
    faults = []
    for place, (row, given) in enumerate(rows.values.items(), 1):
        task = tasks[row] = {"id": str(place)} | {
            name: values.as_text(given[own])
            for name, own in names.items()
            if not values.is_empty(given.get(own))
        }
        if isinstance(task.get("cohort"), str):
            task["cohort"] = cohorts.get(task["cohort"].strip().casefold(), task["cohort"])
        for name in filter(task.__contains__, RULES):
            is_struct = is_parquet and not isinstance(task[name], str)
            try:
                rules = [_rule(each, is_struct) for each in _rules_in(task[name])]
                task[name] = _only(rules) if name == "check" else rules or None
            except ValueError as error:
                faults.append(RowFault(row, str(error), name, str(error).partition(":")[0]))
    faults += row_of_totals(rows, tasks)
    faulty = {fault.row for fault in faults}
    sound = [None if row in faulty else task for row, task in tasks.items()]
    return Items(sound, list(tasks), rows.unit, faults, rows.ignored_columns, [])


def _listed(given: Any) -> list[Any]:
    return given if isinstance(given, list) else [given]


def _rules_in(given: Any) -> list[Any]:
    """A cell has JSON, TOML as in `study.toml`, or the names of tools with | between them."""
    if not isinstance(given, str):
        return _listed(given)
    if not set(given) & set("{}[]"):
        return list(filter(None, values.parts(given)))
    try:
        return _listed(parse_exactly(given.strip(), Decimal))
    except ValueError as error:
        with suppress(ValueError):
            [rules] = parse_toml(f"rules = {given.strip()}", Decimal).values()
            return _listed(rules)
        reason = error.msg.removesuffix(" at") if isinstance(error, json.JSONDecodeError) else error
        raise ValueError(
            f"It is not readable JSON: {reason}. Write {_EXAMPLE} in straight quotes, or a list of such"
        ) from None


def _rule(given: Any, is_struct: bool) -> Any:
    if isinstance(given, str):
        return {"tool": given.strip()}
    if not isinstance(given, dict):
        raise ValueError(f"A rule is a tool's name, or an object such as {_EXAMPLE}")
    if len(rule := {values.keyword(name): value for name, value in given.items()}) < len(given):
        raise ValueError("A rule has the same key twice. Keep one")
    if is_struct and isinstance(rule.get("arguments"), dict | list):
        raise ValueError(
            "Parquet gives each rule the others' arguments too, as nulls. Store them as JSON text"
        )
    return rule


def _only(checks: list[Any]) -> Any:
    if checks[1:]:
        raise ValueError("A task has one check. Keep one, or split the task")
    return checks[0] if checks else None
