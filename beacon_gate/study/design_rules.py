"""What can be wrong with a design, each fault with its place and its cure."""

import json
from collections.abc import Hashable, Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from beacon_gate.protocol.limits import BODY_BYTES
from beacon_gate.protocol.strict_json import SAFE_INTEGER, JsonObject
from beacon_gate.study.design import MOST_PER_RUN, Design, Item

SERVED_BYTES = 1024 * 1024

Place = tuple[str | int, ...]

_PLAIN_WORDS = {
    "missing": "It is missing",
    "string_type": "It must be text. Put it in quotes",
    "int_type": "It must be a whole number, without quotes",
    "list_type": "It must be a list",
    "model_type": "It must be a table of keys",
    "string_pattern_mismatch": "It cannot be an ID",
}


class Fault(NamedTuple):
    place: Place
    message: str

    @property
    def key(self) -> str:
        """Such as `cohorts[2].name`, counting from 1."""
        parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in self.place)
        return "".join(parts).removeprefix(".")


def examine(given: JsonObject) -> Design | list[Fault]:
    try:
        design = Design.model_validate(given)
    except ValidationError as error:
        return [_explain(each) for each in error.errors(include_url=False, include_input=False)]
    return list(design_faults(design)) or design


def design_faults(design: Design) -> Iterator[Fault]:
    """Those that no one field shows."""
    names = design.cohort_names
    yield from _repeats(("cohorts",), [name.casefold() for name in names], "Give each cohort its own name")
    yield from _repeats(("policies",), design.policies, "Name each policy once")
    yield from _repeats(("issuers",), [each.name for each in design.issuers], "Name each issuer once")
    yield from _repeats(("issuers",), [each.public_key["x"] for each in design.issuers], "Pin each key once")
    planned = [(frozenset(each.cohorts), each.outcome) for each in design.comparisons]
    yield from _repeats(("comparisons",), planned, "Plan each comparison once")
    for at, comparison in enumerate(design.comparisons):
        yield from _cohort_list_faults(("comparisons", at, "cohorts"), comparison.cohorts, names)
    yield from _assignment_faults(design)
    yield from _task_faults(design)


def _assignment_faults(design: Design) -> Iterator[Fault]:
    given, arms = design.assignment, design.arms
    if given.method == "roster":
        for name in ("block_size", "cohorts"):
            if getattr(given, name) is not None:
                yield Fault(("assignment", name), 'It goes with method = "blocks". Set that, or remove it')
    elif len(arms) < 2:
        yield Fault(("assignment", "method"), 'Blocks need two cohorts or more. Add one, or use "roster"')
    else:
        yield from _cohort_list_faults(("assignment", "cohorts"), given.cohorts or [], design.cohort_names)
        if design.block_size % len(arms):
            yield Fault(("assignment", "block_size"), f"Use a multiple of {len(arms)}, the number of cohorts")


def _task_faults(design: Design) -> Iterator[Fault]:
    task = design.task
    if task.kind == "records":
        for name in ("items", "per_run", "instructions"):
            if getattr(task, name):
                yield Fault(("task", name), 'It goes with kind = "items". Set that, or remove it')
        return
    if not task.items:
        yield Fault(("task", "items"), 'There are no items. Name their file, such as items = "items.csv"')
        return
    cohorts_of: dict[str, set[str | None]] = {}
    for at, item in enumerate(task.items):
        place: Place = ("task", "items", at)
        yield from _item_faults(place, item)
        if item.cohort:
            yield from _cohort_list_faults((*place, "cohort"), [item.cohort], design.cohort_names)
        earlier = cohorts_of.setdefault(item.id, set())
        if earlier and (item.cohort is None or earlier & {None, item.cohort}):
            yield Fault((*place, "id"), f"{item.id} is an earlier item's too. Give it its own ID")
        earlier.add(item.cohort)
    sizes = [(item.cohort, len(item.model_dump_json()), _longest_answer(item)) for item in task.items]
    for name in design.cohort_names:
        pool = [size for cohort, *size in sizes if cohort in (None, name)]
        if fault := _draw_fault(name, pool, task.per_run):
            yield Fault(("task", "per_run" if pool else "items"), fault)


