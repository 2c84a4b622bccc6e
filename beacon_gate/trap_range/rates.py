"""Rates of writing, over a sliding window. They are counted in the store, so they hold across nodes."""

import math

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import CLOCK_ALLOWANCE
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Tx
from beacon_gate.trap_range.visits import Visit

_SWEEP_LIMIT = 500
_HOUR = 3600


def charge_event(visit: Visit, actor_id: str | None) -> None:
    _charge(visit, actor_id, "events", visit.settings.range_event_rate, 60, "a minute")


def charge_seal(visit: Visit, actor_id: str | None) -> None:
    _charge(visit, actor_id, "seals", visit.settings.range_seal_rate, _HOUR, "an hour")


def seal_wait(visit: Visit) -> int:
    """The seconds until the visitor may seal a run, so that they can be told before they begin one."""
    return _next_write(visit, _writer(visit, None)[0], "seals", visit.settings.range_seal_rate, _HOUR)[1]


def sweep_writes(tx: Tx, now: Instant) -> bool:
    """Say whether more may be left."""
    expired = "SELECT writer, kind, seq FROM range_writes WHERE expires_at_ms <= ? LIMIT ?"
    sweep = f"DELETE FROM range_writes WHERE expires_at_ms <= ? AND (writer, kind, seq) IN ({expired})"
    return tx.change(sweep, now.ms, now.ms, _SWEEP_LIMIT) == _SWEEP_LIMIT


def _charge(visit: Visit, actor_id: str | None, kind: str, rate: int, seconds: int, period: str) -> None:
    """The table's key settles a race."""
    tx, now = visit.tx, visit.now
    writer, actor_id = _writer(visit, actor_id)
    while True:
        seq, wait = _next_write(visit, writer, kind, rate, seconds)
        if wait:
            limit = f"The limit is {rate:,} {kind} {period} for each {'actor' if actor_id else 'address'}."
            raise Refusal(Code.RATE_LIMITED, f"{limit} Try again in {wait} s.", retry_after=wait)
        if seq is None:
            forget = "DELETE FROM range_writes WHERE writer = ? AND kind = ?"
            tx.execute(forget, writer, kind)
            continue
        if tx.change(
            """INSERT INTO range_writes (writer, kind, seq, actor_id, expires_at_ms) VALUES (?, ?, ?, ?, ?)
               ON CONFLICT DO NOTHING""",
            writer,
            kind,
            seq,
            actor_id,
            now.ms + seconds * 1000,
        ):
            return


def _writer(visit: Visit, actor_id: str | None) -> tuple[str, str | None]:
    """Whom a write counts against, and their ID if they are an actor.

    An actor's run or signed request counts against the actor, so that a cohort behind one address does
    not share one rate.
    """
    sender = visit.visitor.sender
    return (actor_id or sender, actor_id) if isinstance(sender, str) else (sender.id, sender.id)


def _next_write(visit: Visit, writer: str, kind: str, rate: int, seconds: int) -> tuple[int | None, int]:
    """Its number, and its wait: it is allowed once the one that came `rate` before it has expired.

    It has no number if the clock was set back since the last one. The count must then begin again.
    """
    own = "FROM range_writes WHERE writer = ? AND kind = ?"
    last = visit.tx.one(f"SELECT seq, expires_at_ms {own} ORDER BY seq DESC LIMIT 1", writer, kind)
    if last and last[1] > visit.now.ms + 1000 * (seconds + CLOCK_ALLOWANCE):
        return None, 0
    seq = last[0] + 1 if last else 1
    earlier = visit.tx.one(f"SELECT expires_at_ms {own} AND seq = ?", writer, kind, seq - rate)
    left_ms = max(earlier[0] - visit.now.ms, 0) if earlier else 0
    return seq, min(math.ceil(left_ms / 1000), seconds)  # Another node's clock may be ahead.
