"""A real server on a free port, with a data folder that goes when it does."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from beacon_gate.agents.providers.choice import KEY_VARIABLES
from beacon_gate.errors import BeaconGateError
from beacon_gate.settings import Settings, environment_without_settings

_PATIENCE = 30
_NO_RATE_LIMIT = dict.fromkeys(("BEACON_GATE_ACTOR_RATE", "BEACON_GATE_ANONYMOUS_RATE"), "1000000")


@contextmanager
def throwaway_gate(variables: Mapping[str, str] | None = None, port: int = 0) -> Iterator[Settings]:
    """The user's settings and model keys are ignored, so that nothing reaches their store or their bill."""
    with tempfile.TemporaryDirectory(prefix="beacon-gate-") as folder:
        data_dir, log = Path(folder, "data"), Path(folder, "server.log")
        environment = {
            **environment_without_settings(),
            **dict.fromkeys(KEY_VARIABLES.values(), ""),
            **_NO_RATE_LIMIT,
            **(variables or {}),
            "BEACON_GATE_DATA_DIR": str(data_dir),
        }
        command = [sys.executable, "-m", "beacon_gate", "serve", "--port", str(port)]
        with log.open("wb") as stderr, subprocess.Popen(command, env=environment, stderr=stderr) as server:
            try:
                yield Settings.model_construct(data_dir=data_dir, public_url=_await_origin(server, log))
            finally:
                server.terminate()
                server.wait()  # After Ctrl-C, Popen would not, and the server could write its folder again.


def _await_origin(server: "subprocess.Popen[bytes]", log: Path) -> str:
    deadline = time.monotonic() + _PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        for line in log.read_text().splitlines(keepends=True):
            if '"origin"' in line and line.endswith("\n"):
                return str(json.loads(line)["origin"])
        time.sleep(0.02)
    raise BeaconGateError(f"The throwaway server did not start. Its log:\n{log.read_text()}")
