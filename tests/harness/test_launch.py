"""An agent that does not start, or is slow to stop. A whole run is in the command's tests."""

from pathlib import Path

import pytest

from beacon_gate.errors import BeaconGateError
from beacon_gate.harness import launch
from beacon_gate.harness.config import Config
from beacon_gate.harness.launch import running_agent
from tests.support.endpoints import endpoint, in_turn
from tests.support.processes import eventually, free_port


def start(folder, url, **changes):
    with running_agent(Config(system_prompt_file="p", endpoint_url=url, **changes), folder):
        pass


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        (
            {"start_command": 'echo "Bad key $TOKEN" >&2; exit 3', "auth": {"env": "TOKEN"}},
            r"exited with status 3\. It printed:\nBad key \[TOKEN\]$",
        ),
        ({"start_command": "exec sleep 60", "start_timeout_seconds": 0.05}, "0.05 s for its port to open"),
        ({"ready_path": "/health", "start_timeout_seconds": 0.05}, "0.05 s for /health to answer"),
    ],
)
def test_why_it_did_not_start_is_told(tmp_path, monkeypatch, changes, told):
    monkeypatch.setenv("TOKEN", "s3cret")
    with pytest.raises(BeaconGateError, match=told):
        start(tmp_path, f"http://127.0.0.1:{free_port()}/", **changes)


def test_a_server_that_was_already_there_is_not_taken_for_it(tmp_path):
    with endpoint(in_turn("Hi.")) as other, pytest.raises(BeaconGateError, match="already listens"):
        start(tmp_path, other.url, start_command="touch started")
    assert not (tmp_path / "started").exists()


@pytest.fixture
def start_child(tmp_path, monkeypatch):
    """Start and stop a script that the command's shell has forked. It is ready once it has left its ID."""

    def starting(on_sigterm):
        written = tmp_path / "pid"
        script = f"trap '{on_sigterm}' TERM; echo $$ >id; mv id pid; while :; do sleep 0.05; done"
        (tmp_path / "agent.sh").write_text(script)
        monkeypatch.setattr(launch, "_is_listening", lambda _: written.exists())
        start(tmp_path, f"http://127.0.0.1:{free_port()}/", start_command="sh agent.sh | cat")
        return int(written.read_text())

    return starting


def test_a_child_of_the_shell_has_time_to_clean_up(start_child, tmp_path):
    start_child("sleep 0.1; touch clean; exit")
    assert (tmp_path / "clean").exists()


def test_a_child_that_ignores_sigterm_is_killed(start_child, monkeypatch):
    monkeypatch.setattr(launch, "GRACE", 0.05)
    line = Path(f"/proc/{start_child('')}/cmdline")
    eventually(lambda: not line.exists() or not line.read_bytes())
