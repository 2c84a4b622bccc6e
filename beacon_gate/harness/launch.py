"""Starting the agent for a run. Its whole process group ends with the run, however that ends."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import httpx2

from beacon_gate.errors import BeaconGateError
from beacon_gate.harness.config import Config
from beacon_gate.harness.engine.addresses import parse_endpoint
from beacon_gate.harness.providers.choice import KEY_VARIABLES
from beacon_gate.settings import environment_without_settings

GRACE = 5
_TAIL_BYTES = 2000

# The pipe on standard input closes when the harness dies, even of SIGKILL. The watcher then ends the group.
_WATCHED = 'exec 3<&0 </dev/null; (trap "" TERM; read _ <&3; kill -KILL 0) & exec sh -c "$1" 3<&-'


@contextmanager
def running_agent(config: Config, folder: Path) -> Iterator[None]:
    """Run `startCommand` in `folder`, if there is one, and wait until the agent is ready."""
    if config.start_command is None:
        if config.ready_path:
            _await_ready(config, None)
        yield
        return
    url = parse_endpoint(config.endpoint_url)
    if _is_listening(url):
        raise BeaconGateError(
            f"Something already listens at {url.netloc.decode()}, and would be tested in place of "
            "startCommand. Stop it, or remove startCommand."
        )
    with (
        tempfile.TemporaryFile("a+b") as output,
        subprocess.Popen(
            ["sh", "-c", _WATCHED, "sh", config.start_command],
            cwd=folder,
            env=_environment(config),
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            start_new_session=True,
        ) as process,
    ):
        try:
            try:
                _await_ready(config, process)
            except BeaconGateError as error:
                raise BeaconGateError(f"{error}{_last_words(output, config)}") from None
            yield
        finally:
            _stop(process)


def _key_variables(config: Config) -> set[str]:
    named = (each.api_key_env for each in (config.model, config.judge_model) if each)
    return {*KEY_VARIABLES.values(), *filter(None, named)}


def _environment(config: Config) -> dict[str, str]:
    """The code under test may be a stranger's pull request. It gets the judge's keys only by `passEnv`."""
    withheld = _key_variables(config)
    inherited = {
        name: value for name, value in environment_without_settings().items() if name not in withheld
    }
    return inherited | {name: os.environ[name] for name in config.pass_env if name in os.environ}


def _await_ready(config: Config, process: "subprocess.Popen[bytes] | None") -> None:
    url, deadline = parse_endpoint(config.endpoint_url), time.monotonic() + config.start_timeout_seconds
    with httpx2.Client(transport=httpx2.HTTPTransport(), trust_env=False, timeout=2) as client:
        while not (_answers(client, url, config.ready_path) if config.ready_path else _is_listening(url)):
            if process and process.poll():  # With 0, it may have left its server running behind it.
                raise BeaconGateError(f"startCommand exited with status {process.returncode}.")
            if time.monotonic() > deadline:
                awaited = f"{config.ready_path} to answer" if config.ready_path else "its port to open"
                raise BeaconGateError(
                    f"The agent was not ready: startTimeoutSeconds allows {config.start_timeout_seconds:g} s "
                    f"for {awaited}."
                )
            time.sleep(0.05)


def _answers(client: httpx2.Client, url: httpx2.URL, path: str) -> bool:
    ready = f"{url.scheme}://{url.netloc.decode()}{path}"
    with suppress(httpx2.HTTPError), client.stream("GET", ready) as response:
        return response.is_success
    return False


def _is_listening(url: httpx2.URL) -> bool:
    port = url.port or socket.getservbyname(url.scheme)
    with suppress(OSError), socket.create_connection((url.host, port), timeout=2):
        return True
    return False


def _last_words(output: IO[bytes], config: Config) -> str:
    output.seek(max(output.seek(0, os.SEEK_END) - 2 * _TAIL_BYTES, 0))
    text = output.read().decode(errors="replace")
    for name in (*_key_variables(config), *config.pass_env, *([config.auth.env] if config.auth else [])):
        if secret := os.environ.get(name, "").strip():
            text = text.replace(secret, f"[{name}]")
    return f" It printed:\n{text[-_TAIL_BYTES:].strip()}" if text.strip() else ""


def _stop(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(process.pid, signal.SIGTERM)
        process.wait(GRACE)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
