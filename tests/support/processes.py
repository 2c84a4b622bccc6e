"""The installed command, run as its users run it."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2

from beacon_gate.settings import environment_without_settings
from tests.support.forked import run_forked

COMMAND = str(Path(sys.executable).with_name("beacon-gate"))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, patience=60):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.02)
    return result


def environment_of(settings):
    variables = {
        "BEACON_GATE_DATA_DIR": settings.data_dir,
        "BEACON_GATE_PUBLIC_URL": settings.public_url,
        "BEACON_GATE_WITNESS_POLICY": settings.witness_policy,
        "BEACON_GATE_ACTOR_RATE": settings.actor_rate,
        "BEACON_GATE_ANONYMOUS_RATE": settings.anonymous_rate,
        "BEACON_GATE_RANGE": settings.range and "on",
        "BEACON_GATE_RANGE_EVENT_RATE": settings.range_event_rate,
        "BEACON_GATE_RANGE_SEAL_RATE": settings.range_seal_rate,
        "BEACON_GATE_RANGE_MIN_SPAN": str(settings.range_min_span),
        "BEACON_GATE_TRACE_RATE": settings.trace_rate,
        "BEACON_GATE_ALLOWED_ENDPOINTS": ",".join(settings.allowed_endpoints),
        "BEACON_GATE_SECRETS_KEY": settings.secrets_key and settings.secrets_key.get_secret_value(),
        "DATABASE_URL": settings.database_url and settings.database_url.get_secret_value(),
    }
    return {name: str(value) for name, value in variables.items() if value}


def beacon_gate(*arguments, settings=None, env=None, stdin="", cwd=None, timeout=120):
    environment = {
        **environment_without_settings(),
        **(environment_of(settings) if settings else {}),
        **(env or {}),
    }
    done = run_forked([COMMAND, *map(str, arguments)], environment, stdin, cwd, timeout)
    assert "Traceback" not in done.stderr, done.stderr
    return done


def shell(script, settings, cwd):
    """Commands from the docs, as typed beside an installed `beacon-gate`."""
    path = f"{Path(COMMAND).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**environment_without_settings(), **environment_of(settings), "PATH": path}
    done = subprocess.run(
        ["sh", "-ec", script], env=env, cwd=cwd, input="", capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


class ServerProcess:
    """`beacon-gate serve`, in a process group of its own so that its workers go when it does."""

    def __init__(self, settings, *arguments, port=None, env=None, launcher=()):
        self.settings = settings
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.origin = settings.public_url or self.url
        self._command = [*launcher, COMMAND, "serve", "--port", str(self.port), *arguments]
        self._env = {**environment_without_settings(), **environment_of(settings), **(env or {})}
        descriptor, name = tempfile.mkstemp(prefix="gate-log-")
        os.close(descriptor)
        self._log = Path(name)

    def __enter__(self):
        return self.launch().wait_until_ready()

    def __exit__(self, *_):
        self.kill()
        self._log.unlink()

    def launch(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, env=self._env, stderr=log, start_new_session=True)
        return self

    def wait_until_ready(self):
        def serving():
            assert self.process.poll() is None, self._log.read_text()
            with suppress(httpx2.TransportError):
                return httpx2.get(f"{self.url}/api/health", trust_env=False, verify=False).is_success

        eventually(serving)
        return self

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def log(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def memory_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmRSS:")[2].split()[0]) / 1024


class WorkerProcess(ServerProcess):
    """`beacon-gate worker`."""

    def __init__(self, settings, name, env=None):
        super().__init__(settings, env=env)
        self._command = [COMMAND, "worker", "--name", name]

    def wait_until_ready(self):
        return self
