"""Starting each server on the core that is kept for it, with the same kind of actors enrolled."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

from beacon_gate.client import HarnessClient
from beacon_gate.ops.gate import open_store, system_clock
from beacon_gate.protocol.encoding import new_id, new_secret
from beacon_gate.settings import Settings
from tests.support.load import seed_actors
from tests.support.processes import ServerProcess, eventually, free_port
from tests.support.studies import Researcher
from tests.support.wire import WireActor, site_of

ORIGIN = "https://gate.example"
ACTORS = 1000
HERE = Path(__file__).parent

CORES = sorted(os.sched_getaffinity(0))
SERVER_CORE, LOAD_CORE, DATABASE_CORE = CORES[0], CORES[1], CORES[-1]


def pinned(core):
    return ("taskset", "--cpu-list", str(core))


@contextmanager
def baseline(kind):
    actors = [WireActor(SimpleNamespace(origin=ORIGIN, clock=system_clock)) for _ in range(ACTORS)]
    for actor in actors:
        actor.token = new_secret("bgs")
    sessions = {
        f"Bearer {actor.token}": {"actor_id": new_id("act"), "keyid": actor.thumbprint, "jwk": actor.jwk}
        for actor in actors
    }
    program = (
        ["node", HERE / "node/server.mjs"] if kind == "node" else [sys.executable, HERE / "stock.py", kind]
    )
    port = free_port()

    def listening():
        assert process.poll() is None, f"The {kind} baseline did not start."
        with suppress(ConnectionError), socket.create_connection(("127.0.0.1", port)):
            return True

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "sessions.json").write_text(json.dumps(sessions))
        command = [*pinned(SERVER_CORE), *program, str(port), ORIGIN, folder]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, process_group=0) as process:
            try:
                eventually(listening)
                yield SimpleNamespace(port=port, process=process), actors
            finally:
                process.kill()


@contextmanager
def empty_store(postgres=None):
    """The rate limits are counted as ever, but set out of reach."""
    with tempfile.TemporaryDirectory() as folder:
        database = (
            {"database_url": postgres.new_url(), "secrets_key": secrets.token_urlsafe(32)} if postgres else {}
        )
        yield Settings(
            data_dir=Path(folder), public_url=ORIGIN, actor_rate=10**9, anonymous_rate=10**9, **database
        )


@contextmanager
def gate(settings, actors=None):
    with ServerProcess(settings, launcher=pinned(SERVER_CORE)) as server:
        if actors is None:
            with site_of(server) as site:
                actors = seed_actors(site, ACTORS)
        yield server, actors


@contextmanager
def empty_gate(postgres=None):
    with empty_store(postgres) as settings, gate(settings) as running:
        yield running


def sweep_nonces(settings):
    """As the server will within minutes. Otherwise one round would pay for sweeping all of the fill's."""
    with closing(open_store(settings)) as store:
        store.write_blocking(lambda tx: tx.execute("DELETE FROM nonces"))


@contextmanager
def gate_with_idle_worker():
    """It has just run a gate, so it has loaded the service, and its worker is up, on the same core."""
    with empty_gate() as (server, actors), site_of(server) as site:
        with HarnessClient(server.url, Researcher(site).api_key) as client:
            item = {"input": "Hello", "evaluator": {"type": "contains", "value": "Hello"}}
            client.create_case(client.register_agent("Lamp")["id"], item)
            assert client.wait_for_gate(client.run_gate()["id"])["status"] == "completed"
        yield server, actors
