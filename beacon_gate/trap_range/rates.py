"""Rates of writing, over a sliding window. They are counted in the store, so they hold across nodes."""

import math

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Tx
from beacon_gate.trap_range.visits import Visit

_SWEEP_LIMIT = 500


def charge_event(visit: Visit, actor_id: str | None) -> None:
    _charge(visit, actor_id, "events", visit.settings.range_event_rate, 60, "a minute")


def charge_seal(visit: Visit, actor_id: str | None) -> None:
    _charge(visit, actor_id, "seals", visit.settings.range_seal_rate, 3600, "an hour")


def sweep_writes(tx: Tx, now: Instant) -> bool:
    """Say whether more may be left."""
    expired = "SELECT writer, kind, seq FROM range_writes WHERE expires_at_ms <= ? LIMIT ?"
    sweep = f"DELETE FROM range_writes WHERE expires_at_ms <= ? AND (writer, kind, seq) IN ({expired})"
    return tx.change(sweep, now.ms, now.ms, _SWEEP_LIMIT) == _SWEEP_LIMIT


def _charge(visit: Visit, actor_id: str | None, kind: str, rate: int, seconds: int, period: str) -> None:
    """A write is allowed once the one that came `rate` before it has expired. The key settles a race.

    An actor's run or signed request counts against the actor, so that a cohort behind one address does
    not share one rate.
    """
    tx, now, sender = visit.tx, visit.now, visit.visitor.sender
    if isinstance(sender, str):
        writer = actor_id or sender
    else:
        writer = actor_id = sender.id
    own = "FROM range_writes WHERE writer = ? AND kind = ?"
    while True:
        [(seq,)] = tx.all(f"SELECT COALESCE(MAX(seq), 0) + 1 {own}", writer, kind)
        earlier = tx.one(f"SELECT expires_at_ms {own} AND seq = ?", writer, kind, seq - rate)
        if earlier and earlier[0] > now.ms:
            wait = min(math.ceil((earlier[0] - now.ms) / 1000), seconds)  # Another node's clock may be ahead.
            limit = f"The limit is {rate:,} {kind} {period} for each {'actor' if actor_id else 'address'}."
            raise Refusal(Code.RATE_LIMITED, f"{limit} Try again in {wait} s.", retry_after=wait)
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
