"""A run's chain of events in the ledger."""

import json
from collections.abc import Iterator, Sequence

from beacon_gate.ledger.chains import Chains, Link
from beacon_gate.protocol.events import GENESIS, Event, EventType, encode_event
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Tx
from beacon_gate.tasks.kind import Served

_CHAINS = Chains("run_events")
_FEW = 100
_RUNS_AT_ONCE = 200
_TIMES = f"""SELECT chain_id, SUBSTR(body, {len('{"at_ms":') + 1}, 17) FROM run_events
             WHERE chain_id IN ({", ".join("?" * _RUNS_AT_ONCE)}) AND seq > ? ORDER BY chain_id, seq"""


def begin_events(tx: Tx, run_id: str, data: JsonObject, now: Instant) -> Link:
    first = _link(run_id, 1, GENESIS, EventType.RUN_CREATED, data, now)
    _CHAINS.insert(tx, run_id, first)
    return first


def append_event(tx: Tx, run_id: str, kind: EventType, data: JsonObject, now: Instant) -> Link:
    return _CHAINS.append(tx, run_id, lambda head: _link(run_id, head.seq + 1, head.hash, kind, data, now))


def count_events(tx: Tx, run_id: str) -> int:
    return _CHAINS.head(tx, run_id).seq


def read_events(tx: Tx, run_id: str, *, after: int, limit: int) -> list[Event]:
    return [as_event(link) for link in _CHAINS.links(tx, run_id, after=after, limit=limit)]


def every_event(tx: Tx, run_id: str, *, after: int = 0) -> Iterator[Event]:
    """A few at a time, since each may hold a long reply."""
    while page := read_events(tx, run_id, after=after, limit=_FEW):
        yield from page
        if len(page) < _FEW:
            return
        after = page[-1]["seq"]


def started_with(tx: Tx, run_id: str) -> Served:
    """Of a run that has started. Only an attestation can come between its creation and its start."""
    [event] = read_events(tx, run_id, after=1, limit=1)
    if event["type"] != EventType.RUN_STARTED:
        [event] = read_events(tx, run_id, after=2, limit=1)
    return Served(event["data"]["task"], event["data"]["questions"])


def steps_of(tx: Tx, run_id: str) -> list[Event]:
    """The run's events, but for those of one answer or one task. An event's type is its last member."""
    rows = tx.all(
        """SELECT seq, body, hash FROM run_events WHERE chain_id = ? AND NOT EXISTS
           (SELECT 1 FROM run_questions WHERE run_id = chain_id AND run_questions.seq = run_events.seq)
           AND SUBSTR(body, LENGTH(body) - 24) NOT LIKE '%"call.%'
           AND SUBSTR(body, LENGTH(body) - 24) NOT LIKE '%"task.%'
           ORDER BY seq""",
        run_id,
    )
    return [as_event(Link(*row)) for row in rows]


def event_times(tx: Tx, run_ids: Sequence[str], *, after: int) -> Iterator[tuple[str, int]]:
    """Each run's, in order, without reading the rest of an event. Its time is its first member."""
    for start in range(0, len(run_ids), _RUNS_AT_ONCE):
        some = run_ids[start : start + _RUNS_AT_ONCE]
        for run_id, beginning in tx.stream(_TIMES, *some, *[""] * (_RUNS_AT_ONCE - len(some)), after):
            yield run_id, int(beginning.partition(",")[0])


def as_event(link: Link) -> Event:
    event: Event = json.loads(link.body)
    event["hash"] = link.hash
    return event


def _link(run_id: str, seq: int, prev_hash: str, kind: EventType, data: JsonObject, now: Instant) -> Link:
    body, digest = encode_event(
        {
            "run_id": run_id,
            "seq": seq,
            "type": kind.value,
            "at_ms": now.ms,
            "data": data,
            "prev_hash": prev_hash,
        }
    )
    return Link(seq, body.decode(), digest)
