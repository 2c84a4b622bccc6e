"""An agent that does not start. One that does is in the command's tests."""

import pytest

from beacon_gate.errors import BeaconGateError
from beacon_gate.harness.config import Config
from beacon_gate.harness.launch import running_agent
from tests.support.endpoints import endpoint, in_turn
from tests.support.processes import free_port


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
        ({"start_command": "sleep 60", "start_timeout_seconds": 0.05}, "0.05 s for its port to open"),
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
