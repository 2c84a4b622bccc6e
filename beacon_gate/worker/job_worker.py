"""A process that runs the harness's jobs: `beacon-gate worker`, and a SQLite server's own child."""

import logging
import logging.config
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import closing, suppress
from functools import partial

from beacon_gate.errors import BeaconGateError
from beacon_gate.files import make_private_folder
from beacon_gate.fleet import workers
from beacon_gate.fleet.delivery import perform_delivery
from beacon_gate.fleet.job_lease import WorkerState
from beacon_gate.fleet.jobs import due_deliveries
from beacon_gate.fleet.models import chosen_models
from beacon_gate.ledger.keyring import Keyring, ensure_signing_key
from beacon_gate.logs import logging_config
from beacon_gate.ops.gate import open_store, secrets_key, system_clock
from beacon_gate.settings import Settings
from beacon_gate.worker import child_worker
from beacon_gate.worker.queues import Queues, running_queues

IDLE_LIFE = 300
"""Seconds after its last job at which a server's own worker ends."""

_LOOK_INTERVAL = 0.2
_PAUSE_AFTER_FAILURE = 2

_log = logging.getLogger("beacon_gate.worker")


class NameTaken(BeaconGateError):
    """Another process on this machine is the worker of this name."""


def work(settings: Settings, name: str, stop: threading.Event, idle_life: float = float("inf")) -> None:
    """Until `stop`, SIGTERM, SIGINT or SIGHUP. Its unfinished jobs then go back to the queue."""
    logging.config.dictConfig(logging_config())
    chosen_models(settings)
    # Under `nohup` it stays ignored, and a command already turns it into SIGTERM.
    hangup = (signal.SIGHUP,) if signal.getsignal(signal.SIGHUP) is signal.SIG_DFL else ()
    for number in (signal.SIGINT, signal.SIGTERM, *hangup):
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    make_private_folder(settings.data_dir)
    with child_worker.name_taken(settings.data_dir, name) as is_mine:
        if not is_mine:
            raise NameTaken(f"A worker named {name} is running here. Give this one another --name.")
        with closing(open_store(settings, create=True)) as store:
            secrets = secrets_key(settings, store)
            store.write_blocking(lambda tx: ensure_signing_key(tx, secrets, system_clock()))
            worker = WorkerState(name, settings, store, secrets, Keyring(secrets), system_clock)
            store.write_blocking(lambda tx: workers.beat(tx, name, system_clock()))  # Before it takes a job.
            with running_queues(worker, partial(perform_delivery, worker, stop)) as queues:
                _log.info("The worker %s is ready.", name)
                _keep_up(worker, queues, stop, idle_life)
            store.write_blocking(lambda tx: workers.sign_off(tx, name))
    _log.info("The worker %s has stopped.", name)


def _keep_up(worker: WorkerState, queues: Queues, stop: threading.Event, idle_life: float) -> None:
    store, due_before, silences = worker.store, None, workers.Silences()
    next_beat = last_busy = time.monotonic()
    while not stop.is_set() and time.monotonic() < last_busy + idle_life:
        try:
            due, now = store.read_blocking(due_deliveries), time.monotonic()
            if is_beat_due := now >= next_beat:
                store.write_blocking(lambda tx: workers.beat(tx, worker.name, worker.clock()))
                next_beat = now + workers.HEARTBEAT
            if is_beat_due or due != due_before:
                queues.reconcile()
            if is_beat_due:
                _take_over_from_the_dead(worker, silences)
            due_before, last_busy = due, now if due else last_busy
        except Exception as error:
            _log.warning("The worker will try again: %s", str(error).partition("\n")[0])
            stop.wait(_PAUSE_AFTER_FAILURE)
        stop.wait(_LOOK_INTERVAL)
    stop.set()


def _take_over_from_the_dead(worker: WorkerState, silences: workers.Silences) -> None:
    heard = worker.store.read_blocking(workers.heartbeats)
    heard.pop(worker.name, None)
    for name, seen_at in silences.dead(heard):
        if count := worker.store.write_blocking(partial(workers.take_over, name=name, seen_at=seen_at)):
            _log.warning("The worker %s is silent. Its jobs went back to the queue: %s.", name, count)


def _work_for_server() -> None:
    os.nice(10)
    settings, stop = pickle.load(sys.stdin.buffer), threading.Event()

    def stop_with_server() -> None:
        os.read(sys.stdin.fileno(), 1)
        stop.set()

    threading.Thread(target=stop_with_server, daemon=True).start()
    try:
        with suppress(NameTaken):
            work(settings, child_worker.NAME, stop, IDLE_LIFE)
    except BeaconGateError as error:
        _log.error("The worker could not go on. %s", error)
        sys.exit(1)


if __name__ == "__main__":
    _work_for_server()
