"""A round: one process takes the lease, has the log's head cosigned, and keeps what it got.

No transaction is open while a witness is asked. The lease only saves work: a witness accepts a checkpoint
twice, and what two rounds keep is merged.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from beacon_gate.ledger import log
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ledger.witnessed import keep_note, latest_witnessed
from beacon_gate.ops.witnessing.policy import stored_policy
from beacon_gate.ops.witnessing.standing import Failure, Standing, save_standing, standings
from beacon_gate.protocol.checkpoint import Note
from beacon_gate.protocol.cosignatures import Cosignature
from beacon_gate.protocol.encoding import unb64url
from beacon_gate.protocol.instant import Clock, Instant
from beacon_gate.protocol.merkle import consistency_spans
from beacon_gate.protocol.witness_policy import Policy
from beacon_gate.store.interface import Store, Tx
from beacon_gate.study.holds import release_holds

INTERVAL = 10
"""Seconds from one routine round to the next."""
LEASE = 20
PATIENCE = 2 * LEASE + 5
"""Seconds to wait for a round that is wanted, which may have to follow one whose process was killed."""
POLL = 0.2

Transact = Callable[[Callable[[Tx], Any]], Awaitable[Any]]


class _Claim(NamedTuple):
    """One that `is_wanted` also asks those who failed a moment ago."""

    policy: Policy
    wanted: int
    is_wanted: bool


def want_round(tx: Tx) -> None:
    tx.execute("UPDATE witnessing SET wanted = wanted + 1")


def is_round_wanted(tx: Tx) -> bool:
    """Until it has ended."""
    return tx.one("SELECT 1 FROM witnessing WHERE answered < wanted") is not None


async def run_round(read: Transact, write: Transact, keyring: Keyring, clock: Clock) -> None:
    """Does nothing unless one is due."""
    if not await read(lambda tx: _due(tx, clock())) or not (
        claim := await write(lambda tx: _claim(tx, clock()))
    ):
        return
    from beacon_gate.ops.witnessing.asking import ask_witness

    while claim.is_wanted and await write(log.extend_tree):
        pass
    note, asked = await read(lambda tx: _head_and_witnesses(tx, claim, keyring, clock()))
    size = Note.parse(note).checkpoint.size

    async def prove(old_size: int) -> list[bytes]:
        spans = consistency_spans(old_size, size) if old_size else []
        return [unb64url(each) for each in await read(lambda tx: log.prove(tx, spans))]

    replies = await asyncio.gather(*(ask_witness(each.witness, note, each.size, prove) for each in asked))
    await write(lambda tx: _finish(tx, claim, note, list(zip(asked, replies, strict=True)), clock()))


def run_round_blocking(store: Store, keyring: Keyring, clock: Clock) -> None:
    async def read(work: Callable[[Tx], Any]) -> Any:
        return store.read_blocking(work)

    async def write(work: Callable[[Tx], Any]) -> Any:
        return store.write_blocking(work)

    asyncio.run(run_round(read, write, keyring, clock))


def witness_now(store: Store, keyring: Keyring, clock: Clock) -> bool:
    """Say whether a quorum has cosigned all that was logged before this call. False with no policy."""
    if not store.read_blocking(stored_policy):
        return False
    while store.write_blocking(log.extend_tree):
        pass
    head = store.read_blocking(log.read_checkpoint)
    store.write_blocking(want_round)
    deadline = time.monotonic() + PATIENCE
    run_round_blocking(store, keyring, clock)
    while store.read_blocking(is_round_wanted) and time.monotonic() < deadline:
        time.sleep(POLL)
        run_round_blocking(store, keyring, clock)
    latest = store.read_blocking(lambda tx: latest_witnessed(tx, head.origin))
    return latest is not None and latest.size >= head.size


def _due(tx: Tx, now: Instant) -> _Claim | None:
    if not (policy := stored_policy(tx)):
        return None
    [(wanted, answered, *waits)] = tx.all("SELECT wanted, answered, leased_until, due_at FROM witnessing")
    # One that is further off than any is ever set was set before the clock was put back.
    is_leased, is_early = (0 < until - now.seconds <= 2 * LEASE for until in waits)
    claim = _Claim(policy, wanted, answered < wanted)
    is_due = claim.is_wanted or (not is_early and _behind(tx, claim, log.read_checkpoint(tx).size, now))
    return claim if is_due and not is_leased else None


def _claim(tx: Tx, now: Instant) -> _Claim | None:
    tx.lock("witnessing", "witnessing")
    if claim := _due(tx, now):
        tx.execute("UPDATE witnessing SET leased_until = ?", now.seconds + LEASE)
    return claim


def _behind(tx: Tx, claim: _Claim, size: int, now: Instant) -> list[Standing]:
    return [
        each
        for each in standings(tx, claim.policy)
        if each.size != size and (claim.is_wanted or not each.is_resting(now))
    ]


def _head_and_witnesses(tx: Tx, claim: _Claim, keyring: Keyring, now: Instant) -> tuple[str, list[Standing]]:
    head = log.read_checkpoint(tx)
    return head.signed(keyring.live_keys(tx)), _behind(tx, claim, head.size, now)


def _finish(
    tx: Tx, claim: _Claim, note: str, replies: list[tuple[Standing, Cosignature | Failure]], now: Instant
) -> None:
    tx.execute(
        """UPDATE witnessing SET leased_until = 0, due_at = ?,
               answered = CASE WHEN answered < ? THEN ? ELSE answered END""",
        *(now.seconds + INTERVAL, claim.wanted, claim.wanted),
    )
    new_from = size = Note.parse(note).checkpoint.size
    for before, reply in replies:
        if isinstance(reply, Failure):
            save_standing(tx, before.after_failing(reply, now))
        else:
            save_standing(tx, before.after_cosigning(size, reply.time))
            note, new_from = note + reply.line, min(new_from, before.size)
    if keep_note(tx, note, claim.policy, new_from, now):
        release_holds(tx, size)
