"""promptfoo's tests and configs as items. Its providers are not read: the agent takes their place."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from itertools import islice, product
from operator import getitem
from pathlib import Path
from typing import Any

from beacon_gate.errors import BeaconGateError
from beacon_gate.files import read_text
from beacon_gate.harness.regression.inputs import as_text, is_conversation
from beacon_gate.harness.regression.items import ITEM_BYTES, MOST_CASES
from beacon_gate.protocol.limits import RESEARCH_BODY_BYTES
from beacon_gate.protocol.strict_json import JsonObject, as_javascript, parse_saved
from beacon_gate.readers.json_lines import numbered_lines
from beacon_gate.readers.promptfoo_assertions import cell_assertion, evaluators_of, require_known
from beacon_gate.readers.table import Grid, find_table, read_records, too_long
from beacon_gate.readers.yaml_file import YAML_SUFFIXES, read_yaml

EXPECTED_HEADERS = (["__expected"], ["__expected1"])
MOST_FILES = 200

_FILE = "file://"
_TABLES = (".csv", ".tsv", ".xlsx")
_TEXTS = (".txt", ".md", ".j2")
_DATA = (*YAML_SUFFIXES, ".json", ".jsonl")
_NAME_LENGTH = 180
_PLACEHOLDER = re.compile(r"\{\{\s*+([\w-]++(?:\.[\w-]++)*+)\s*+(\|\s*+dump\s*+)?\}\}|\{[{%#]")
_PROMPT_BREAK = re.compile(r"^---[ \t]*$", re.MULTILINE)
_TEST_KEYS = ("description", "vars", "assert", "options", "metadata", "provider", "providers")
_OUR_KEYS = ("input", "evaluator", "evaluators", "then", "items")
_OPTIONS = ("prefix", "suffix", "repeat", "provider", "disableVarExpansion", "disableDefaultAsserts")

Test = tuple[str, Any]
"""Where it is, and what it holds."""


def is_test(record: object) -> bool:
    return _has_more_of(record, {"vars", "assert"})


def is_config(document: object) -> bool:
    return _has_more_of(document, {"tests", "prompts", "scenarios"})


def _has_more_of(record: object, keys: set[str]) -> bool:
    """Than of our own, so that one stray key is named as the fault, and not all the others."""
    return isinstance(record, dict) and len(record.keys() & keys) > len(record.keys() & _OUR_KEYS)


def has_expected(grid: Grid) -> bool:
    return any(name.strip().lower().startswith("__expected") for name in grid.header)


def table_tests(path: Path, grid: Grid) -> Iterator[Test]:
    header = [name.strip().lower() if name.strip().startswith("__") else name.strip() for name in grid.header]
    # A column is found whatever its punctuation, so `expected` would be taken for `__expected`.
    keys = {
        name: f"{name} (a variable)" if f"__{name.lower()}" in header else name for name in header if name
    }
    if any(name != key for name, key in keys.items()):
        grid = grid._replace(header=[keys.get(name, name) for name in header])
    for row, cells in read_records(path, grid, list(keys.values()), most_rows=MOST_CASES).records:
        test: JsonObject = {"vars": {}, "assert": [], "options": {}}
        for name, key in keys.items():
            cell = cells.get(key, "").replace("\r\n", "\n")
            if not name.startswith(("__", "_expected")):
                test["vars"][name] = cell
            elif not cell or name.startswith(("__metadata", "__metric")):
                continue
            elif name.startswith("__expected"):
                test["assert"].append(cell_assertion(cell))
            elif name in ("__prefix", "__suffix"):
                # A cell is read without the spaces around it.
                test["options"][name[2:]] = f"{cell} " if name == "__prefix" else f" {cell}"
            else:
                test["description" if name == "__description" else name] = cell
        yield f"row {row}", test


class Config:
    """`document` is that of the file at `path`. A file of tests alone has an empty one."""

    def __init__(self, path: Path, document: JsonObject) -> None:
        self._path, self._document = path, document
        self._files: dict[Path, Any] = {}
        self.notes: dict[str, str] = {}
        if document.keys() & {"providers", "targets"}:
            self.notes["providers"] = "Its providers are not read: the cases go to your agent."
        for name in ("scenarios", "extensions", "redteam"):
            if document.get(name):
                raise BeaconGateError(f"{path} has {name}, which Beacon Gate does not run. Take it out.")

    def entries(self, tests: list[Test] | None = None) -> list[tuple[str, Callable[[], object]]]:
        """A case for each test, each prompt, and each value of a variable that lists several."""
        try:
            prompts = list(self._prompts()) or [None]
            default = self._test(self._document.get("defaultTest") or {})
            if tests is None:
                listed = self._document.get("tests") or [{}]
                tests = [(f"test {at}", each) for at, each in enumerate(_listed(listed), 1)]
            loaded = list(islice(self._loaded(tests), MOST_CASES + 1))
        except ValueError as error:
            raise BeaconGateError(f"{self._path}: {error}.") from None
        entries: list[tuple[str, Callable[[], object]]] = []
        names: dict[str, int] = {}
        for place, given in loaded:
            try:
                test = _merged(default, self._test(given))
            except ValueError as error:
                entries.append((place, partial(_raise, error)))
                continue
            for variables in _combinations(test):
                for prompt in prompts:
                    if len(entries) >= MOST_CASES:
                        raise too_long(self._path, MOST_CASES, "case")
                    name = _numbered(test.get("description"), names)
                    entries.append((place, partial(self._item, name, test, variables, prompt)))
        return entries

    def _loaded(self, tests: list[Test]) -> Iterator[Test]:
        for place, test in tests:
            if not isinstance(test, str):
                yield place, test
                continue
            for path in self._paths(test, (*_TABLES, *_DATA)):
                yield from ((f"{path.name}, {at}", each) for at, each in self._tests_in(path))

    def _tests_in(self, path: Path) -> Iterator[Test]:
        if path.suffix.lower() in _TABLES:
            return table_tests(path, find_table(path, *EXPECTED_HEADERS, ()))
        return ((f"test {at}", each) for at, each in enumerate(_listed(self._content(path)), 1))

    def _test(self, given: Any) -> JsonObject:
        test = self._resolved(given)
        if not isinstance(test, dict):
            raise ValueError("A test must have keys, such as vars and assert")
        variables, options = test.get("vars") or {}, test.get("options") or {}
        if isinstance(variables, str):
            variables = self._resolved(_FILE + variables.removeprefix(_FILE))
        if not (isinstance(variables, dict) and isinstance(options, dict)):
            raise ValueError("Its vars and its options must be names with their values")
        unread = [key for key in test if key not in _TEST_KEYS]
        unread += [f"options.{key}" for key in options if key not in (*_OPTIONS, "runSerially")]
        if unread:
            raise ValueError(f"Its {' and '.join(unread)} can't be applied here. Take it out")
        listed = _listed(self._resolved(test.get("assert") or []))
        assertions = [each for given in listed for each in self._assertions(given)]
        require_known(assertions)
        return test | {"vars": variables, "options": options, "assert": assertions}

    def _assertions(self, given: Any) -> list[Any]:
        """A set with no threshold asks for all its members."""
        match self._resolved(given):
            case {"type": "assert-set", "assert": list(members), **others} if others.keys() <= {"metric"}:
                return list(map(self._resolved, members))
            case {"type": "assert-set"}:
                raise ValueError("Beacon Gate has no assert-set with a threshold or a weight")
            case assertion:
                return _listed(assertion)

    def _item(self, name: str | None, test: JsonObject, given: JsonObject, prompt: Any) -> JsonObject:
        if not test["assert"]:
            raise ValueError("It has no assertion, so it could not fail")
        loaded = {key: self._resolved(value) for key, value in given.items()}
        variables = {key: _filled(value, loaded, is_strict=False) for key, value in loaded.items()}
        said = self._unprompted(variables, test["assert"]) if prompt is None else _filled(prompt, variables)
        said = _chat_or_text(said) if isinstance(said, str) else said
        options = test["options"]
        if options.get("prefix") or options.get("suffix"):
            if not isinstance(said, str):
                raise ValueError("A prefix or a suffix goes only with a prompt that is text")
            said = f"{options.get('prefix') or ''}{said}{options.get('suffix') or ''}"
        evaluators = [
            each
            for assertion in test["assert"]
            for each in evaluators_of(
                assertion | {"value": _filled(self._resolved(assertion.get("value")), variables)}
            )
        ]
        item = {"id": name, "input": said, "evaluators": evaluators, "repeats": options.get("repeat")}
        return dict(as_javascript(item))

    def _unprompted(self, variables: JsonObject, assertions: list[Any]) -> Any:
        """The variables, but for those that hold what an assertion expects."""
        used = {
            found[1].partition(".")[0] for found in _PLACEHOLDER.finditer(as_text(assertions)) if found[1]
        }
        sent = {name: each for name, each in variables.items() if name not in used} or variables
        if not sent:
            raise ValueError("It has no variable and no prompt, so there is nothing to send")
        if len(sent) == 1:
            return next(iter(sent.values()))
        self.notes["variables"] = (
            f"With no prompt, {', '.join(sent)} are sent as one JSON object. "
            "To send a prompt, give the promptfoo config that names this file."
        )
        return as_text(sent)

    def _prompts(self) -> Iterator[Any]:
        given = self._document.get("prompts") or []
        for each in given if isinstance(given, dict) else _listed(given):
            prompt = each.get("raw") or each.get("id") if isinstance(each, dict) else each
            if not isinstance(prompt, str):
                raise ValueError("A prompt must be text, or the name of a file")
            if not prompt.startswith((_FILE, "exec:")) and not re.fullmatch(
                r"[\w./*-]+\.\w{1,5}(:\w+)?", prompt
            ):
                yield _chat_or_text(prompt)
                continue
            for path in self._paths(prompt, (*_TEXTS, *_DATA)):
                if path.suffix.lower() == ".txt":
                    texts = filter(None, map(str.strip, _PROMPT_BREAK.split(self._content(path))))
                    yield from map(_chat_or_text, texts)
                elif path.suffix.lower() == ".json":  # It may be JSON only once it is filled in.
                    yield _chat_or_text(read_text(path, ITEM_BYTES))
                else:
                    yield self._content(path)

    def _resolved(self, value: Any) -> Any:
        """What a `$ref` or a `file://` stands for."""
        match value:
            case {"$ref": str(pointer), **others}:
                name, _, steps = pointer.partition("#")
                found: Any = self._resolved(_FILE + name.removeprefix(_FILE)) if name else self._document
                try:
                    for step in steps.split("/")[1:]:
                        found = found[int(step) if isinstance(found, list) else step]
                    return found | others if others else found
                except (LookupError, TypeError, ValueError):
                    raise ValueError(f"The $ref {pointer} leads to nothing") from None
            case str() if value.startswith(_FILE):
                path, *more = self._paths(value, (*_TEXTS, *_DATA))
                if more:
                    raise ValueError(f"{value} must be one file")
                return self._content(path)
        return value

    def _paths(self, reference: str, suffixes: tuple[str, ...]) -> list[Path]:
        """What is read is sent to an agent, so a file can't name one outside the project."""
        name, folder = reference.removeprefix(_FILE), self._path.parent
        if "://" in name or Path(name).suffix.lower() not in suffixes:
            kinds = ", ".join(suffixes)
            raise ValueError(f"{reference} is not read: nothing is run or fetched. Give a file of {kinds}")
        is_pattern = "*" in name and not Path(name).is_absolute()
        paths = sorted(islice(folder.glob(name), MOST_FILES + 1)) if is_pattern else [folder / name]
        if not paths or paths[MOST_FILES:]:
            raise ValueError(f"{reference} must match 1 to {MOST_FILES} files")
        for path in paths:
            if not any(path.resolve().is_relative_to(root) for root in (folder.resolve(), Path.cwd())):
                raise ValueError(f"{reference} is outside both this file's folder and the current one")
            if not path.is_file():
                raise ValueError(f"There is no file {path}")
        return paths

    def _content(self, path: Path) -> Any:
        if path not in self._files:
            if len(self._files) >= MOST_FILES:
                raise ValueError(f"It names more than {MOST_FILES} files")
            self._files[path] = _read(path)
        return self._files[path]


