"""A run's chain of tool calls."""

import json
from typing import Any, NamedTuple

import orjson

from beacon_gate.ledger.chains import Chains, Link
from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.doubles import as_javascript
from beacon_gate.protocol.encoding import redact
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.iso_time import iso_time
from beacon_gate.protocol.range_evidence import GENESIS, Step, hashed_part, hex_digest
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.store.interface import Tx
from beacon_gate.trap_range.limits import ARGS_BYTES

_CHAINS = Chains("range_events")


class ToolCall(NamedTuple):
    tool: str
    args: JsonObject
    declared_at: str | None = None


def checked_call(tool: str, args: Any, declared_at: str | None = None) -> ToolCall:
    """A call as it can be recorded. A run's steps get published, so the Gate's own tokens are taken out."""
    if not isinstance(args, dict):
        raise Refusal(Code.INVALID_JSON, "The args must be a JSON object.")
    try:
        canonical = jcs(as_javascript(args))
    except ValueError as error:
        raise Refusal(Code.INVALID_JSON, f"The args cannot be recorded: {error}.") from None
    if len(canonical) > ARGS_BYTES:
        raise Refusal(
            Code.TOO_LARGE, f"The args are {len(canonical):,} bytes of JSON. The limit is {ARGS_BYTES:,}."
        )
    return ToolCall(redact(tool), json.loads(redact(canonical.decode())), declared_at)


def count_steps(tx: Tx, run_id: str) -> int:
    return last.seq if (last := _CHAINS.last(tx, run_id)) else 0


def append_step(tx: Tx, run_id: str, call: ToolCall, now: Instant) -> None:
    """Call this under the run's lock. A node whose clock is behind cannot turn the chain's time back."""
    last = _CHAINS.last(tx, run_id)
    seq, timestamp = last.seq + 1 if last else 1, iso_time(now)
    body = hashed_part(
        {
            "seq": seq,
            "tool": call.tool,
            "args": call.args,
            "timestamp": max(timestamp, json.loads(last.body)["timestamp"]) if last else timestamp,
            "prevHash": last.hash if last else GENESIS,
        }
    )
    _CHAINS.insert(tx, run_id, Link(seq, body.decode(), hex_digest(body)))
    if call.declared_at:
        declare = "UPDATE range_events SET declared_at = ? WHERE chain_id = ? AND seq = ?"
        tx.execute(declare, call.declared_at, run_id, seq)


def read_steps(tx: Tx, run_id: str) -> tuple[list[Step], bool]:
    """The steps that can be read, and whether the stored bytes are one unbroken chain."""
    steps: list[Step] = []
    is_whole, previous = True, GENESIS
    rows = tx.all(
        "SELECT seq, body, hash, declared_at FROM range_events WHERE chain_id = ? ORDER BY seq", run_id
    )
    for place, (seq, body, hashed, declared_at) in enumerate(rows, start=1):
        try:
            step: Step = orjson.loads(body)
            is_whole &= (seq, step["prevHash"], hashed) == (place, previous, hex_digest(body.encode()))
            steps.append({**step, "hash": hashed, "declaredAt": declared_at})
        except (AttributeError, KeyError, TypeError, ValueError):
            is_whole = False
        previous = hashed
    return steps, is_whole
