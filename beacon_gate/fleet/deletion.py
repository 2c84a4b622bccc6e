"""Deleting traces, reports, agents, cases and audit events for good: audited, journalled and purged.

A line of the journal has the `what` that was deleted, and says which by hashes and times. For one row it has
`row_hash`, and `made_ms` to find it by. Otherwise it has `before_ms`, and may have a `workspace_hash` and an
`agent_hash`.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterator

from beacon_gate.fleet.row_deletion import TABLES, Deletion, DeletionTurn, Kind, first_id_at, selects_any
from beacon_gate.identity.api_keys import workspace_ids
from beacon_gate.identity.audit_trail import Author, record_audit
from beacon_gate.ledger.journal import Journal, hashed
from beacon_gate.ledger.purging import make_purge_due
from beacon_gate.operation import Context, pause_after
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Store, Tx

JOURNAL_KIND = "fleet_deletion"


def begin_deletion(ctx: Context, deletion: Deletion) -> tuple[DeletionTurn, bool]:
    """The first turn, and whether more may be left. A deletion of nothing leaves no record."""
    turn = DeletionTurn(ctx.tx, deletion, ctx.now, ctx.secrets(), ctx.author)
    if not selects_any(ctx.tx, deletion):
        return turn, False
    is_more = turn.delete()
    audit_deletion(ctx.tx, deletion, ctx.now, ctx.author)
    make_purge_due(ctx.tx)
    journal_deletion(ctx.tx, ctx.journal, deletion, ctx.now)
    return turn, is_more


async def finish_deletion(store: Store, new_turn: Callable[[Tx], DeletionTurn]) -> Counter[str]:
    """After each turn, other writers get about as long as it took."""

    def delete(tx: Tx) -> tuple[Counter[str], bool]:
        is_more = (turn := new_turn(tx)).delete()
        if +turn.counts:
            make_purge_due(tx)
        return turn.counts, is_more

    total = Counter[str]()
    while True:
        began = time.monotonic()
        counts, is_more = await store.write(delete, long=True)
        total += counts
        if not is_more:
            return total
        await asyncio.sleep(pause_after(time.monotonic() - began))


def audit_deletion(tx: Tx, deletion: Deletion, now: Instant, author: Author | None = None) -> None:
    """A trace is named by its row, since its own ID is the agent's word."""
    kind, workspace_id, row_id, before_ms, agent_id = deletion
    subject = row_id or f"{agent_id or ''} before {before_ms}".strip()
    record_audit(tx, workspace_id, f"{kind}.deleted", subject, now, author)


def audit_kept_from(tx: Tx) -> dict[str, int]:
    """For each workspace that has deleted audit events, the time from which it has them all."""
    kept: dict[str, int] = {}
    deletions = "SELECT workspace_id, subject FROM audit_events WHERE action = 'audit.deleted'"
    for workspace_id, subject in tx.all(deletions):
        if (before_ms := str(subject).removeprefix("before ")).isdecimal():
            kept[workspace_id] = max(kept.get(workspace_id, 0), int(before_ms))
    return kept


def journal_deletion(
    tx: Tx, journal: Journal, deletion: Deletion, now: Instant, *, is_everywhere: bool = False
) -> None:
    kind, workspace_id, row_id, before_ms, agent_id = deletion
    if row_id:
        which = {"row_hash": hashed(row_id), "made_ms": str(int(row_id.partition("_")[2][:11], 16))}
    else:
        which = {"before_ms": str(before_ms)}
        which |= {} if is_everywhere else {"workspace_hash": hashed(workspace_id)}
        which |= {"agent_hash": hashed(agent_id)} if agent_id else {}
    journal.record(tx, JOURNAL_KIND, now, what=kind, **which)


def replay_deletion(tx: Tx, entry: JsonObject, *, is_audited: bool = True) -> bool:
    """Carry out a line of the journal, and say whether the store had anything that it names."""
    found = [each for each in _deletions_of(tx, entry) if selects_any(tx, each)]
    for deletion in found:
        at = Instant(max(entry["at"] * 1000, deletion.before_ms or 0))
        while DeletionTurn(tx, deletion, at).delete():
            pass
        if is_audited:
            audit_deletion(tx, deletion, at)
        make_purge_due(tx)
    return bool(found)


def _deletions_of(tx: Tx, entry: JsonObject) -> Iterator[Deletion]:
    kind: Kind = entry["what"]
    table = TABLES[kind][0]
    if "row_hash" in entry:
        made_ms = int(entry["made_ms"])
        rows = tx.all(
            f"SELECT workspace_id, id FROM {table} WHERE id >= ? AND id < ?",
            *(first_id_at(kind, made_ms), first_id_at(kind, made_ms + 1)),
        )
        yield from (Deletion(kind, *row) for row in rows if hashed(row[1]) == entry["row_hash"])
        return
    for workspace_id in workspace_ids(tx):
        if entry.get("workspace_hash") not in (None, hashed(workspace_id)):
            continue
        deletion = Deletion(kind, workspace_id, before_ms=int(entry["before_ms"]))
        if "agent_hash" not in entry:
            yield deletion
            continue
        for (agent_id,) in tx.all("SELECT id FROM agents WHERE workspace_id = ?", workspace_id):
            if hashed(agent_id) == entry["agent_hash"]:
                yield deletion._replace(agent_id=agent_id)
