"""Deleting a batch of trace events, so that the sums of traces and agents are right after each batch."""

from collections.abc import Sequence
from typing import NamedTuple

from beacon_gate.fleet.trace_sums import SUMS
from beacon_gate.store.interface import Row, Tx, Value

EVENTS_PER_TURN = 200

_OF_TRACE = "FROM trace_events WHERE agent_id = ? AND trace_id = ?"
_LESS = ", ".join(f"{each} = {each} - ?" for each in SUMS)


class DeletedEvents(NamedTuple):
    """`trace_ids` are of the traces that are now gone altogether."""

    agent_id: str
    trace_ids: list[str]
    events: int


def delete_events(tx: Tx, where: str, values: Sequence[Value]) -> DeletedEvents | None:
    """Some of one agent's, from the traces that `where` selects. None once there are no such traces."""
    if not (oldest := tx.one(f"SELECT agent_id FROM traces WHERE {where} ORDER BY id LIMIT 1", *values)):
        return None
    tx.lock("agents", agent_id := oldest[0])
    traces = tx.all(
        f"""SELECT trace_id, first_at_ms, last_at_ms, {", ".join(SUMS)} FROM traces
            WHERE agent_id = ? AND {where} ORDER BY id LIMIT ?""",
        *(agent_id, *values, EVENTS_PER_TURN),
    )
    whole, events = [], 0
    for trace in traces:
        if events + trace[3] > EVENTS_PER_TURN:
            break
        whole.append(trace)
        events += trace[3]
    if whole:
        _delete_whole(tx, agent_id, whole)
    elif traces:
        events = _shorten(tx, agent_id, *traces[0][:3])
    return DeletedEvents(agent_id, [trace[0] for trace in whole], events)


def _delete_whole(tx: Tx, agent_id: str, traces: Sequence[Row]) -> None:
    for trace_id, *_ in traces:
        tx.execute(f"DELETE {_OF_TRACE}", agent_id, trace_id)
        tx.execute("DELETE FROM traces WHERE trace_id = ? AND agent_id = ?", trace_id, agent_id)
    _, _, last_times, *sums = zip(*traces, strict=True)
    less = f"UPDATE agent_signals SET traces = traces - ?, {_LESS} WHERE agent_id = ?"
    tx.execute(less, len(traces), *map(sum, sums), agent_id)
    latest = "SELECT MAX(last_at_ms) FROM traces WHERE agent_id = ?"
    if not tx.one("SELECT 1 FROM traces WHERE agent_id = ? LIMIT 1", agent_id):
        tx.execute("DELETE FROM agent_signals WHERE agent_id = ?", agent_id)
    elif tx.one(
        "SELECT 1 FROM agent_signals WHERE agent_id = ? AND last_at_ms <= ?", agent_id, max(last_times)
    ):
        tx.execute(f"UPDATE agent_signals SET last_at_ms = ({latest}) WHERE agent_id = ?", agent_id, agent_id)


def _shorten(tx: Tx, agent_id: str, trace_id: str, first_at_ms: int, last_at_ms: int) -> int:
    """A first and a last event stay until the end, so that the trace's times need not be found again."""
    ends, sums = {first_at_ms, last_at_ms}, []
    for event_id, at_ms, status, passed, latency_ms in tx.all(
        f"SELECT event_id, at_ms, status, passed, latency_ms {_OF_TRACE} ORDER BY event_id LIMIT ?",
        *(agent_id, trace_id, EVENTS_PER_TURN),
    ):
        if at_ms in ends:
            ends.remove(at_ms)
        else:
            tx.execute(f"DELETE {_OF_TRACE} AND event_id = ?", agent_id, trace_id, event_id)
            sums.append((1, status == "error", passed == 0, latency_ms is not None, latency_ms or 0))
    if not sums:  # Its count was wrong, and the trace must go all the same.
        sums.append((1, False, False, False, 0))
    less = list(map(sum, zip(*sums, strict=True)))
    tx.execute(f"UPDATE traces SET {_LESS} WHERE trace_id = ? AND agent_id = ?", *less, trace_id, agent_id)
    tx.execute(f"UPDATE agent_signals SET {_LESS} WHERE agent_id = ?", *less, agent_id)
    return len(sums)
