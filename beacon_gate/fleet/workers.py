"""Which workers are alive, and handing one's jobs to the others."""

from collections.abc import Mapping
from typing import NamedTuple

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Tx

HEARTBEAT = 3
MISSED_BEATS = 5
SILENCE = HEARTBEAT * MISSED_BEATS
"""Seconds without a heartbeat after which a worker is taken for dead."""
START_PATIENCE = 60

_MOST_AHEAD = 60
"""A heartbeat from further in the future was written before the clock was put back."""

_HAND_BACK = """UPDATE jobs SET status = 'queued', worker = NULL, delivery = delivery + 1
                WHERE finished_at_ms IS NULL"""


class Worker(NamedTuple):
    name: str
    is_alive: bool
    seen_at: int
    jobs: int


def beat(tx: Tx, name: str, now: Instant) -> None:
    tx.execute(
        """INSERT INTO workers (name, seen_at) VALUES (?, ?)
           ON CONFLICT (name) DO UPDATE SET seen_at = excluded.seen_at""",
        name,
        now.seconds,
    )


def list_workers(tx: Tx, now: Instant) -> list[Worker]:
    held = "SELECT COUNT(*) FROM jobs WHERE finished_at_ms IS NULL AND worker = name"
    rows = tx.all(f"SELECT name, seen_at, ({held}) FROM workers ORDER BY name")
    return [
        Worker(name, -_MOST_AHEAD <= now.seconds - seen_at <= SILENCE, seen_at, jobs)
        for name, seen_at, jobs in rows
    ]


def hand_over(tx: Tx, name: str) -> int:
    """Forget a worker, and queue its jobs for any. If it is still running, it only loses its leases."""
    tx.execute("DELETE FROM workers WHERE name = ?", name)
    tx.execute(f"{_HAND_BACK} AND worker IS NULL")  # It may have been sent one that it had not yet begun.
    return tx.change(f"{_HAND_BACK} AND worker = ?", name)


def heartbeats(tx: Tx) -> dict[str, int]:
    return {row[0]: row[1] for row in tx.all("SELECT name, seen_at FROM workers")}


def take_over(tx: Tx, name: str, seen_at: int) -> int | None:
    """None if it has been heard from after all, or if another worker was first."""
    if not tx.change("DELETE FROM workers WHERE name = ? AND seen_at = ?", name, seen_at):
        return None
    return hand_over(tx, name)


class Silences:
    """Counts a worker's own heartbeats since each other's last changed.

    No clock is read. So nobody is taken for dead for a wrong time, or for an outage that silenced them all.
    """

    def __init__(self) -> None:
        self._unchanged: dict[tuple[str, int], int] = {}

    def dead(self, heard: Mapping[str, int]) -> list[tuple[str, int]]:
        """Call it after each heartbeat, with the others'."""
        self._unchanged = {each: self._unchanged.get(each, -1) + 1 for each in heard.items()}
        return [each for each, beats in self._unchanged.items() if beats >= MISSED_BEATS]


def sign_off(tx: Tx, name: str) -> None:
    """The last worker to stop stays listed, so that readiness misses it."""
    hand_over(tx, name)
    tx.execute("DELETE FROM workers WHERE seen_at = 0")
    if not tx.one("SELECT 1 FROM workers LIMIT 1"):
        beat(tx, name, Instant(0))


def forget_workers(tx: Tx) -> None:
    """For a store that has moved, where none of its workers runs."""
    tx.execute("DELETE FROM workers")
    tx.execute(_HAND_BACK)


def has_unfinished_job(tx: Tx) -> bool:
    return tx.one("SELECT 1 FROM jobs WHERE finished_at_ms IS NULL LIMIT 1") is not None


def has_live_worker(tx: Tx, now: Instant) -> bool:
    heard = "SELECT 1 FROM workers WHERE seen_at BETWEEN ? AND ? LIMIT 1"
    return tx.one(heard, now.seconds - SILENCE, now.seconds + _MOST_AHEAD) is not None


def require_worker(tx: Tx, now: Instant, *, starts_on_demand: bool) -> None:
    """A Gate that knows of no worker and no job needs none, and nor does an idle one that starts its own."""
    [(oldest_ms,)] = tx.all("SELECT MIN(created_at_ms) FROM jobs WHERE finished_at_ms IS NULL")
    if starts_on_demand:
        is_needed = oldest_ms is not None and abs(now.ms - oldest_ms) > 1000 * START_PATIENCE
    else:
        is_needed = oldest_ms is not None or tx.one("SELECT 1 FROM workers LIMIT 1") is not None
    if is_needed and not has_live_worker(tx, now):
        detail = "No worker is alive, so jobs wait. `beacon-gate worker list` shows them."
        raise Refusal(Code.UNAVAILABLE, detail, retry_after=HEARTBEAT)
