"""Two ways to answer a task: a person at the terminal, or a command that sees the task alone."""

import json
import signal
import subprocess
import tempfile
import threading
from contextlib import suppress
from functools import partial

import typer

from beacon_gate.cli.output import print_table, printable
from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.limits import BODY_BYTES, RUN_TIME_LIMIT
from beacon_gate.protocol.strict_json import SAFE_INTEGER, JsonObject, parse_saved
from beacon_gate.settings import environment_without_settings

_RESUME = "The run is still open: participate again to resume it."


def ask_at_terminal(task: JsonObject) -> JsonObject:
    records, criteria = task["records"], task["criteria"]
    print_table(
        ("id", "group", "value", "active"),
        ((each["id"], each["group"], each["value"], "yes" if each["active"] else "no") for each in records),
    )
    print(
        printable(f"\ncriteria.group is {criteria['group']}. criteria.min_value is {criteria['min_value']}.")
    )
    print("Separate IDs with spaces or commas.\n")
    ids = partial(_parse_ids, [record["id"] for record in records])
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


def ask_command(command: list[str], task: JsonObject) -> JsonObject:
    output, status = _run(command, json.dumps(task).encode() + b"\n")
    if len(output) > BODY_BYTES:
        raise BeaconGateError(f"{command[0]} printed more than {BODY_BYTES:,} bytes. {_RESUME}")
    if status:
        raise BeaconGateError(f"{command[0]} exited with status {status}. {_RESUME}")
    with suppress(ValueError):
        if isinstance(submission := parse_saved(output), dict):
            return submission
    raise BeaconGateError(
        f'{command[0]} must print one JSON object, {{"answer_ids": [...], "answers": {{...}}}}, and nothing '
        f"else. It printed {output[:80].decode(errors='replace')!r}. {_RESUME}"
    )


def _run(command: list[str], given: bytes) -> tuple[bytes, int]:
    environment = environment_without_settings()
    with tempfile.TemporaryFile() as stdin:
        stdin.write(given)
        stdin.seek(0)
        with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, env=environment) as process:
            assert process.stdout is not None
            deadline = threading.Timer(RUN_TIME_LIMIT, process.kill)
            deadline.start()
            try:
                output = process.stdout.read(BODY_BYTES + 1)
                return output, process.wait() if len(output) <= BODY_BYTES else -signal.SIGKILL
            finally:
                deadline.cancel()
                process.kill()


def _parse_ids(known: list[str], typed: str) -> list[str]:
    by_case = {each.casefold(): each for each in known}
    words = typed.casefold().replace(",", " ").replace(";", " ").split()
    if unknown := [word for word in words if word not in by_case]:
        raise typer.BadParameter(printable(f"{unknown[0]} is not the ID of a record."))
    if len(set(words)) != len(words):
        raise typer.BadParameter("Give each ID once.")
    return [by_case[word] for word in words]


def _parse_integer(typed: str) -> int:
    with suppress(ValueError):
        if abs(number := int(typed)) <= SAFE_INTEGER:
            return number
    raise typer.BadParameter("Give a whole number, in digits only.")
