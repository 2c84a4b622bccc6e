import asyncio
import re
from typing import get_args

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from beacon_gate.client import Refused
from beacon_gate.fleet import agents, subscriptions
from beacon_gate.fleet.registration import NewAgent
from beacon_gate.identity.api_keys import Role
from beacon_gate.operation import Context
from beacon_gate.ops.gate import secrets_key, system_clock
from beacon_gate.server.fleet import FLEET_ROUTES
from beacon_gate.server.fleet.tools import tools
from beacon_gate.server.routing import Access
from tests.support.gates import only_on
from tests.support.processes import beacon_gate
from tests.support.service import event, refused
from tests.support.studies import design

ROLES = get_args(Role)
KEYED = [route for route in FLEET_ROUTES if route.access is Access.API_KEY]
ITEM = {"input": "Hello", "evaluator": {"type": "contains", "value": "Hello"}}
ASYNC = {"prefer": "respond-async"}


def least_role(method, path):
    """The rule as the manual gives it, and not as the routes declare it."""
    if (method, path) == ("DELETE", "/api/v1/audit"):
        return "owner"
    if path.startswith(("/api/v1/keys", "/api/v1/audit")):
        return "admin"
    if method == "DELETE" and not path.startswith(("/api/v1/cases", "/api/v1/subscriptions")):
        return "admin"
    return (
        "viewer"
        if path == "/api/mcp" or (method == "GET" and not path.endswith(("/report", "/causes")))
        else "developer"
    )


def may(role, route):
    return ROLES.index(role) <= ROLES.index(least_role(route.method, route.path))


def in_workspace(member, work):
    service = member.service
    secrets = secrets_key(service.settings, service.store)
    return service.store.write_blocking(
        lambda tx: work(Context(tx, service.store, None, lambda: secrets, system_clock(), member.workspace))
    )


def furnish(owner, url):
    """One of everything."""
    agent = owner.agent(url)
    owner.ingest_trace(
        event(agent, traceId="ours", input="Hi", assertion={"passed": False, "name": "Greets"})
    )
    dataset = owner.create_dataset("d", "1", [ITEM])["id"]
    suite = owner.create_suite(dataset, agent_id=agent)["id"]
    return {
        "agentId": agent,
        "traceId": "ours",
        "datasetId": dataset,
        "suiteId": suite,
        "caseId": owner.case(agent, "Hi", "Hi"),
        "gateRunId": owner.gate(suite_id=suite)["id"],
        "runId": owner.evaluate(agent, scenario_count=1)["id"],
        "keyId": owner.colleague("viewer").key_id,
        "connectionId": in_workspace(owner, lambda ctx: subscriptions.connect(ctx, "codex", "a", None, None))[
            "id"
        ],
    }


def naming(ids):
    """For each route that has a body, one that names what `ids` do."""
    agent = {"agentId": ids["agentId"]}
    return {
        "register_agent": {"name": "Another"},
        "run_suite": {**agent, "scenarioCount": 1, "k": 1},
        "run_all": {"scenarioCount": 1, "k": 1},
        "ingest_trace": event(ids["agentId"]),
        "ingest_traces": {"events": [event(ids["agentId"], "e2")]},
        "create_dataset": {"name": "d", "version": "2", "items": [ITEM]},
        "create_suite": {"datasetId": ids["datasetId"]},
        "create_case": {**agent, **ITEM},
        "promote_trace": {"traceId": ids["traceId"]},
        "run_gate": {"suiteId": ids["suiteId"]},
        "create_key": {"name": "k", "role": "viewer"},
    }


def attempt(member, route, ids):
    body = naming(ids).get(route.handler.__name__, {}) if route.method in ("POST", "PATCH") else None
    query = "?before=1" if route.method == "DELETE" and "{" not in route.path else ""
    return member.send(route.method, route.path.format_map(ids) + query, body, headers=ASYNC)


def call_tools(member, calls):
    async def session():
        async with (
            httpx2.AsyncClient(headers=member.headers, timeout=90, trust_env=False) as http,
            Client(streamable_http_client(f"{member.service.url}/api/mcp", http_client=http)) as client,
        ):
            listed = (await client.list_tools()).tools
            return listed, {name: await client.call_tool(name, arguments) for name, arguments in calls}

    return asyncio.run(session())


def tool_calls(ids):
    for name, route in tools().items():
        yield (
            name,
            {each: ids[each] for each in re.findall(r"{(\w+)}", route.path)} | naming(ids).get(name, {}),
        )


