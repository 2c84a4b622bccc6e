"""Routes for datasets, suites, cases and the gates that replay them."""

import asyncio
import time

from beacon_gate.harness.service import cases, datasets, gates, promotion
from beacon_gate.harness.service.cases import CasePage, NewCase
from beacon_gate.harness.service.datasets import NewDataset, NewSuite
from beacon_gate.harness.service.gates import NewGate, NewReplay
from beacon_gate.harness.service.promotion import Promotion
from beacon_gate.harness.service.workspace import Page
from beacon_gate.protocol import control
from beacon_gate.protocol.fields import NoFields
from beacon_gate.protocol.limits import RESEARCH_BODY_BYTES
from beacon_gate.protocol.refusals import Code
from beacon_gate.server.control.routing import EXISTED, V1, Caller, keyed

LONGEST_WAIT = 600
"""Seconds for which a request waits for its gate. After that it is answered 202, and the gate goes on."""

_CASES, _GATES = f"{V1}/cases", f"{V1}/gates"
_CASE, _GATE = f"{_CASES}/{{caseId}}", f"{_GATES}/{{gateRunId}}"
_UNDER_WAY = (202, f"It is under way. Poll {_GATE}")


@keyed("GET", f"{V1}/datasets")
async def list_datasets(caller: Caller, page: Page) -> control.Datasets:
    """List the versions of datasets, with their checksums."""
    return await caller.read(datasets.list_datasets, page)


@keyed(
    "POST", f"{V1}/datasets", Code.CONFLICT, status=201, other_status=EXISTED, body_bytes=RESEARCH_BODY_BYTES
)
async def create_dataset(caller: Caller, dataset: NewDataset) -> control.Dataset:
    """Store a version of a dataset, which can then never change."""
    return caller.made(await caller.write(datasets.create_dataset, dataset))


@keyed("GET", f"{V1}/suites")
async def list_suites(caller: Caller, page: Page) -> control.Suites:
    """List the suites."""
    return await caller.read(datasets.list_suites, page)


@keyed("POST", f"{V1}/suites", Code.NOT_FOUND, status=201, other_status=EXISTED)
async def create_suite(caller: Caller, suite: NewSuite) -> control.Suite:
    """Turn a dataset's items into cases."""
    return caller.made(await caller.write(datasets.create_suite, suite))


@keyed("GET", _CASES, Code.NOT_FOUND)
async def list_cases(caller: Caller, page: CasePage) -> control.Cases:
    """List the regression cases, without their inputs."""
    return await caller.read(cases.list_cases, page)


@keyed("POST", _CASES, Code.NOT_FOUND, status=201, other_status=EXISTED)
async def create_case(caller: Caller, case: NewCase) -> control.Case:
    """Make a case of an input and an evaluator."""
    return caller.made(await caller.write(cases.create_case, case))


@keyed("POST", f"{_CASES}/from-trace", Code.NOT_FOUND, status=201, other_status=EXISTED)
async def promote_trace(caller: Caller, asked: Promotion) -> control.Case:
    """Make a case of a trace's redacted input and its assertion."""
    return caller.made(await caller.write(promotion.promote_trace, asked))


@keyed("GET", _CASE)
async def get_case(caller: Caller, _: NoFields) -> control.Case:
    """Read a case, without its input."""
    return await caller.read(cases.read_case, caller.params["caseId"])


@keyed("DELETE", _CASE)
async def delete_case(caller: Caller, _: NoFields) -> control.Deleted:
    """Take a case out of later gates."""
    return await caller.write(cases.delete_case, caller.params["caseId"])


@keyed("POST", f"{_CASE}/replay", other_status=_UNDER_WAY)
async def replay_case(caller: Caller, replay: NewReplay) -> control.Replay:
    """Put a case's input to its agent once, for a verdict of pass, fail or error."""
    case_id = caller.params["caseId"]
    gate = await _outcome(caller, await caller.write(gates.start_replay, case_id, replay), waits=True)
    return gates.as_replay(gate, case_id)


@keyed("GET", _GATES)
async def list_gates(caller: Caller, page: Page) -> control.Gates:
    """List the gates."""
    return await caller.read(gates.list_gates, page)


@keyed("POST", _GATES, Code.NOT_FOUND, status=201, other_status=_UNDER_WAY)
async def run_gate(caller: Caller, gate: NewGate) -> control.Gate:
    """Replay cases, and mark each that passed in the baseline and does not now as a regression."""
    waits = caller.cannot_poll or not caller.node.settings.database_url
    return await _outcome(caller, await caller.write(gates.start_gate, gate), waits=waits)


@keyed("GET", _GATE)
async def get_gate(caller: Caller, _: NoFields) -> control.Gate:
    """Read a gate or a replay and, once it has completed, its sealed result."""
    return await caller.read(gates.read_gate, caller.params["gateRunId"])


@keyed("POST", f"{_GATE}/cancel")
async def cancel_gate(caller: Caller, _: NoFields) -> control.Gate:
    """Stop a gate. One that has ended stays as it ended."""
    return await caller.write(gates.cancel_gate, caller.params["gateRunId"])


async def _outcome(caller: Caller, gate_id: str, *, waits: bool) -> control.Gate:
    """A client that would sooner poll says so as RFC 7240 has it."""
    caller.node.jobkeeper.wake()
    waits &= b"respond-async" not in caller.request.message.headers.get(b"prefer", b"").lower()
    deadline, pause = time.monotonic() + LONGEST_WAIT * waits, 0.05
    while True:
        gate = await caller.read(gates.read_gate, gate_id)
        if gate["finishedAt"] and waits:
            return gate
        if time.monotonic() >= deadline:
            caller.status = 202
            return gate
        await asyncio.sleep(pause := min(1.1 * pause, 1))


ROUTES = (
    list_datasets,
    create_dataset,
    list_suites,
    create_suite,
    list_cases,
    create_case,
    promote_trace,
    get_case,
    delete_case,
    replay_case,
    list_gates,
    run_gate,
    get_gate,
    cancel_gate,
)
