"""A run's chain of events in the ledger."""

import json

from beacon_gate.ledger.chains import Chains, Link
from beacon_gate.protocol.events import GENESIS, Event, EventType, encode_event
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import EVENTS_PER_RUN
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Tx

_CHAINS = Chains("run_events")


def begin_events(tx: Tx, run_id: str, data: JsonObject, now: Instant) -> Link:
    first = _link(run_id, 1, GENESIS, EventType.RUN_CREATED, data, now)
    _CHAINS.insert(tx, run_id, first)
    return first


def append_event(tx: Tx, run_id: str, kind: EventType, data: JsonObject, now: Instant) -> Link:
    return _CHAINS.append(tx, run_id, lambda head: _link(run_id, head.seq + 1, head.hash, kind, data, now))


def count_events(tx: Tx, run_id: str) -> int:
    return _CHAINS.head(tx, run_id).seq


def read_events(tx: Tx, run_id: str, *, after: int = 0, limit: int = EVENTS_PER_RUN) -> list[Event]:
    return [as_event(link) for link in _CHAINS.links(tx, run_id, after=after, limit=limit)]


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
