"""Subscriptions that stand in for a model's API key, and what each has been used for."""

from typing import Literal, NamedTuple

from beacon_gate.agents.provider import Completion
from beacon_gate.agents.record import Name, Record
from beacon_gate.fleet.api import V1, operation
from beacon_gate.fleet.workspace import Page, Table
from beacon_gate.identity.api_keys import DASHBOARD, ApiKey, dashboard_key, live_api_key
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.encoding import new_ordered_id, new_salt, sha256
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Code, Refusal, invalid_field
from beacon_gate.store.interface import Row, Tx

TOKEN_COLUMN = "subscriptions.encrypted_token"
STATE_LIFE = 600
NOT_LISTED = (
    "This needs a model, and this workspace may not use the Gate's own or its Codex account. "
    "Ask the operator to list it in BEACON_GATE_MODEL_WORKSPACES, or use a Copilot subscription."
)

Maker = Literal["codex", "copilot"]

_CONNECTIONS = Table(
    "subscriptions",
    "connection",
    """SELECT id, provider, account, model, requests, input_tokens, output_tokens, created_at_ms,
              encrypted_token FROM subscriptions""",
)


class NewConnection(Record):
    """Without a `model`, the account's default is used."""

    model: Name | None = None


class Access(NamedTuple):
    id: str
    provider: Maker
    model: str | None
    token: str | None


def connect(
    ctx: Context, provider: Maker, account: str, model: str | None, token: str | None
) -> fleet_api.Connection:
    """Connecting an account again keeps its ID and its usage."""
    [(connection_id,)] = ctx.tx.all(
        """INSERT INTO subscriptions
           (id, workspace_id, provider, account, model, created_at_ms, encrypted_token)
           VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (workspace_id, provider, account)
           DO UPDATE SET model = excluded.model, encrypted_token = excluded.encrypted_token RETURNING id""",
        *(new_ordered_id("sub", ctx.now), ctx.workspace, provider, account, model, ctx.now.ms),
        ctx.secrets().encrypt(token.encode(), column=TOKEN_COLUMN) if token else None,
    )
    ctx.audit("subscription.connected", connection_id)
    return _connection(_CONNECTIONS.find(ctx, connection_id))


@operation("DELETE", f"{V1}/subscriptions/{{connectionId}}")
def disconnect(ctx: Context, connection_id: str) -> fleet_api.Deleted:
    """Forget a connection and its token."""
    _CONNECTIONS.find(ctx, connection_id)
    ctx.tx.execute("DELETE FROM subscriptions WHERE id = ?", connection_id)
    ctx.audit("subscription.disconnected", connection_id)
    return {"id": connection_id, "deleted": True}


@operation("GET", f"{V1}/subscriptions", role="viewer")
def list_subscriptions(ctx: Context, page: Page) -> fleet_api.Connections:
    """List the connections, each with its usage."""
    rows, cursor = _CONNECTIONS.page(ctx, page)
    return {"connections": list(map(_connection, rows)), "nextCursor": cursor}


def require_model(ctx: Context, connection_id: str | None, *, is_needed: bool) -> None:
    """For a job that is being queued. Codex's account is the Gate's own, as its keys are."""
    if connection_id is not None:
        is_needed = _CONNECTIONS.find(ctx, connection_id, "subscriptionConnectionId")[1] == "codex"
    if is_needed and not ctx.has_gates_models:
        raise Refusal(Code.FORBIDDEN, NOT_LISTED)


def access_to(ctx: Context, connection_id: str) -> Access:
    _, provider, _, model, *_, stored = _CONNECTIONS.find(ctx, connection_id)
    return Access(
        connection_id, provider, model, stored and ctx.secrets().decrypt(stored, column=TOKEN_COLUMN).decode()
    )


def count_usage(tx: Tx, connection_id: str, completion: Completion) -> bool:
    """False if it has been disconnected."""
    return bool(
        tx.change(
            """UPDATE subscriptions SET requests = requests + 1, input_tokens = input_tokens + ?,
                                        output_tokens = output_tokens + ? WHERE id = ?""",
            *(completion.input_tokens, completion.output_tokens, connection_id),
        )
    )


def begin_authorizing(ctx: Context, key_id: str, model: str | None) -> str:
    """The OAuth `state`, which works once. Those that have expired go now."""
    state = new_salt()
    ctx.tx.execute("DELETE FROM oauth_states WHERE expires_at <= ?", ctx.now.seconds)
    ctx.tx.execute(
        """INSERT INTO oauth_states (state_hash, workspace_id, key_id, model, expires_at)
           VALUES (?, ?, ?, ?, ?)""",
        *(sha256(state.encode()), ctx.workspace, key_id, model, ctx.now.seconds + STATE_LIFE),
    )
    ctx.audit("subscription.authorizing")
    return state


def spend_state(tx: Tx, state: str, now: Instant) -> tuple[ApiKey, str | None]:
    """The key that asked, if it is still live, and the model that it named."""
    spend = """DELETE FROM oauth_states WHERE state_hash = ? AND expires_at > ?
               RETURNING workspace_id, key_id, model"""
    for workspace_id, key_id, model in tx.all(spend, sha256(state.encode()), now.seconds):
        if key := dashboard_key(workspace_id) if key_id == DASHBOARD else live_api_key(tx, key_id):
            return key, model
    raise invalid_field("state", "It is unknown, used or expired. Start connecting again")


def _connection(row: Row) -> fleet_api.Connection:
    connection_id, provider, account, model, requests, input_tokens, output_tokens, created_at_ms, _ = row
    return {
        "id": connection_id,
        "provider": provider,
        "account": account,
        "model": model,
        "usage": {"requests": requests, "inputTokens": input_tokens, "outputTokens": output_tokens},
        "createdAt": created_at_ms,
    }
