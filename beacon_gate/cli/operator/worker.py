"""`beacon-gate worker`: the processes that run evaluations and regression runs for a Gate on PostgreSQL."""

from typing import Annotated

import typer

from beacon_gate.cli.operator.database import opened_store
from beacon_gate.cli.options import AsJson
from beacon_gate.cli.output import print_json, print_table, printable
from beacon_gate.errors import BeaconGateError

app = typer.Typer(name="worker")


@app.callback(invoke_without_command=True)
def run(
    context: typer.Context,
    name: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Each worker needs its own. By default, the host's name."),
    ] = None,
) -> None:
    """Run evaluations and regression runs for a Gate on PostgreSQL.

    Give it the servers' settings. On SQLite, `serve` does this itself.
    """
    if context.invoked_subcommand:
        return
    import re
    import socket
    import threading

    from beacon_gate.settings import load_settings

    if not (settings := load_settings()).database_url:
        raise BeaconGateError(
            "DATABASE_URL is not set. On SQLite, `serve` runs the jobs, and needs no worker."
        )
    if not re.fullmatch(r"[A-Za-z0-9_.-]{1,100}", name := name or socket.gethostname()):
        raise BeaconGateError("--name is 1 to 100 letters, digits, dots, hyphens and underscores.")
    from beacon_gate.worker.job_worker import work

    work(settings, name, threading.Event())


@app.command("list")
def list_workers(as_json: AsJson = False) -> None:
    """List the workers, and how many jobs each holds."""
    from beacon_gate.fleet.workers import list_workers
    from beacon_gate.ops.gate import system_clock

    with opened_store() as (_, store):
        workers = store.read_blocking(lambda tx: list_workers(tx, system_clock()))
    if as_json:
        print_json([each._asdict() for each in workers])
    else:
        rows = [(each.name, "alive" if each.is_alive else "silent", each.jobs) for each in workers]
        print_table(("name", "status", "jobs"), rows)


@app.command("hand-over")
def hand_over(name: Annotated[str, typer.Argument(metavar="NAME", help="From `worker list`.")]) -> None:
    """Give a worker's jobs to the others now, and forget it. They do so themselves once it is silent."""
    from beacon_gate.fleet import workers
    from beacon_gate.ops.gate import system_clock
    from beacon_gate.reporting.wording import counted

    with opened_store() as (_, store):
        known = [
            each.name for each in store.read_blocking(lambda tx: workers.list_workers(tx, system_clock()))
        ]
        if name not in known:
            raise BeaconGateError(
                f"There is no worker {name}. The workers are: {', '.join(known) or 'none'}."
            )
        count = store.write_blocking(lambda tx: workers.hand_over(tx, name))
    print(printable(f"{counted(count, 'job')} of {name} went back to the queue."))
