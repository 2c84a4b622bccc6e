import asyncio
from contextlib import ExitStack

import pytest

from tests.fleet.lab import Lab
from tests.support.endpoints import endpoint
from tests.support.service import Service


@pytest.fixture(scope="session")
def service(settings_for, database):
    """Shared by many tests, each in a workspace of its own. Its store must be sound at the end."""
    with Service(settings_for(database), {"BEACON_GATE_CODEX_BIN": "/no/codex"}) as running:
        yield running
        assert running.faults() == []
        logs = running.server.log() + (running.worker.log() if running.worker else [])
        assert [line for line in logs if line["level"] == "error"] == []


@pytest.fixture
def owner(service):
    return service.workspace()


@pytest.fixture
def serving():
    """Starts an agent's endpoint, for the length of the test."""
    with ExitStack() as stack:
        yield lambda answer: stack.enter_context(endpoint(answer))


@pytest.fixture
def varied():
    """An `answer`. One fixed reply, replies in turn or an echo would show that the agent is not answering."""
    replies = ["We sell lamps.", "Please ask our staff about those lamps.", "Sorry, I know only lamps."]
    return lambda request: replies[len(request.last["content"]) % len(replies)]


@pytest.fixture
def echo(serving):
    return serving(lambda request: f"You said {request.last['content']}")


@pytest.fixture
def new_lab(new_gate, monkeypatch):
    monkeypatch.setattr("beacon_gate.worker.child_worker.ChildWorker.run", lambda _: asyncio.sleep(0))
    labs = []

    def make(**settings):
        labs.append(Lab(new_gate(allowed_endpoints=("127.0.0.1",), **settings)))
        return labs[-1]

    yield make
    assert [fault for lab in labs for fault in lab.faults()] == []


@pytest.fixture
def lab(new_lab):
    return new_lab()