def _read(path: Path) -> Any:
    if (suffix := path.suffix.lower()) in YAML_SUFFIXES:
        return read_yaml(path)
    text = read_text(path, RESEARCH_BODY_BYTES).replace("\r\n", "\n")
    if suffix in _TEXTS:
        return text.strip()
    try:
        if suffix == ".jsonl":
            if len(lines := list(islice(numbered_lines(text), MOST_CASES + 1))) > MOST_CASES:
                raise too_long(path, MOST_CASES, "line")
            return [as_javascript(parse_saved(line.encode())) for _, line in lines]
        return as_javascript(parse_saved(text.encode()))
    except ValueError as error:
        raise ValueError(f"{path} is not readable JSON: {error}") from None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _raise(error: ValueError) -> None:
    raise error


def _merged(default: JsonObject, test: JsonObject) -> JsonObject:
    inherited = [] if test["options"].get("disableDefaultAsserts") else default["assert"]
    shared = {key: default[key] | test[key] for key in ("vars", "options")}
    return test | shared | {"assert": inherited + test["assert"]}


def _combinations(test: JsonObject) -> Iterator[JsonObject]:
    expands = not test["options"].get("disableVarExpansion")
    choices = [
        each if expands and isinstance(each, list) and each and isinstance(each[0], str) else [each]
        for each in test["vars"].values()
    ]
    return (dict(zip(test["vars"], chosen, strict=True)) for chosen in product(*choices))


