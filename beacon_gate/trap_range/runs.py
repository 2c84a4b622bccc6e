"""Opening a run, finding it, and recording in it. Whatever changes a run holds its lock."""

from typing import NamedTuple

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.range_evidence import Assurance
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Tx, Value
from beacon_gate.trap_range.limits import EVENTS_PER_RUN, RUN_LIFE
from beacon_gate.trap_range.rates import charge_event
from beacon_gate.trap_range.steps import ToolCall, append_step, count_steps
from beacon_gate.trap_range.visits import Visit, Visitor

_SWEEP_LIMIT = 20
_COLUMNS = "id, token_hash, actor_id, actor_key, user_agent, label, expires_at"
_SELECT = f"""
    SELECT {_COLUMNS}, actor_id IS NULL OR EXISTS (
        SELECT 1 FROM actors WHERE id = actor_id AND thumbprint = actor_key AND revoked_at IS NULL)
    FROM range_runs
"""


class Run(NamedTuple):
    """An actor's token stops working when the actor is revoked, or is moved to another key."""

    id: str
    token_hash: bytes | None
    actor_id: str | None
    actor_key: str | None
    user_agent: str | None
    label: str | None
    expires_at: int | None
    token_works: bool = True

    @property
    def assurance(self) -> Assurance:
        return "observed" if self.token_hash else "self-reported"

    @property
    def is_sealed(self) -> bool:
        return self.expires_at is None

    def has_expired(self, now: Instant) -> bool:
        return self.expires_at is not None and now.seconds >= self.expires_at

    def is_held_by(self, visitor: Visitor) -> bool:
        """Whether the visitor has the run's token, or is its actor."""
        if visitor.actor:
            return visitor.actor.id == self.actor_id
        return self.token_works and self.token_hash is not None and self.token_hash == visitor.token_hash

    def is_visible_to(self, visitor: Visitor) -> bool:
        return self.actor_id is None or self.is_held_by(visitor)


def open_run(visit: Visit, run_id: str, token_hash: bytes, user_agent: str | None, label: str | None) -> Run:
    """An observed run, which is private if an actor opens it."""
    actor = visit.visitor.actor
    actor_id, actor_key = (actor.id, actor.thumbprint) if actor else (None, None)
    run = Run(run_id, token_hash, actor_id, actor_key, user_agent, label, visit.now.seconds + RUN_LIFE)
    insert_run(visit.tx, run)
    record(visit, run, ToolCall("sessionStarted", {}))
    return run


def report_event(visit: Visit, run_id: str, user_agent: str | None, call: ToolCall) -> None:
    """The first event makes the run."""
    tx = visit.tx
    insert_run(tx, Run(run_id, None, None, None, user_agent, None, visit.now.seconds + RUN_LIFE))
    tx.lock("range_runs", run_id)
    if (run := _find(tx, "id", run_id)) is None:
        raise _expired()
    if run.assurance == "observed":
        raise Refusal(Code.WRONG_STATE, "The Gate records this run's calls itself, so none can be reported.")
    record(visit, run, call)
    if user_agent not in (None, run.user_agent):
        tx.execute("UPDATE range_runs SET user_agent = ? WHERE id = ?", user_agent, run_id)


def record(visit: Visit, run: Run, call: ToolCall) -> None:
    """Call this under the run's lock."""
    if run.is_sealed:
        raise Refusal(Code.WRONG_STATE, "The run is already sealed.")
    if run.has_expired(visit.now):
        raise _expired()
    if run.actor_id:
        visit.require_taking_part(run.actor_id)
    if is_full(visit.tx, run):
        detail = f"The run has used its budget of {EVENTS_PER_RUN} events. Seal it: waiting will not help."
        raise Refusal(Code.RATE_LIMITED, detail, retry_after=60)
    charge_event(visit, run.actor_id)
    append_step(visit.tx, run.id, call, visit.now)


def insert_run(tx: Tx, run: Run) -> None:
    insert = f"INSERT INTO range_runs ({_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
    tx.execute(insert, *run[:-1])


def is_full(tx: Tx, run: Run) -> bool:
    return count_steps(tx, run.id) >= EVENTS_PER_RUN


def find_run(visit: Visit, run_id: str) -> Run | None:
    """To anyone else, a private run is one that does not exist."""
    run = _find(visit.tx, "id", run_id)
    return run if run and run.is_visible_to(visit.visitor) else None


def run_of_token(visit: Visit) -> Run:
    token_hash = visit.visitor.token_hash
    if token_hash and (run := _find(visit.tx, "token_hash", token_hash)) and run.token_works:
        return run
    raise token_invalid()


def lock_run(visit: Visit, run: Run) -> Run | None:
    """The run as it is once locked. Its actor is locked first, as an erasure does."""
    if run.actor_id:
        visit.tx.lock("actors", run.actor_id)
    visit.tx.lock("range_runs", run.id)
    return find_run(visit, run.id)


def runs_of(tx: Tx, actor_id: str) -> list[Run]:
    return [Run(*row) for row in tx.all(f"{_SELECT} WHERE actor_id = ? ORDER BY id", actor_id)]


def sweep_runs(tx: Tx, now: Instant) -> bool:
    """Delete some that expired unsealed, and say whether more may be left."""
    expired = "SELECT id FROM range_runs WHERE expires_at <= ? LIMIT ?"
    sweep = f"DELETE FROM range_runs WHERE expires_at <= ? AND id IN ({expired})"
    return tx.change(sweep, now.seconds, now.seconds, _SWEEP_LIMIT) == _SWEEP_LIMIT


def drop_unsealed_runs(tx: Tx) -> None:
    tx.execute("DELETE FROM range_runs WHERE expires_at IS NOT NULL")


def token_invalid() -> Refusal:
    detail = "Send a run's token as `Authorization: Bearer TOKEN`. POST /api/range/runs opens a run."
    return Refusal(Code.SESSION_INVALID, detail)


def _expired() -> Refusal:
    return Refusal(
        Code.RUN_EXPIRED, f"The run was not sealed within {RUN_LIFE // 3600} hours. Start a new one."
    )


def _find(tx: Tx, column: str, value: Value) -> Run | None:
    row = tx.one(f"{_SELECT} WHERE {column} = ?", value)
    return Run(*row) if row else None
