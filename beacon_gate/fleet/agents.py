"""Registering and archiving agents, and opening their registrations again."""

import json

from beacon_gate.fleet.registration import NewAgent, Registration
from beacon_gate.fleet.workspace import Table, count_rows
from beacon_gate.operation import Context
from beacon_gate.protocol.encoding import new_ordered_id
from beacon_gate.protocol.refusals import Code, Refusal

MOST_AGENTS = 1000
CONFIG_COLUMN = "agents.encrypted_config"

_CONFIGS = Table("agents", "agent", "SELECT id, encrypted_config FROM agents")


def register_agent(ctx: Context, agent: NewAgent) -> tuple[str, bool]:
    """Its ID, and whether it is new. One that was archived comes back."""
    agent_id, is_new = ensure_agent(ctx, agent)
    if not is_new:
        update_agent(ctx, agent_id, agent)
        restore_agent(ctx, agent_id)
    return agent_id, is_new


def ensure_agent(ctx: Context, agent: NewAgent) -> tuple[str, bool]:
    """The same, but an agent that exists is left as it is."""
    existing = "SELECT id FROM agents WHERE workspace_id = ? AND external_id = ?"
    if row := ctx.tx.one(existing, ctx.workspace, agent.external_id):
        return row[0], False
    if count_rows(ctx, "agents") >= MOST_AGENTS:
        raise Refusal(Code.CONFLICT, f"A workspace has at most {MOST_AGENTS:,} agents.")
    agent_id = new_ordered_id("agt", ctx.now)
    if not ctx.tx.change(
        """INSERT INTO agents (id, workspace_id, external_id, created_at_ms, shown, encrypted_config)
           VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
        agent_id,
        ctx.workspace,
        agent.external_id,
        ctx.now.ms,
        *_stored(ctx, Registration().updated(agent)),
    ):
        return ctx.tx.all(existing, ctx.workspace, agent.external_id)[0][0], False
    ctx.audit("agent.registered", agent_id)
    return agent_id, True


def update_agent(ctx: Context, agent_id: str, change: Registration) -> None:
    old = locked_registration(ctx, agent_id)
    if (new := old.updated(change)).model_dump() != old.model_dump():
        ctx.tx.execute(
            "UPDATE agents SET shown = ?, encrypted_config = ? WHERE id = ?", *_stored(ctx, new), agent_id
        )
        ctx.audit("agent.updated", agent_id)


def archive_agent(ctx: Context, agent_id: str) -> None:
    _CONFIGS.find(ctx, agent_id)
    archive = "UPDATE agents SET archived_at_ms = ? WHERE id = ? AND archived_at_ms IS NULL"
    if ctx.tx.change(archive, ctx.now.ms, agent_id):
        ctx.audit("agent.archived", agent_id)


def restore_agent(ctx: Context, agent_id: str) -> None:
    _CONFIGS.find(ctx, agent_id)
    restore = "UPDATE agents SET archived_at_ms = NULL WHERE id = ? AND archived_at_ms IS NOT NULL"
    if ctx.tx.change(restore, agent_id):
        ctx.audit("agent.restored", agent_id)


def is_archived(ctx: Context, agent_id: str) -> bool:
    return bool(ctx.tx.one("SELECT 1 FROM agents WHERE id = ? AND archived_at_ms IS NOT NULL", agent_id))


def locked_registration(ctx: Context, agent_id: str, field: str | None = None) -> Registration:
    _CONFIGS.find(ctx, agent_id, field)
    ctx.tx.lock("agents", agent_id)
    return registration_of(ctx, agent_id, field)


def registration_of(ctx: Context, agent_id: str, field: str | None = None) -> Registration:
    _, stored = _CONFIGS.find(ctx, agent_id, field)
    return Registration.model_validate_json(ctx.secrets().decrypt(stored, column=CONFIG_COLUMN))


def require_agent(ctx: Context, agent_id: str | None) -> None:
    """For a request's optional `agentId`."""
    if agent_id is not None:
        Table("agents", "agent", "SELECT id FROM agents").find(ctx, agent_id, "agentId")


def hold_agent(ctx: Context, agent_id: str | None) -> None:
    """The same, for a write that will refer to it: it cannot be deleted until that commits."""
    if agent_id is not None:
        locked_registration(ctx, agent_id, "agentId")


def held_agent_ids(ctx: Context) -> list[str]:
    """Of those that are still there, and not archived, once each is locked."""
    for agent_id in (held := agent_ids(ctx)):
        ctx.tx.lock("agents", agent_id)
    return sorted(set(held).intersection(agent_ids(ctx)))


def agent_ids(ctx: Context) -> list[str]:
    """Of those that are not archived."""
    active = "SELECT id FROM agents WHERE workspace_id = ? AND archived_at_ms IS NULL ORDER BY id"
    return [each for (each,) in ctx.tx.all(active, ctx.workspace)]


def _stored(ctx: Context, registration: Registration) -> tuple[str, bytes]:
    config = registration.model_dump_json().encode()
    return json.dumps(registration.profile), ctx.secrets().encrypt(config, column=CONFIG_COLUMN)