def _item_faults(place: Place, item: Item) -> Iterator[Fault]:
    answer, options = item.answer, item.options
    if item.type == "integer":
        if options:
            yield Fault((*place, "options"), "An integer question has none. Remove them, or use choice")
        if type(answer) is not int or abs(answer) > SAFE_INTEGER:
            yield Fault((*place, "answer"), "Give the right answer as a whole number of up to 15 digits")
    elif len(options) < 2 or len(set(options)) < len(options):
        yield Fault((*place, "options"), "Give two or more, each once. In a table, put | between them")
    elif item.type == "choice":
        if answer not in options:
            yield Fault((*place, "answer"), "Give the right answer, spelled as in the options")
    elif not isinstance(answer, list) or any(
        each not in options or answer.count(each) > 1 for each in answer
    ):
        yield Fault((*place, "answer"), "List the right options, each once and spelled as in the options")


def _longest_answer(item: Item) -> int:
    longest = max(item.options, key=lambda option: len(json.dumps(option)), default=-SAFE_INTEGER)
    return len(json.dumps({item.id: item.options if item.type in ("id_set", "id_list") else longest}))


def _draw_fault(cohort: str, pool: Sequence[Sequence[int]], per_run: int | None) -> str | None:
    """`pool` has the bytes of each item, and of its longest answer."""
    if not pool:
        return f"The cohort {cohort} has no items. Add some for it, or for every cohort"
    drawn = per_run or len(pool)
    if drawn > len(pool):
        return f"The cohort {cohort} has only {len(pool)} items. Draw fewer, or add more"
    if drawn > MOST_PER_RUN:
        return f"A run has at most {MOST_PER_RUN} items. Say how many of the {len(pool):,} to draw"
    served, answered = (sum(sorted(sizes)[-drawn:]) for sizes in zip(*pool, strict=True))
    if served > SERVED_BYTES:
        return f"A run's items could pass {SERVED_BYTES:,} bytes. Draw fewer, or shorten them"
    if answered > BODY_BYTES - 1024:
        return f"A run's answers could pass {BODY_BYTES:,} bytes. Draw fewer, or shorten the options"
    return None


def _cohort_list_faults(place: Place, listed: list[str], known: list[str]) -> Iterator[Fault]:
    for name in listed:
        if name not in known:
            yield Fault(place, f"There is no cohort {name}. Use one of: {', '.join(known)}")
    if len(set(listed)) < len(listed):
        yield Fault(place, "Name each cohort once")


def _repeats(place: Place, values: Iterable[Hashable], cure: str) -> Iterator[Fault]:
    first: dict[Hashable, int] = {}
    for at, value in enumerate(values):
        if first.setdefault(value, at) != at:
            yield Fault((*place, at), f"It repeats number {first[value] + 1}. {cure}")


def _explain(error: ErrorDetails) -> Fault:
    *outer, name = [part for part in error["loc"] if isinstance(part, str)]
    model: type[BaseModel] = Design
    for part in outer:
        model = _model_in(model.model_fields[part].annotation) or model
    if error["type"] == "extra_forbidden":
        close = get_close_matches(name.lower(), model.model_fields, n=1)
        cure = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(model.model_fields)}"
        if outer and name in Design.model_fields:
            cure = "Move it above the first [table], where the study's own keys go"
        return Fault(error["loc"], f"There is no such key. {cure}")
    wrong = _PLAIN_WORDS.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    wrong = wrong.replace("Input should", "It must").replace(" after validation", "")
    field = model.model_fields.get(name)
    return Fault(
        error["loc"], ". ".join(filter(None, [wrong[0].upper() + wrong[1:], field and field.description]))
    )


def _model_in(annotation: Any) -> type[BaseModel] | None:
    candidates = (annotation, *get_args(annotation))
    return next((each for each in candidates if isinstance(each, type) and issubclass(each, BaseModel)), None)
