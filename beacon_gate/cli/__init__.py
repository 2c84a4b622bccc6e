"""The `beacon-gate` command: arguments in, text out. Each command imports what it needs when it runs."""

import io
import os
import sys
from itertools import pairwise
from typing import Annotated, NoReturn

import typer

from beacon_gate import __version__
from beacon_gate.cli.contents import Contents, add_commands, without_alias
from beacon_gate.cli.output import printable
from beacon_gate.cli.stopping import stopped_by_signals
from beacon_gate.errors import BeaconGateError

app = typer.Typer(
    cls=Contents,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # They would print local variables, and so secrets.
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"beacon-gate {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    """Exit 0 when done, 1 when the answer is no, and 2 when there is no answer."""
    with stopped_by_signals():
        _run()


def _run() -> None:
    from beacon_gate.protocol.encoding import redact
    from beacon_gate.protocol.refusals import Refusal

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The terminal may lack a cohort's letters.
    arguments = without_alias(sys.argv[1:])
    if any(redact(argument) != argument for argument in _without_api_key(arguments)):
        _fail("Other users can see arguments, so a token must not be one. The command's --help says more.")
    add_commands(app, next((each for each in arguments if not each.startswith("-")), None))
    try:
        try:
            app(arguments, prog_name="beacon-gate")
        finally:
            _flush_output()
    except Refusal as refusal:
        _fail(refusal.detail)
    except BeaconGateError as error:
        from beacon_gate.client import ConsentRequired, EvidenceRejected, Refused

        if isinstance(error, ConsentRequired):
            _fail(f"{error} To agree, run this again with --consent={error.digest}", 1)
        _fail(str(error), 1 if isinstance(error, Refused | EvidenceRejected) else 2)
    except OSError as error:
        _fail(_described(error))


def _flush_output() -> None:
    """Left to Python's exit, a failure would be a bare error number, and status 120."""
    try:
        if sys.stdout and not sys.stdout.closed:
            sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise OSError(error.errno, error.strerror, "Standard output") from None


def _described(error: OSError) -> str:
    """Only standard output and nameless temporary files are written without `files.writing_to`."""
    from tempfile import tempdir  # None until it has been used.

    from beacon_gate.files import NO_ROOM

    if error.filename:
        return f"{error.filename}: {error.strerror}."
    if error.errno in NO_ROOM:
        place = f"The temporary folder {tempdir}, or standard output" if tempdir else "Standard output"
        return f"{place}: {error.strerror}."
    return error.strerror or str(error)


def _without_api_key(arguments: list[str]) -> list[str]:
    """All but the value of `--api-key`, which CI scripts give to `regression`."""
    if arguments[:1] != ["regression"]:
        return arguments
    return [
        each
        for before, each in pairwise(arguments)
        if before != "--api-key" and not each.startswith("--api-key=")
    ]


def _fail(message: str, status: int = 2) -> NoReturn:
    print(f"Error: {printable(message)}", file=sys.stderr)
    sys.exit(status)
