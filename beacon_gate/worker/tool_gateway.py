"""Sending a task's steps to its environment, outside any transaction, and ending the sessions that are over.

A step is durable as `running` before it is sent, and only the request that made it so sends it. So nothing
is sent twice: if this process dies, its hold lapses, and any node records the outcome as unknown.
"""

import asyncio
import logging
from collections.abc import Coroutine
from functools import cached_property, partial
from typing import Any, NamedTuple

import httpx2

from beacon_gate.environments.registry import find_environment
from beacon_gate.environments.session import Handle, Session, new_transport
from beacon_gate.environments.wire import EnvironmentFault
from beacon_gate.errors import BeaconGateError
from beacon_gate.ops.gate import Gate
from beacon_gate.protocol.encoding import new_id
from beacon_gate.protocol.limits import RESULT_WAIT
from beacon_gate.protocol.tool_calls import Cause, Result
from beacon_gate.store.interface import Tx, Unavailable
from beacon_gate.study.tool_calls import Host, Job, StepState, finished
from beacon_gate.study.tool_tasks import (
    Held,
    TaskKey,
    held_tasks,
    is_recording,
    load_task,
    record_fault,
    record_result,
    renew_hold,
    shorten_hold,
)

INTERVAL = 1

_CUT_SHORT = Result(outcome="unknown", text="The run's time ran out. The call may have had its effect.")
_log = logging.getLogger(__name__)


class _Outcome(NamedTuple):
    result: Result | None = None
    fault: Cause | None = None
    was_sent: bool = False


