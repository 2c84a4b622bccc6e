"""`study exclude`, for one participant or a table of them."""

from pathlib import Path
from typing import Annotated

import typer

from beacon_gate.cli.options import ActorId, InvitationId, Label, LabelColumn, Study, Yes
from beacon_gate.cli.output import confirm_at_terminal, printable
from beacon_gate.cli.researcher.arguments import Url, ask_at
from beacon_gate.cli.researcher.people import remark_on_table
from beacon_gate.errors import BeaconGateError


def exclude(
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why. Results show it, so name nobody.")
    ] = None,
    study: Study = "default",
    label: Label = None,
    invitation: InvitationId = None,
    actor: ActorId = None,
    table: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Or everyone in this CSV or xlsx: label or actor_id, and reason."),
    ] = None,
    label_column: LabelColumn = None,
    yes: Yes = False,
    url: Url = None,
) -> None:
    """Set a participant aside, or a table of them, on the record.

    It cannot be undone. Results then appear both with and without those excluded.
    If a row of a table is wrong, nobody is excluded. If it is interrupted, run it again.
    """
    from beacon_gate.research.operations.people import exclude_actor

    person = {"label": label, "invitation_id": invitation, "actor_id": actor}
    if table and any(person.values()):
        raise BeaconGateError("Give either --table or one person, and not both.")
    if table:
        _exclude_table(table, label_column, reason, study, url, is_confirmed=yes)
    elif reason is None:
        raise BeaconGateError("Say why with --reason.")
    else:
        done = ask_at(url, exclude_actor, study, **person, reason=reason)
        print(printable(f"Excluded {done['actor_id']}."))


def _exclude_table(
    file: Path,
    label_column: str | None,
    reason: str | None,
    study: str,
    url: str | None,
    *,
    is_confirmed: bool,
) -> None:
    from beacon_gate.readers.exclusions import read_exclusions
    from beacon_gate.research.operations.exclusions import exclude_table

    table = read_exclusions(file, label_column)
    remark_on_table(table)
    confirm_at_terminal(f"Exclude everyone in these {len(table.records):,} rows, for good?", is_confirmed)
    rows = [{"row": row, **cells} for row, cells in table.records]
    done = ask_at(url, exclude_table, study, rows=rows, reason=reason)
    print(f"{done['excluded']:,} excluded.")
    if done["excluded_before"]:
        print(f"{done['excluded_before']:,} had been excluded already. The earlier reason stands.")
