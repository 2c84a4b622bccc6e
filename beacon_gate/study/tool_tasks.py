"""A task with tools, as rows and events: who holds its session, and recording what its environment did.

Whatever changes a task holds its actor's lock.
"""

import json
from dataclasses import dataclass
from typing import Literal, NamedTuple

from beacon_gate.environments.session import Handle
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.events import EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.protocol.tool_calls import CAUSES, Cause, Result
from beacon_gate.store.interface import Tx
from beacon_gate.study.events import append_event

LEASE = 10
"""Seconds after which a host that has not renewed its hold is taken for dead."""

_COLUMN = "tool_tasks.encrypted_handle"
_CHANGING = ("steps", "running", "state", "fault", "environment", "host", "held_until", "encrypted_handle")
_COLUMNS = ", ".join(("run_id", "task_id", *_CHANGING))
_SELECT = f"SELECT {_COLUMNS} FROM tool_tasks"
_SAVE = f"""INSERT INTO tool_tasks ({_COLUMNS}) VALUES (?, ?{", ?" * len(_CHANGING)})
            ON CONFLICT (run_id, task_id) DO UPDATE
            SET {", ".join(f"{each} = excluded.{each}" for each in _CHANGING)}"""


class TaskKey(NamedTuple):
    run_id: str
    task_id: str


@dataclass
class ToolTask:
    """A row of `tool_tasks`."""

    run_id: str
    task_id: str
    steps: int = 0
    running: int | None = None
    state: Literal["open", "ending", "ended"] = "open"
    fault: Cause | None = None
    environment: str | None = None
    host: str | None = None
    held_until: int | None = None
    encrypted_handle: bytes | None = None

    @property
    def key(self) -> TaskKey:
        return TaskKey(self.run_id, self.task_id)

    @property
    def has_session(self) -> bool:
        """One that is only reserved has not begun."""
        return self.host is not None or self.encrypted_handle is not None

    def has_lapsed(self, now: Instant) -> bool:
        return self.held_until is not None and self.held_until < now.seconds

    def is_held_too_long(self, now: Instant) -> bool:
        """The clock has been put back since its hold was renewed."""
        return self.held_until is not None and self.held_until > now.seconds + 2 * LEASE

    def handle(self, key: SecretsKey) -> Handle | None:
        stored = self.encrypted_handle
        return Handle(*json.loads(key.decrypt(stored, column=_COLUMN))) if stored else None

    def keep_handle(self, handle: Handle, key: SecretsKey) -> None:
        """Any node can then go on, so the task needs no host."""
        self.host = self.held_until = None
        self.encrypted_handle = self.encrypted_handle or key.encrypt(
            json.dumps(handle).encode(), column=_COLUMN
        )

    def release(self) -> None:
        self.environment = self.host = self.held_until = self.encrypted_handle = None

    def add_event(self, tx: Tx, kind: EventType, data: JsonObject, now: Instant) -> int:
        return append_event(tx, self.run_id, kind, {"task_id": self.task_id, **data}, now).seq

    def save(self, tx: Tx) -> None:
        tx.execute(_SAVE, *vars(self).values())


class Held(NamedTuple):
    """A task that has a session. `is_over` once its study has closed, or its run has passed its deadline.

    The check of a task that was ended in time may go on past the deadline.
    """

    task: ToolTask
    actor_id: str
    is_over: bool


def load_task(tx: Tx, key: TaskKey) -> ToolTask:
    """One that has not begun has no row until it is saved."""
    return ToolTask(*(tx.one(f"{_SELECT} WHERE run_id = ? AND task_id = ?", *key) or key))


def tasks_of(tx: Tx, run_id: str) -> list[ToolTask]:
    return [ToolTask(*row) for row in tx.all(f"{_SELECT} WHERE run_id = ?", run_id)]


def held_tasks(tx: Tx, now: Instant) -> list[Held]:
    rows = tx.all(
        f"""SELECT {_COLUMNS}, actor_id, deadline_at, status FROM tool_tasks JOIN runs ON runs.id = run_id
            JOIN actors ON actors.id = actor_id JOIN studies ON studies.id = study_id
            WHERE environment IS NOT NULL"""
    )
    return [
        Held(task, actor_id, status == "closed" or (now.seconds > deadline_at and task.state == "open"))
        for *row, actor_id, deadline_at, status in rows
        for task in [ToolTask(*row)]
    ]


def renew_hold(tx: Tx, key: TaskKey, host: str, *, is_busy: bool, now: Instant) -> None:
    """A step that the store has as running, and that its host knows nothing of, is left to lapse."""
    tx.execute(
        f"""UPDATE tool_tasks SET held_until = ?
            WHERE run_id = ? AND task_id = ? AND host = ? {"" if is_busy else "AND running IS NULL"}""",
        *(now.seconds + LEASE, *key, host),
    )


def shorten_hold(tx: Tx, task: ToolTask, now: Instant) -> None:
    """Its host, if it lives, has the usual time to renew it."""
    shorten = "UPDATE tool_tasks SET held_until = ? WHERE run_id = ? AND task_id = ? AND held_until = ?"
    tx.execute(shorten, now.seconds + LEASE, *task.key, task.held_until)


def forget_hosts(tx: Tx) -> None:
    """For a restored store. Its sessions may have gone on since, and its permits may have been spent."""
    tx.execute("UPDATE tool_tasks SET host = '', held_until = 0 WHERE environment IS NOT NULL")
    tx.execute("UPDATE tool_calls SET permit_id = NULL WHERE sent = 0")


def is_recording(tx: Tx, run_id: str) -> bool:
    """A study's close fixes each chain in the log, and an erasure leaves none."""
    row = tx.one(
        """SELECT status FROM runs JOIN actors ON actors.id = actor_id JOIN studies ON studies.id = study_id
           WHERE runs.id = ?""",
        run_id,
    )
    return row == ("open",)


def record_result(tx: Tx, task: ToolTask, result: Result | None, now: Instant) -> None:
    """Of the running step. That of a task's end is its check's, if it has one."""
    if task.state == "ending":
        task.add_event(tx, EventType.TASK_ENDED, {"check": result}, now)
        task.state = "ended"
        task.release()
    else:
        seq = task.add_event(tx, EventType.CALL_RETURNED, {"number": task.running, "result": result}, now)
        returned = "UPDATE tool_calls SET returned = ? WHERE run_id = ? AND task_id = ? AND number = ?"
        tx.execute(returned, seq, *task.key, task.running)
    task.running = None


def record_fault(
    tx: Tx, task: ToolTask, cause: Cause, now: Instant, *, was_sent: bool = True
) -> Result | None:
    """It ends the session and any running step, whose result it returns. The task makes no more calls."""
    task.add_event(tx, EventType.TASK_FAULTED, {"cause": cause}, now)
    task.fault, result = cause, None
    if task.running and task.state == "open":
        effect = (
            "The call may have had its effect, and is not made again."
            if was_sent
            else "The call was not made."
        )
        result = Result(outcome="unknown" if was_sent else "not_made", text=f"{CAUSES[cause]} {effect}")
    if task.running:
        record_result(tx, task, result, now)
    task.release()
    return result