class ToolGateway:
    def __init__(self, gate: Gate, *, is_one_of_several: bool = False) -> None:
        self._gate = gate
        self.host = Host(new_id("hst"), is_one_of_several)
        self._processes: dict[TaskKey, Session] = {}
        self._jobs: dict[TaskKey, asyncio.Task[StepState | None]] = {}
        self._closing: set[asyncio.Task[None]] = set()

    async def perform(self, job: Job) -> StepState | None:
        """None if it is not done yet, or if the store must be asked how it ended. It goes on regardless."""
        self._jobs[job.key] = running = asyncio.create_task(self._perform(job))
        await asyncio.wait([running], timeout=RESULT_WAIT)
        return running.result() if running.done() and not running.cancelled() else None

    async def run(self) -> None:
        while True:
            await asyncio.sleep(INTERVAL)
            try:
                await self.tend()
            except Exception as error:
                is_expected = isinstance(error, BeaconGateError)
                _log.warning("Sessions with tools will be tended later: %s", error, exc_info=not is_expected)

    async def tend(self) -> None:
        """Renew this process's holds, and let go of each task that is over, erased or without a live host."""
        store, now, own = self._gate.store, self._gate.clock(), {*self._processes, *self._jobs}
        if own:
            await store.write(partial(self._renew, own, set(self._jobs)))
        held = await store.read(lambda tx: held_tasks(tx, now))
        for each in held:
            if each.task.is_held_too_long(self._gate.clock()):
                await store.write(partial(shorten_hold, task=each.task, now=self._gate.clock()))
            if each.task.has_lapsed(now) or (each.is_over and each.task.host in (None, self.host.id)):
                self._drop(each.task.key)
                if abandoned := await store.write(partial(self._let_go, each)):
                    self._in_background(abandoned.aclose())
        for key in own - {each.task.key for each in held}:
            if key in self._processes or not await store.read(partial(is_recording, run_id=key.run_id)):
                self._drop(key)

    async def stop(self) -> None:
        """Each task that loses its process, or its running step, is a fault at once."""
        own, store = {*self._processes, *self._jobs}, self._gate.store
        for key in own:
            self._drop(key)
        try:
            for each in await store.read(lambda tx: held_tasks(tx, self._gate.clock())) if own else ():
                if each.task.host == self.host.id:
                    await store.write(partial(self._let_go, each, is_stopping=True))
        except BeaconGateError as error:
            _log.warning("Tasks with tools will become faults when their holds lapse: %s", error)
        await asyncio.gather(*self._closing, return_exceptions=True)
        if "_transport" in vars(self):
            await self._transport.aclose()

    @cached_property
    def _transport(self) -> httpx2.AsyncHTTPTransport:
        return new_transport()

    async def _perform(self, job: Job) -> StepState | None:
        session = self._session(job)
        is_kept = False
        try:
            outcome = await _send(job, session) if session else _Outcome(fault="session_lost")
            while True:
                try:
                    state = await self._gate.store.write(
                        partial(self._record, job, outcome, session.handle if session else None)
                    )
                    break
                except Unavailable:  # Until it is durable, the result exists only here.
                    await asyncio.sleep(INTERVAL)
            is_kept = state is not None and state["tool"] is not None and not state["fault"]
            return state
        finally:
            if self._jobs.get(job.key) is asyncio.current_task():
                del self._jobs[job.key]
            if session and not is_kept:
                self._processes.pop(job.key, None)
                self._in_background(session.aclose())

    def _session(self, job: Job) -> Session | None:
        if job.handle and job.environment.access.url:
            return Session(job.environment, self._transport, job.handle)
        if not job.is_first:
            return self._processes.get(job.key)
        session = Session(job.environment, self._transport)
        if job.environment.access.command:
            self._processes[job.key] = session
        return session

    def _record(self, job: Job, outcome: _Outcome, handle: Handle | None, tx: Tx) -> StepState | None:
        tx.lock("actors", job.actor_id)
        task, now, result = load_task(tx, job.key), self._gate.clock(), outcome.result
        if (task.host, task.running) != (self.host.id, job.state["number"]) or not is_recording(
            tx, task.run_id
        ):
            return None
        if outcome.fault:
            result = record_fault(tx, task, outcome.fault, now, was_sent=outcome.was_sent)
        else:
            if handle:
                task.keep_handle(handle, self._gate.secrets)
            record_result(tx, task, result, now)
        task.save(tx)
        return finished(job.state, result, task.fault)

    def _renew(self, own: set[TaskKey], busy: set[TaskKey], tx: Tx) -> None:
        for key in sorted(own):
            renew_hold(tx, key, self.host.id, is_busy=key in busy, now=self._gate.clock())

    def _let_go(self, held: Held, tx: Tx, *, is_stopping: bool = False) -> Session | None:
        """Returns a session at a URL, which is then to be closed."""
        tx.lock("actors", held.actor_id)
        task, now, secrets = load_task(tx, held.task.key), self._gate.clock(), self._gate.secrets
        is_lost = is_stopping or task.has_lapsed(now)
        if task.environment is None or not (is_lost or held.is_over):
            return None
        environment, handle = find_environment(tx, task.environment, secrets), task.handle(secrets)
        if is_recording(tx, task.run_id):
            if is_lost:
                record_fault(tx, task, "gate_stopped", now)
            elif task.running:  # The agent chose when to call, so this is no fault.
                record_result(tx, task, _CUT_SHORT, now)
        task.release()
        task.save(tx)
        return Session(environment, self._transport, handle) if environment and handle else None

    def _drop(self, key: TaskKey) -> None:
        if job := self._jobs.pop(key, None):
            job.cancel()
        if session := self._processes.pop(key, None):
            self._in_background(session.aclose())

    def _in_background(self, closing: Coroutine[Any, Any, None]) -> None:
        self._closing.add(task := asyncio.create_task(closing))
        task.add_done_callback(self._closing.discard)


async def _send(job: Job, session: Session) -> _Outcome:
    """The tools are compared with the plan's as the session begins, and again as it ends."""
    is_end, was_sent = job.state["tool"] is None, False
    try:
        if job.is_first or is_end:
            await session.require(job.pinned)
        if job.tool is None:
            return _Outcome()
        was_sent = True
        result = await session.call(job.tool, job.arguments)
        if is_end and "cut" in result:
            raise EnvironmentFault("too_large", "The result of a task's check is too long to be matched.")
        return _Outcome(result)
    except EnvironmentFault as fault:
        _log.warning("The environment %s failed in a task. %s", job.environment.name, fault)
        return _Outcome(fault=fault.cause, was_sent=was_sent and fault.was_delivered)
