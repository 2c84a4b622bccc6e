"""Workspaces and API keys. These commands need the store itself."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

import typer

from beacon_gate.cli import options
from beacon_gate.cli.operator.database import opened_store
from beacon_gate.cli.options import AsJson
from beacon_gate.cli.output import print_json, print_table, remark
from beacon_gate.cli.shown_once import shown_once
from beacon_gate.errors import BeaconGateError

if TYPE_CHECKING:
    from beacon_gate.store.interface import Tx

T = TypeVar("T")

app = typer.Typer()
workspace_app = options.group("workspace", "Keep groups of researchers and their studies apart.", app)
key_app = options.group("api-key", "API keys, for people and programs on other machines.", app)

_NAME_LENGTH = 100


@key_app.command()
def first_owner(
    workspace: Annotated[str, typer.Option(metavar="ID", help="It is created if need be.")] = "default",
    as_json: AsJson = False,
) -> None:
    """Print a workspace's first owner key, once."""
    from beacon_gate.identity.api_keys import create_first_owner
    from beacon_gate.ops.gate import system_clock

    _check_workspace_id(workspace)
    _make_key(lambda tx: create_first_owner(tx, workspace, system_clock()), as_json)


@workspace_app.command("create")
def create_workspace(
    workspace: Annotated[str, typer.Argument(metavar="ID", help="A short name, such as lab.")],
) -> None:
    """Create a workspace."""
    from beacon_gate.identity import api_keys

    _check_workspace_id(workspace)
    _in_store(lambda tx: api_keys.create_workspace(tx, workspace), create=True)
    print(workspace)


@workspace_app.command("list")
def list_workspaces(as_json: AsJson = False) -> None:
    """List the workspaces."""
    from beacon_gate.identity.api_keys import workspace_ids

    workspaces = _in_store(workspace_ids)
    print_json(workspaces) if as_json else print("\n".join(workspaces))


@key_app.command("create")
def create_key(
    role: Annotated[
        Literal["owner", "admin", "developer", "viewer"],
        typer.Option(
            help="A viewer reads summaries, a developer runs studies and tests, "
            "and the others also erase people and manage keys."
        ),
    ],
    name: Annotated[str, typer.Option(metavar="TEXT", help="Whose it is, or what it is for.")] = "unnamed",
    workspace: Annotated[
        str, typer.Option(metavar="ID", help="Whose studies and agents it reaches.")
    ] = "default",
    as_json: AsJson = False,
) -> None:
    """Make an API key. It is printed once, and is not stored."""
    from beacon_gate.identity.api_keys import create_api_key
    from beacon_gate.ops.gate import system_clock

    if not 0 < len(name) <= _NAME_LENGTH or not name.isprintable():
        raise BeaconGateError(f"--name is 1 to {_NAME_LENGTH} printable characters.")
    _make_key(lambda tx: create_api_key(tx, workspace, name, role, system_clock()), as_json)


@key_app.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the API keys."""
    from beacon_gate.identity.api_keys import api_keys

    keys = _in_store(api_keys)
    if as_json:
        print_json([key._asdict() for key in keys])
    else:
        print_table(
            ("key_id", "workspace", "role", "status", "name"),
            (
                (key.key_id, key.workspace, key.role, "revoked" if key.revoked_at else "live", key.name)
                for key in keys
            ),
        )


@key_app.command("revoke")
def revoke_key(key_id: Annotated[str, typer.Argument(metavar="KEY_ID", help="From `api-key list`.")]) -> None:
    """Revoke an API key, at once on every node."""
    from beacon_gate.identity.api_keys import revoke_for_good
    from beacon_gate.ledger.journal import Journal
    from beacon_gate.ops.gate import system_clock

    with opened_store() as (settings, store):
        store.write_blocking(
            lambda tx: revoke_for_good(tx, key_id, Journal(settings.data_dir), system_clock())
        )
    print(f"Revoked {key_id}.")


def _in_store(work: "Callable[[Tx], T]", *, create: bool = False) -> T:
    with opened_store(create=create) as (_, store):
        return store.write_blocking(work)


def _check_workspace_id(workspace: str) -> None:
    import re

    from beacon_gate.study.design import ID_PATTERN, ID_RULE

    if not re.fullmatch(ID_PATTERN, workspace):
        raise BeaconGateError(f"That cannot be a workspace's ID. {ID_RULE}.")


def _make_key(create: "Callable[[Tx], tuple[str, str]]", as_json: bool) -> None:
    remedy = "If `beacon-gate api-key list` ends with it, `api-key revoke` it. Then run this again."
    with shown_once("A key", remedy):
        key_id, api_key = _in_store(create, create=True)
        if as_json:
            print_json({"key_id": key_id, "api_key": api_key})
        else:
            remark(f"The key {key_id}, for BEACON_GATE_API_KEY, shown once:")
            print(api_key)
