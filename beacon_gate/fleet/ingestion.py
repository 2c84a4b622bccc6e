"""Storing reported events, once each, with the sums that traces and agents are shown by."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter

from beacon_gate.fleet.trace_events import EventRow
from beacon_gate.fleet.trace_sums import SUMS
from beacon_gate.fleet.workspace import not_found
from beacon_gate.operation import Context
from beacon_gate.protocol import fleet_api
from beacon_gate.protocol.encoding import new_ordered_id
from beacon_gate.protocol.fleet_api import BATCH_EVENTS
from beacon_gate.protocol.refusals import Refusal
from beacon_gate.store.interface import Row, Tx

_EVENT_COLUMNS = (*EventRow._fields[:-2], "arrival")
_ARRIVALS_A_MS = 4096  # More than one request may have.
_TRACE_COLUMNS = (
    *("id", "workspace_id", "agent_id", "trace_id", "deployment", "version", "first_at_ms", "last_at_ms"),
    *SUMS,
)


def _adding(table: str, sums: Iterable[str]) -> str:
    new, old = "excluded.last_at_ms", f"{table}.last_at_ms"
    latest = f"CASE WHEN {new} > {old} THEN {new} ELSE {old} END"
    return ", ".join(
        [f"last_at_ms = {latest}", *(f"{each} = {table}.{each} + excluded.{each}" for each in sums)]
    )


_INTO_TRACE = f"""
    ON CONFLICT (trace_id, agent_id) DO UPDATE SET {_adding("traces", SUMS)},
        first_at_ms = CASE WHEN excluded.first_at_ms < traces.first_at_ms
                           THEN excluded.first_at_ms ELSE traces.first_at_ms END,
        deployment = COALESCE(traces.deployment, excluded.deployment),
        version = COALESCE(traces.version, excluded.version)
    RETURNING id
"""
_INTO_SIGNAL = f"""
    INSERT INTO agent_signals (agent_id, last_at_ms, traces, {", ".join(SUMS)})
    VALUES (?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (agent_id) DO UPDATE SET {_adding("agent_signals", ("traces", *SUMS))}
"""


def ingest(ctx: Context, events: Sequence[EventRow | Refusal]) -> fleet_api.Ingested:
    """One that is refused is counted with its reason, and the rest are stored."""
    named = sorted({each.agent_id for each in events if isinstance(each, EventRow)})
    fresh: dict[str, dict[tuple[str, str], EventRow]] = {each: {} for each in named if _lock_own(ctx, each)}
    rejections: list[fleet_api.Rejection] = []
    for index, event in enumerate(events):
        if isinstance(event, EventRow) and event.agent_id in fresh:
            fresh[event.agent_id].setdefault((event.trace_id, event.event_id), event)
        else:
            refusal = event if isinstance(event, Refusal) else not_found("agent", "agentId")
            rejections.append(
                {"index": index, "field": str(refusal.members["field"]), "reason": refusal.detail}
            )
    accepted = sum(_store(ctx, agent_id, rows) for agent_id, rows in fresh.items())
    return {
        "accepted": accepted,
        "duplicates": len(events) - accepted - len(rejections),
        "rejected": len(rejections),
        "rejections": rejections,
    }


def _lock_own(ctx: Context, agent_id: str) -> bool:
    """So that two batches with events in common cannot deadlock. The agent may be deleted meanwhile."""
    own = "SELECT 1 FROM agents WHERE id = ? AND workspace_id = ?"
    if not ctx.tx.one(own, agent_id, ctx.workspace):
        return False
    ctx.tx.lock("agents", agent_id)
    return ctx.tx.one(own, agent_id, ctx.workspace) is not None


def _store(ctx: Context, agent_id: str, rows: dict[tuple[str, str], EventRow]) -> int:
    tx = ctx.tx
    values = [(*row[:-2], at) for at, row in enumerate(rows.values(), _ARRIVALS_A_MS * ctx.now.ms)]
    keys = _insert(
        tx, "trace_events", _EVENT_COLUMNS, values, "ON CONFLICT DO NOTHING RETURNING trace_id, event_id"
    )
    if not (added := [rows[trace_id, event_id] for trace_id, event_id in sorted(keys)]):
        return 0
    traces = [_trace_row(ctx, list(own)) for _, own in groupby(added, attrgetter("trace_id"))]
    kept_ids = {kept for (kept,) in _insert(tx, "traces", _TRACE_COLUMNS, traces, _INTO_TRACE)}
    new_traces = sum(row[0] in kept_ids for row in traces)
    tx.execute(_INTO_SIGNAL, agent_id, max(row.at_ms for row in added), new_traces, *_sums(added))
    ctx.audit("traces.ingested", agent_id)
    return len(added)


def _trace_row(ctx: Context, events: Sequence[EventRow]) -> Row:
    times = [each.at_ms for each in events]
    return (
        new_ordered_id("trc", ctx.now),
        ctx.workspace,
        events[0].agent_id,
        events[0].trace_id,
        next((each.deployment for each in events if each.deployment), None),
        next((each.version for each in events if each.version), None),
        min(times),
        max(times),
        *_sums(events),
    )


def _sums(events: Sequence[EventRow]) -> tuple[int, ...]:
    latencies = [each.latency_ms for each in events if each.latency_ms is not None]
    errors, failed = sum(each.status == "error" for each in events), sum(each.passed == 0 for each in events)
    return len(events), errors, failed, len(latencies), sum(latencies)


def _insert(tx: Tx, table: str, columns: Sequence[str], rows: Sequence[Row], ending: str) -> Iterator[Row]:
    """Many rows in each statement, which on PostgreSQL saves a round trip for each."""
    marks = f"({', '.join('?' * len(columns))})"
    for start in range(0, len(rows), BATCH_EVENTS):
        some = rows[start : start + BATCH_EVENTS]
        insert = (
            f"INSERT INTO {table} ({', '.join(columns)}) VALUES {', '.join([marks] * len(some))} {ending}"
        )
        yield from tx.all(insert, *chain.from_iterable(some))
