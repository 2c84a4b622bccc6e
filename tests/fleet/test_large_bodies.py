"""JSON that is cheap to send and dear to parse."""

import json

import pytest

from tests.support.gates import only_on
from tests.support.service import event, refused

pytestmark = only_on("sqlite")

HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}


def flood(parts):
    return b'{"x":[' + b"0," * (parts - 2) + b"0]}"


def tool_call(name, arguments, **more):
    params = {"name": name, "arguments": arguments, **more}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})


@pytest.mark.parametrize(
    ("path", "most"),
    [
        ("/api/mcp", 1_000_000),
        ("/api/v1/datasets", 1_000_000),
        ("/api/v1/traces/batch", 1_500_000),
        ("/api/v1/studies/any/roster", 1_000_000),
        ("/api/v1/studies", 4_000_000),
        ("/api/v1/studies/any/amendments", 4_000_000),
    ],
)
def test_a_body_of_too_many_parts_is_refused(owner, path, most):
    assert f"{most:,}" in refused(owner.send("POST", path, content=flood(most + 1), headers=HEADERS), 413)


def test_so_is_a_signed_one(gate):
    actor = gate.enroll()
    assert actor.post("/v1/gate/runs/any/answers", flood(100_001)).status_code == 413
    assert actor.post("/v1/gate/runs/any/answers", flood(100_000)).status_code == 422


def test_a_full_batch_of_token_ids_is_taken(owner):
    agent = owner.register_agent("a")["id"]
    events = [event(agent, f"e{n}", input=[1234] * 13_000) for n in range(100)]
    assert owner.ingest_traces(events)["accepted"] == 100


def test_countless_faults_are_not_listed(owner):
    unknown = {f"k{n}": 0 for n in range(100_001)}
    assert "100,000" in refused(owner.send("POST", "/api/v1/datasets", unknown), 422, "(whole)")


def test_only_a_tools_arguments_may_be_large_in_mcp(owner):
    def send(content):
        return owner.send("POST", "/api/mcp", content=content, headers=HEADERS)

    items = [{"input": f"Say {n}", "evaluator": {"type": "contains", "value": "é"}} for n in range(2000)]
    made = send(tool_call("create_dataset", {"name": "d", "version": "1", "items": items})).json()
    assert made["result"]["structuredContent"]["id"] == owner.create_dataset("d", "1", items)["id"]
    assert "100,000" in refused(send(tool_call("list_agents", {}, _meta={"x": [0] * 100_000})), 413)
    assert "not JSON" in refused(send("{".ljust(100_000)), 400)
