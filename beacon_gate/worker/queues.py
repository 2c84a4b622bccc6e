"""DBOS, which delivers each unfinished job to one worker, within the limits, and again after a crash.

It holds nothing but the jobs' IDs, and `reconcile` makes its queues agree with the jobs table. So its state
may be lost at any time, and is in no backup.
"""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import sqlalchemy
from dbos import DBOS, DBOSConfig, SetEnqueueOptions, SetWorkflowID

from beacon_gate.fleet.job_lease import WorkerState
from beacon_gate.fleet.jobs import RETRIES, Delivery, Kind, deliver_again, due_deliveries
from beacon_gate.fleet.workers import heartbeats
from beacon_gate.store.interface import Store, StoreError

DATABASE_FILE = "queues.sqlite3"
REGRESSION_RUNS_AT_ONCE = 5
RUNS_AT_ONCE = 2
"""In each workspace."""

_LIMITS: dict[Kind, dict[str, Any]] = {
    "gate": {"global_concurrency": REGRESSION_RUNS_AT_ONCE},
    "replay": {"global_concurrency": REGRESSION_RUNS_AT_ONCE},
    "run": {"partition_concurrency": RUNS_AT_ONCE, "worker_concurrency": 8},
}
_UNFINISHED = ("ENQUEUED", "PENDING")
_STOP_PATIENCE = 5
_CONNECTIONS = 5
_GRACE = 2
"""Seconds in which a live worker sees for itself that its job has ended."""


class Queues:
    def __init__(self, store: Store, workflow: Callable[[str, int], None]) -> None:
        self._store, self._workflow = store, workflow
        self._unwanted_since: dict[str, float] = {}
        self._queues = {
            kind: DBOS.register_queue(kind, **limits, polling_interval_sec=0.5, on_conflict="always_update")
            for kind, limits in _LIMITS.items()
        }

    def reconcile(self) -> None:
        """Any number of workers may do this at once."""
        # In this order: a job ends before its workflow does, so one that is still due was not finished by it.
        listed = DBOS.list_workflows(load_input=False, load_output=False)
        statuses = {each.workflow_id: each.status for each in listed}
        known = self._store.read_blocking(heartbeats)
        # Held by a worker that was taken for dead, took this job, and then did die.
        stranded = {
            each.workflow_id for each in listed if each.status == "PENDING" and each.executor_id not in known
        }
        for delivery in self._store.read_blocking(due_deliveries):
            status = statuses.pop(workflow_id := f"{delivery.job_id}.{delivery.number}", None)
            if status is None:
                self._enqueue(workflow_id, delivery)
            elif status not in _UNFINISHED or workflow_id in stranded:
                self._store.write_blocking(partial(deliver_again, delivery=delivery))
        self._drop(statuses)
        for kind in self._queues:
            DBOS.wake_queue(kind)

    def _enqueue(self, workflow_id: str, delivery: Delivery) -> None:
        partition = delivery.workspace_id if delivery.kind == "run" else None
        with SetWorkflowID(workflow_id), SetEnqueueOptions(queue_partition_key=partition):
            self._queues[delivery.kind].enqueue(self._workflow, delivery.job_id, delivery.number)

    def _drop(self, unwanted: Mapping[str, str]) -> None:
        """One that a dead worker holds would keep its place within the limits for good."""
        now = time.monotonic()
        self._unwanted_since = {each: self._unwanted_since.get(each, now) for each in unwanted}
        stale = [each for each, since in self._unwanted_since.items() if now - since >= _GRACE]
        if held := [each for each in stale if unwanted[each] in _UNFINISHED]:
            DBOS.cancel_workflows(held)
        if ended := [each for each in stale if unwanted[each] not in _UNFINISHED]:
            DBOS.delete_workflows(ended)


@contextmanager
def running_queues(worker: WorkerState, perform: Callable[[str, int], None]) -> Iterator[Queues]:
    """Once in a process. `perform(job_id, delivery)` is tried again if it raises."""
    logging.getLogger("dbos").addHandler(logging.NullHandler())  # Or it would add one of its own.

    @DBOS.step(name="perform", retries_allowed=True, max_attempts=1 + RETRIES)
    def step(job_id: str, delivery: int) -> None:
        perform(job_id, delivery)

    @DBOS.workflow(name="deliver")
    def deliver(job_id: str, delivery: int) -> None:
        step(job_id, delivery)

    DBOS(config=_config(worker))
    try:
        try:
            DBOS.launch()
            queues = Queues(worker.store, deliver)
        except sqlalchemy.exc.DBAPIError as error:
            reason = str(error.orig).partition("\n")[0].rstrip(".")
            raise StoreError(
                f"The queue of jobs, which has a schema of its own, cannot be opened: {reason}."
            ) from None
        yield queues
    finally:
        DBOS.destroy(workflow_completion_timeout_sec=_STOP_PATIENCE)


def _config(worker: WorkerState) -> DBOSConfig:
    """The version is fixed, and the executor is the worker's name, so that a restart takes up its jobs."""
    settings = worker.settings
    config: DBOSConfig = {
        "name": "beacon-gate",
        "application_version": "1",
        "executor_id": worker.name,
        "log_level": "CRITICAL",
        "use_listen_notify": False,
        "sys_db_pool_size": _CONNECTIONS,
    }
    if not settings.database_url:
        for earlier in settings.data_dir.glob(f"{DATABASE_FILE}*"):  # Only this worker has used it.
            earlier.unlink()
        (path := settings.data_dir / DATABASE_FILE).touch(mode=0o600)
        return {**config, "system_database_url": f"sqlite:///{path}"}
    [(schema,)] = worker.store.read_blocking(lambda tx: tx.all("SELECT current_schema()"))
    engine = _postgres_engine(settings.database_url.get_secret_value())
    return {**config, "system_database_engine": engine, "dbos_system_schema": f"{schema}_dbos"}


def _postgres_engine(url: str) -> sqlalchemy.Engine:
    """The URL goes to libpq as it is, as the store's does. SQLAlchemy would read it by other rules."""
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        connect_args={
            "connect_timeout": 10,
            "client_encoding": "UTF8",
            "fallback_application_name": "beacon-gate-queues",
        },
        pool_size=_CONNECTIONS,
        max_overflow=0,
        pool_pre_ping=True,
    )

    @sqlalchemy.event.listens_for(engine, "do_connect")
    def give_url(_dialect: object, _record: object, arguments: list[str], _options: object) -> None:
        arguments[:] = [url]

    @sqlalchemy.event.listens_for(engine, "connect")
    def limit_idleness(connection: Any, _: object) -> None:
        """A worker that is paused must not keep the queue locked."""
        connection.execute("SET idle_in_transaction_session_timeout = '60s'")
        connection.commit()

    return engine
