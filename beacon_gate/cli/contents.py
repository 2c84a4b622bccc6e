"""The top-level commands. Only the module of the one that is asked for is loaded."""

from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

HELP = """\
Usage: beacon-gate COMMAND [ARGS]...     Each command has a --help of its own.

Put questions to models and people, and get results that a stranger can check.

Researcher
  study init, study run, study ...  Write a study, and run it to its results.
  invite, roster, cohort, attest    Bring people and agents into a study.
  people, token, actor, codes       List people, revoke access, and check codes.
  stats, report, export             Get the results as a table, a page or CSV.
Participant
  enroll, consent, participate      Take part in a study.
  withdraw                          Have all your data deleted.
  new-key, mcp, request             Take part from a program of your own.
Auditor
  verify, log                       Check evidence, and watch a Gate's log.
Agent builder
  eval, regression, dataset, suite  Test an agent, and replay its cases in CI.
  agent, case, delete               Keep agents at a Gate, or delete their data.
Operator
  serve, worker, db, backup, range  Run a Gate, and look after its store.
  workspace, api-key, signing-key   Manage access, and the Gate's own keys.
  environment                       Add the MCP servers that studies may use.

See a whole study: beacon-gate demo      Show the version: beacon-gate --version
"""

MODULES = {
    "researcher.study": ["study"],
    "researcher.people": ["invite", "roster", "token", "actor"],
    "researcher.listing": ["people"],
    "researcher.cohort": ["cohort"],
    "researcher.attest": ["attest"],
    "researcher.codes": ["codes"],
    "researcher.results": ["stats", "report", "export"],
    "participant.commands": ["enroll", "consent", "participate", "withdraw", "new-key", "mcp", "request"],
    "auditor.verify": ["verify"],
    "auditor.watch": ["log"],
    "builder.evaluation": ["eval"],
    "builder.regression": ["regression"],
    "builder.fleet": ["agent", "case", "dataset", "suite"],
    "builder.deletion": ["delete"],
    "operator.serve": ["serve", "demo"],
    "operator.worker": ["worker"],
    "operator.database": ["db"],
    "operator.backup": ["backup"],
    "operator.trap_range": ["range"],
    "operator.access": ["workspace", "api-key"],
    "operator.environments": ["environment"],
    "operator.signing_keys": ["signing-key"],
}
"""The commands of each module's `app`. An `app` that has a name is itself the one command."""

ALIASES = {
    "bootstrap": "api-key first-owner",
    "codex-connect": "agent connect-codex",
    "eval replay": "eval rerun",
    "gate": "regression run",
    "invitation": "token",
    "key": "api-key",
    "keygen": "new-key",
    "keys": "signing-key",
    "replay": "regression case",
}
"""Released names. They go on working, and no help lists them."""


class Contents(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        formatter.write(HELP)


def without_alias(arguments: list[str]) -> list[str]:
    for alias, name in ALIASES.items():
        for words in (alias.split(), ["--", *alias.split()]):
            if arguments[: len(words)] == words:
                return [*name.split(), *arguments[len(words) :]]
    return arguments


def add_commands(app: typer.Typer, asked: str | None) -> None:
    """With no such command, each is added by its name alone, so that a mistyped one gets a suggestion."""
    for module, names in MODULES.items():
        if asked in names:
            app.add_typer(import_module(f"{__package__}.{module}").app)
            return
    for names in MODULES.values():
        for name in names:
            app.command(name)(lambda: None)