def _numbered(description: object, names: dict[str, int]) -> str | None:
    if not (name := " ".join(as_text(description or "").split())[:_NAME_LENGTH]):
        return None
    names[name] = names.get(name, 0) + 1
    return f"{name} ({names[name]})" if names[name] > 1 else name


def _chat_or_text(text: str) -> Any:
    with suppress(ValueError):
        if is_conversation(parsed := as_javascript(parse_saved(text.encode()))):
            return parsed
    return text


def _filled(template: Any, variables: JsonObject, *, is_strict: bool = True) -> Any:
    """Only `{{name}}`, `{{name.member}}` and `{{name | dump}}`. The rest of Nunjucks is a program.

    Unless `is_strict`, anything else is text, as it often is in a variable.
    """
    room = ITEM_BYTES

    def value_of(found: re.Match[str]) -> str:
        nonlocal room
        try:
            value = reduce(getitem, found[1].split("."), variables)
        except (AttributeError, LookupError, TypeError):
            if not is_strict:
                return found[0]
            if found[1]:
                raise ValueError(f"It has no variable {found[1]}") from None
            shown = found.string[found.start() :].partition("\n")[0][:40]
            raise ValueError(f"Only plain variables are filled in, and not {shown}") from None
        text = as_text([value])[1:-1] if found[2] else as_text("" if value is None else value)
        if (room := room - len(text)) < 0:
            raise ValueError(f"It is larger than {ITEM_BYTES:,} bytes")
        return text

    def within(each: Any) -> Any:
        if isinstance(each, dict):
            return {key: within(member) for key, member in each.items()}
        if isinstance(each, list):
            return list(map(within, each))
        return _PLACEHOLDER.sub(value_of, each) if isinstance(each, str) else each

    return within(template)
