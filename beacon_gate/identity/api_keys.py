"""Workspaces, and the API keys with which researchers reach them. Only a key's hash is stored."""

from typing import Literal, NamedTuple, get_args

from beacon_gate.errors import BeaconGateError
from beacon_gate.protocol.encoding import new_id, new_secret, sha256
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Tx

DEFAULT_WORKSPACE = "default"

Role = Literal["owner", "admin", "developer", "viewer"]
"""Each may do all that the next may."""

_SELECT = "SELECT id, workspace_id, name, role, created_at, revoked_at FROM api_keys"


class ApiKey(NamedTuple):
    key_id: str
    workspace: str
    name: str
    role: Role
    created_at: int
    revoked_at: int | None

    def has_role(self, least: Role) -> bool:
        return get_args(Role).index(self.role) <= get_args(Role).index(least)


def create_workspace(tx: Tx, workspace_id: str) -> None:
    if not tx.change("INSERT INTO workspaces (id) VALUES (?) ON CONFLICT DO NOTHING", workspace_id):
        raise BeaconGateError(f"The workspace {workspace_id} exists already.")


def workspace_ids(tx: Tx) -> list[str]:
    return sorted(workspace_id for (workspace_id,) in tx.all("SELECT id FROM workspaces"))


def require_workspace(tx: Tx, workspace_id: str) -> None:
    if workspace_id not in (known := workspace_ids(tx)):
        raise BeaconGateError(
            f"There is no workspace {workspace_id}. The workspaces are: {', '.join(known)}."
        )


def create_api_key(tx: Tx, workspace_id: str, name: str, role: Role, now: Instant) -> tuple[str, str]:
    """The key's ID, and the key."""
    require_workspace(tx, workspace_id)
    key_id, secret = new_id("key"), new_secret("bgk")
    tx.execute(
        "INSERT INTO api_keys (id, key_hash, workspace_id, name, role, created_at) VALUES (?, ?, ?, ?, ?, ?)",
        key_id,
        sha256(secret.encode()),
        workspace_id,
        name,
        role,
        now.seconds,
    )
    return key_id, secret


def api_keys(tx: Tx) -> list[ApiKey]:
    return [ApiKey(*row) for row in tx.all(f"{_SELECT} ORDER BY created_at, id")]


def revoke_api_key(tx: Tx, key_id: str, now: Instant) -> None:
    if not tx.change(
        "UPDATE api_keys SET revoked_at = COALESCE(revoked_at, ?) WHERE id = ?", now.seconds, key_id
    ):
        raise BeaconGateError("There is no API key with this ID. `beacon-gate key list` shows them.")


def find_api_key(tx: Tx, secret: bytes) -> ApiKey:
    row = tx.one(f"{_SELECT} WHERE key_hash = ? AND revoked_at IS NULL", sha256(secret))
    if row is None:
        detail = "Send Authorization: Bearer <api_key>. The operator makes one with `beacon-gate key create`."
        raise Refusal(Code.API_KEY_INVALID, detail)
    return ApiKey(*row)
