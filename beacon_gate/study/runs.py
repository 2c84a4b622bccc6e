"""Creating, starting and reading runs. Whatever changes a run holds its actor's lock."""

import os
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from beacon_gate.identity.actors import Actor
from beacon_gate.protocol.encoding import new_ordered_id, new_salt
from beacon_gate.protocol.events import EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import RUN_TIME_LIMIT
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Tx
from beacon_gate.study import records
from beacon_gate.study.events import append_event, begin_events, read_events

DeclaredMode = Literal["human", "agent", "human_with_agent", "script", "undisclosed"]
Policy = Literal["study_all", "protected"]
Status = Literal["created", "started", "sealed", "expired"]

RUN_COLUMNS = """runs.id, run_number, declared_mode, policy_id, runs.created_at,
                 started_at_ms, deadline_at, counter, seal, actions.id"""
_SELECT = f"SELECT {RUN_COLUMNS} FROM runs LEFT JOIN actions ON run_id = runs.id"


class RunSummary(TypedDict):
    run_id: str
    status: Status
    run_number: int
    declared_mode: DeclaredMode
    policy_id: Policy
    created_at: int
    started_at: int | None
    deadline_at: int | None
    counter: int
    action_id: str | None


class Run(NamedTuple):
    id: str
    number: int
    declared_mode: DeclaredMode
    policy_id: Policy
    created_at: int
    started_at_ms: int | None = None
    deadline_at: int | None = None
    counter: int = 0
    seal: str | None = None
    action_id: str | None = None

    def status(self, now: Instant) -> Status:
        if self.seal is not None:
            return "sealed"
        if self.deadline_at is None:
            return "created"
        return "expired" if now.seconds > self.deadline_at else "started"

    def summary(self, now: Instant) -> RunSummary:
        return {
            "run_id": self.id,
            "status": self.status(now),
            "run_number": self.number,
            "declared_mode": self.declared_mode,
            "policy_id": self.policy_id,
            "created_at": self.created_at,
            "started_at": None if self.started_at_ms is None else Instant(self.started_at_ms).seconds,
            "deadline_at": self.deadline_at,
            "counter": self.counter,
            "action_id": self.action_id,
        }


def create_run(tx: Tx, actor: Actor, declared_mode: DeclaredMode, policy_id: Policy, now: Instant) -> Run:
    [(plan_digest, runs_before)] = tx.all(
        "SELECT plan_digest, (SELECT MAX(run_number) FROM runs WHERE actor_id = ?) FROM studies WHERE id = ?",
        actor.id,
        actor.study_id,
    )
    run = Run(new_ordered_id("run", now), (runs_before or 0) + 1, declared_mode, policy_id, now.seconds)
    tx.execute(
        """INSERT INTO runs (id, actor_id, run_number, declared_mode, policy_id, created_at)
           VALUES (?, ?, ?, ?, ?, ?)""",
        run.id,
        actor.id,
        run.number,
        declared_mode,
        policy_id,
        run.created_at,
    )
    created = {
        "salt": new_salt(),
        "study_id": actor.study_id,
        "plan_digest": plan_digest,
        "cohort": actor.cohort,
        "participant": actor.participant,
        "run_number": run.number,
        "declared_mode": declared_mode,
        "policy_id": policy_id,
    }
    begin_events(tx, run.id, created, now)
    return run


def start_run(tx: Tx, actor: Actor, run_id: str, now: Instant) -> Run:
    run = owned_run(tx, actor, run_id)
    deadline_at = now.seconds + RUN_TIME_LIMIT
    start = "UPDATE runs SET started_at_ms = ?, deadline_at = ? WHERE id = ? AND started_at_ms IS NULL"
    if not tx.change(start, now.ms, deadline_at, run.id):
        require_open(run, now)
        raise wrong_state(run, now, "The run has started. Read its task.")
    # The event holds the task as served, so the seed is never stored.
    served = {"task": records.draw_task(os.urandom(32)), "questions": records.questions()}
    append_event(tx, run.id, EventType.RUN_STARTED, {**served, "deadline_at": deadline_at}, now)
    return run._replace(started_at_ms=now.ms, deadline_at=deadline_at)


def served_task(tx: Tx, run: Run, now: Instant) -> tuple[records.Task, list[records.Question]]:
    if run.started_at_ms is None:
        raise _not_started(run, now)
    [started] = read_events(tx, run.id, after=1, limit=1)
    return started["data"]["task"], started["data"]["questions"]


def owned_run(tx: Tx, actor: Actor, run_id: str) -> Run:
    row = tx.one(f"{_SELECT} WHERE runs.id = ? AND actor_id = ?", run_id, actor.id)
    if row is None:
        raise Refusal(Code.NOT_FOUND, "You have no run with this ID. GET /v1/gate/runs lists yours.")
    return Run(*row)


def runs_of(tx: Tx, actor: Actor) -> list[Run]:
    return [Run(*row) for row in tx.all(f"{_SELECT} WHERE actor_id = ? ORDER BY run_number", actor.id)]


def require_open(run: Run, now: Instant) -> None:
    match run.status(now):
        case "created":
            raise _not_started(run, now)
        case "sealed":
            raise wrong_state(run, now, "The run is sealed. Read its assessment, or create another run.")
        case "expired":
            raise Refusal(Code.RUN_EXPIRED, "Create another run with POST /v1/gate/runs.")


def wrong_state(run: Run, now: Instant, detail: str) -> Refusal:
    return Refusal(Code.WRONG_STATE, detail, run_status=run.status(now))


def _not_started(run: Run, now: Instant) -> Refusal:
    return wrong_state(run, now, f"Start the run first, with POST /v1/gate/runs/{run.id}/start.")
