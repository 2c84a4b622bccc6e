"""A person at the terminal, consenting and answering."""

from contextlib import suppress
from functools import partial
from typing import Any

import typer

from beacon_gate.cli.output import print_table, printable, remark
from beacon_gate.protocol.strict_json import SAFE_INTEGER, JsonObject

_HINTS = {
    "choice": "Give one.",
    "id_set": "Give all that apply, or - for none.",
    "id_list": "Give them in order.",
}


def ask_consent(text: str, digest: str) -> bool:
    remark(f"\n{text}\n")
    try:
        typed = typer.prompt("Type yes to agree, or anything else to leave", "", show_default=False, err=True)
    except typer.Abort:
        return False
    return bool(typed.strip().lower() == "yes")


def ask_at_terminal(task: JsonObject) -> JsonObject:
    if task["kind"] != "records":
        print(printable(task["instructions"]))
        return {"answers": {question["id"]: _ask_item(question) for question in task["questions"]}}
    records, criteria = task["records"], task["criteria"]
    print_table(
        ("id", "group", "value", "active"),
        ((each["id"], each["group"], each["value"], "yes" if each["active"] else "no") for each in records),
    )
    print(
        printable(f"\ncriteria.group is {criteria['group']}. criteria.min_value is {criteria['min_value']}.")
    )
    print("Separate IDs with spaces or commas.\n")
    ids = partial(_parse_ids, {record["id"]: record["id"] for record in records}, "the ID of a record")
    first = "answer_ids. Which active records of criteria.group have a value of at least criteria.min_value?"
    return {
        "answer_ids": typer.prompt(first, value_proc=ids, prompt_suffix=" "),
        "answers": {
            question["id"]: typer.prompt(
                printable(f"{question['id']}. {question['prompt']}"),
                value_proc=_parse_integer if question["type"] == "integer" else ids,
                prompt_suffix=" ",
            )
            for question in task["questions"]
        },
    }


def _ask_item(question: JsonObject) -> Any:
    """Options go by letter, because their own text may be a number or have spaces."""
    print(printable(f"\n{question['prompt']}"))
    if question["type"] == "integer":
        return typer.prompt("A whole number", value_proc=_parse_integer)
    options = {_letters(at): option for at, option in enumerate(question["options"])}
    print(printable("\n".join(f"  {letter}) {option}" for letter, option in options.items())))

    def parse(typed: str) -> Any:
        chosen = _parse_ids(options, "the letter of an option", "" if typed.strip() == "-" else typed)
        if question["type"] == "choice" and len(chosen) != 1:
            raise typer.BadParameter("Give one letter.")
        return chosen[0] if question["type"] == "choice" else chosen

    return typer.prompt(f"{_HINTS[question['type']]} By letter", value_proc=parse)


def _letters(position: int) -> str:
    before, last = divmod(position, 26)
    return (_letters(before - 1) if before else "") + chr(ord("a") + last)


def _parse_ids(known: dict[str, str], what: str, typed: str) -> list[str]:
    words = typed.casefold().replace(",", " ").replace(";", " ").split()
    if unknown := [word for word in words if word not in known]:
        raise typer.BadParameter(printable(f"{unknown[0]} is not {what}."))
    if len(set(words)) != len(words):
        raise typer.BadParameter("Give each ID once.")
    return [known[word] for word in words]


def _parse_integer(typed: str) -> int:
    with suppress(ValueError):
        if abs(number := int(typed)) <= SAFE_INTEGER:
            return number
    raise typer.BadParameter("Give a whole number, in digits only.")
