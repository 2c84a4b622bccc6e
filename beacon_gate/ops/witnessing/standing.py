"""How it has gone with each witness, and when one that failed is asked again."""

from typing import Literal, NamedTuple

from beacon_gate.ops.witnessing.policy import askable
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import CLOCK_ALLOWANCE
from beacon_gate.protocol.witness_policy import Policy, Witness
from beacon_gate.store.interface import Tx

Cause = Literal["unreachable", "slow", "unknown_log", "unknown_key", "conflict", "refused", "bad_reply"]

FIRST_PAUSE, LONGEST_PAUSE = 10, 300
"""Seconds after a failure. Each further one doubles the pause."""

_COLUMNS = "size, cosigned_at, failures, retry_at, cause, detail"


class Failure(NamedTuple):
    cause: Cause
    detail: str
    """What went wrong, and what to do about it."""


class Standing(NamedTuple):
    """`size` and `cosigned_at` are of its last cosignature. `cause` is None unless the last try failed."""

    witness: Witness
    size: int = 0
    cosigned_at: int | None = None
    failures: int = 0
    retry_at: int = 0
    cause: Cause | None = None
    detail: str | None = None

    def is_resting(self, now: Instant) -> bool:
        """A pause that ends further off than any is ever set began before the clock was put back."""
        return 0 < self.retry_at - now.seconds <= LONGEST_PAUSE + CLOCK_ALLOWANCE

    def after_cosigning(self, size: int, time: int) -> "Standing":
        return Standing(self.witness, size, time)

    def after_failing(self, failure: Failure, now: Instant) -> "Standing":
        retry_at = now.seconds + min(FIRST_PAUSE << min(self.failures, 16), LONGEST_PAUSE)
        return Standing(self.witness, self.size, self.cosigned_at, self.failures + 1, retry_at, *failure)


def standings(tx: Tx, policy: Policy) -> list[Standing]:
    rows = {vkey: rest for vkey, *rest in tx.all(f"SELECT vkey, {_COLUMNS} FROM witnesses")}
    return [Standing(witness, *rows.get(str(witness.key), ())) for witness in askable(policy)]


def save_standing(tx: Tx, standing: Standing) -> None:
    tx.execute("DELETE FROM witnesses WHERE vkey = ?", vkey := str(standing.witness.key))
    tx.execute(f"INSERT INTO witnesses (vkey, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)", vkey, *standing[1:])