@only_on("postgres")
def test_every_route_and_tool_with_each_role_and_with_another_workspaces_key(owner, echo):
    ids, stranger = furnish(owner, echo.url), owner.service.workspace()
    secret_ids = [each for name, each in ids.items() if name != "traceId"]

    trail = owner.actions()
    for route in KEYED:
        keyless = owner.service.http.request(route.method, route.path.format_map(ids))
        assert keyless.status_code == 401
        if "/otlp/" not in route.path:
            refused(keyless, 401)
        response, name = attempt(stranger, route, ids), route.handler.__name__
        assert not any(each in response.text for each in secret_ids), name
        if name == "ingest_traces":
            assert response.json()["rejected"] == 1
        elif "{" in route.path or any(each in str(naming(ids).get(name)) for each in ids.values()):
            assert response.status_code == 404, name
    for name, result in call_tools(stranger, tool_calls(ids))[1].items():
        assert not any(each in result.content[0].text for each in secret_ids), name
        if name in ("run_suite", "get_run", "get_trace", "promote_trace", "replay_case", "run_gate"):
            assert (result.is_error, result.structured_content["code"]) == (True, "not_found"), name
    assert owner.actions() == trail

    # These fail for want of a provider, or of an MCP message, once the key has been admitted.
    unserved = {"connect_codex": 502, "authorize_copilot": 409, "serve_mcp": 400}
    for role in reversed(ROLES):
        member = owner.colleague(role)
        ids["caseId"], ids["keyId"] = owner.case(ids["agentId"], role, role), owner.colleague("viewer").key_id
        ids["connectionId"] = in_workspace(
            owner, lambda ctx: subscriptions.connect(ctx, "codex", "a", None, None)
        )["id"]
        for name, result in call_tools(member, tool_calls(ids))[1].items():
            code = result.structured_content["code"] if result.is_error else None
            expected = "provider_failed" if name == "connect_codex" else None
            assert code == (expected if may(role, tools()[name]) else "forbidden"), (role, name)
        owner.ingest_trace(event(ids["agentId"], traceId=role))
        doomed = ids | {"traceId": role, "agentId": owner.register_agent("Spare")["id"]}
        doomed |= {"runId": owner.run_agent(ids["agentId"], scenario_count=1, k=1)["id"]}
        doomed |= {"gateRunId": owner.run_gate(suite_id=ids["suiteId"])["id"]}
        for route in sorted(KEYED, key=lambda route: route.method == "DELETE"):
            named = doomed if route.method == "DELETE" else ids
            status, name = attempt(member, route, named).status_code, route.handler.__name__
            allowed = [unserved.get(name, route.status), *(route.other_status or ())]
            assert status in (allowed if may(role, route) else [403]), (role, name)


def test_the_official_mcp_client_goes_from_a_trace_to_a_gate(owner, echo):
    agent = {"name": "Lamp", "endpointUrl": echo.url}
    listed, results = call_tools(owner, [("register_agent", agent), ("get_run", {})])
    assert {tool.name for tool in listed} == {
        *("list_agents", "register_agent", "run_suite", "get_run", "get_trace", "list_cases"),
        *("promote_trace", "replay_case", "run_gate", "list_datasets", "create_dataset", "connect_codex"),
    }
    assert next(tool for tool in listed if tool.name == "get_run").input_schema["required"] == ["runId"]
    assert results["get_run"].structured_content["field"] == "runId"

    owner.ingest_trace(event(results["register_agent"].structured_content["id"], input={"message": "Hi"}))
    promotion = {"traceId": "t1", "evaluator": {"type": "contains", "value": "said Hi"}}
    _, results = call_tools(owner, [("promote_trace", promotion), ("run_gate", {"version": "1"})])
    assert results["run_gate"].structured_content["passed"] is True


def test_an_admin_manages_keys_but_not_an_owners(owner):
    admin = owner.colleague("admin")
    refused(admin.send("POST", "/api/v1/keys", {"name": "mine", "role": "owner"}), 403)
    refused(admin.send("DELETE", f"/api/v1/keys/{owner.key_id}"), 403)

    made = admin.create_key("CI", "developer")
    headers = {"authorization": f"Bearer {made['apiKey']}"}
    assert owner.send("GET", "/api/v1/agents", headers=headers).status_code == 200
    assert made["apiKey"] not in str(admin.list_keys()) + owner.service.everything()
    assert admin.revoke_key(made["id"])["revokedAt"]
    refused(owner.send("GET", "/api/v1/agents", headers=headers), 401)
    assert owner.create_key("heir", "owner")["role"] == "owner"


def test_bootstrap_prints_an_owners_key_once(settings):
    first, again = (beacon_gate("bootstrap", "--workspace", "lab", settings=settings) for _ in range(2))
    assert (first.returncode, first.stdout[:4]) == (0, "bgk_")
    assert (again.returncode, again.stdout) == (2, "")
    assert "has an owner's key" in again.stderr


def test_an_audit_event_names_the_key_and_hides_the_address_and_the_payload(owner):
    other = owner.service.workspace()
    agent = owner.register_agent("A telling name")
    other.register_agent("Another")
    assert owner.send("POST", "/api/v1/studies", design()).status_code == 201
    with pytest.raises(Refused):
        owner.update_agent(agent["id"], protocol="coval", stream=True)

    events = {each["action"]: each for each in owner.list_audit_events()["events"]}
    assert events.keys() == {"key.created", "agent.registered", "study.create_study"}
    ours = events["agent.registered"]
    assert (ours["subject"], ours["keyId"]) == (agent["id"], owner.key_id)
    assert ours["addressHash"] == events["study.create_study"]["addressHash"]
    assert ours["addressHash"] not in str(other.list_audit_events())
    assert "127.0.0.1" not in str(events)
    assert "telling" not in str(events)


def test_a_change_whose_audit_event_cannot_be_written_is_not_made(owner):
    def register(ctx):
        agents.register_agent(ctx._replace(author=("too", "many", "values")), NewAgent(name="Unaudited"))

    with pytest.raises(Exception, match=r"bindings|parameters|placeholders"):
        in_workspace(owner, register)
    assert owner.list_agents()["agents"] == []
