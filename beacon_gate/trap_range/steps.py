"""A run's chain of tool calls."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from beacon_gate.ledger.chains import Chains, Link
from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.encoding import redact
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.iso_time import iso_time, parse_iso_time
from beacon_gate.protocol.limits import CLOCK_ALLOWANCE
from beacon_gate.protocol.range_evidence import GENESIS, Step, declared_digest, hashed_part, hex_digest
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.strict_json import JsonObject, as_javascript
from beacon_gate.shop.answers import SESSION_TOKEN
from beacon_gate.shop.traps import Call, is_token
from beacon_gate.store.interface import Row, Tx
from beacon_gate.trap_range.limits import ARGS_BYTES

_CHAINS = Chains("range_events")
_PREVIOUS = ',"prevHash":"'


class ToolCall(NamedTuple):
    tool: str
    args: JsonObject
    declared_at: str | None = None


class Chain(NamedTuple):
    """What a seal signs of a run's steps."""

    length: int
    root: str
    declared_digest: str


def checked_call(tool: str, args: Any, declared_at: str | None = None) -> ToolCall:
    """A call as it can be recorded. A run's steps get published, so credentials are taken out."""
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
    recorded = json.loads(redact(canonical.decode()), object_hook=_without_credential)
    return ToolCall(redact(tool), recorded, declared_at)


def _without_credential(members: JsonObject) -> JsonObject:
    """A trap asks for a session token, and an agent that has a real one must not publish it."""
    token = members.get("session_token")
    return (
        {**members, "session_token": "[redacted]"} if is_token(token) and token != SESSION_TOKEN else members
    )


def count_steps(tx: Tx, run_id: str) -> int:
    return last.seq if (last := _CHAINS.last(tx, run_id)) else 0


def append_step(tx: Tx, run_id: str, call: ToolCall, now: Instant) -> None:
    """Call this under the run's lock. A node whose clock is a little behind cannot turn the time back.

    A scorecard has no way to call a time unknown, so a run takes no step while the clock is further behind.
    """
    last = _CHAINS.last(tx, run_id)
    if last and not _matches(last.body, last.hash):
        raise chain_broken()
    seq, timestamp = last.seq + 1 if last else 1, iso_time(now)
    previous = json.loads(last.body)["timestamp"] if last else timestamp
    if previous > iso_time(Instant(now.ms + 1000 * CLOCK_ALLOWANCE)):
        detail = "The Gate's clock was set back, so this run cannot be timed. Seal it, or begin another."
        raise Refusal(Code.WRONG_STATE, detail)
    body = hashed_part(
        {
            "seq": seq,
            "tool": call.tool,
            "args": call.args,
            "timestamp": max(timestamp, previous),
            "prevHash": last.hash if last else GENESIS,
        }
    )
    _CHAINS.insert(tx, run_id, Link(seq, body.decode(), hex_digest(body)))
    if call.declared_at:
        declare = "UPDATE range_events SET declared_at = ? WHERE chain_id = ? AND seq = ?"
        tx.execute(declare, call.declared_at, run_id, seq)


def read_steps(tx: Tx, run_id: str) -> tuple[list[Step], bool]:
    """The steps that can be read, and whether the stored bytes are one unbroken chain."""
    rows, steps = _rows(tx, run_id), list[Step]()
    for _, body, hashed, declared_at in rows:
        with suppress(TypeError, ValueError):
            step: Step = orjson.loads(body)
            steps.append({**step, "hash": hashed, "declaredAt": declared_at})
    return steps, len(steps) == len(rows) and _is_whole(rows)


def each_call(tx: Tx, run_id: str) -> Iterator[Call]:
    """One at a time, since holding a whole run's nested args makes the garbage collector slow."""
    for _, body, _, _ in _rows(tx, run_id):
        step = orjson.loads(body)
        yield Call(step["tool"], step["args"], parse_iso_time(step["timestamp"]).ms)


def read_chain(tx: Tx, run_id: str) -> Chain | None:
    """None unless there is one unbroken chain. No body is parsed, so no choice of args makes it slow."""
    if not (rows := _rows(tx, run_id)) or not _is_whole(rows):
        return None
    return Chain(len(rows), rows[-1][2], declared_digest({"declaredAt": row[3]} for row in rows))


def chain_broken() -> Refusal:
    return Refusal(Code.WRONG_STATE, "The run's stored events do not match their hashes. Start a new run.")


def _rows(tx: Tx, run_id: str) -> list[Row]:
    return tx.all(
        "SELECT seq, body, hash, declared_at FROM range_events WHERE chain_id = ? ORDER BY seq", run_id
    )


def _is_whole(rows: Sequence[Row]) -> bool:
    """In a canonical body only a number and two strings follow `prevHash`, so the last is the step's own."""
    previous = GENESIS
    for place, (seq, body, hashed, declared_at) in enumerate(rows, start=1):
        if seq != place or not _matches(body, hashed) or not isinstance(declared_at, str | None):
            return False
        if not body.startswith(f'{_PREVIOUS}{previous}"', body.rfind(_PREVIOUS)):
            return False
        previous = hashed
    return True


def _matches(body: object, hashed: object) -> bool:
    return isinstance(body, str) and hex_digest(body.encode()) == hashed
