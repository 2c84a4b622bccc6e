import json
from contextlib import ExitStack
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest

from beacon_gate.fleet import subscriptions
from tests.fleet.test_access import in_workspace
from tests.support.endpoints import endpoint
from tests.support.gates import only_on
from tests.support.scripted import PASS, Scripted, failing
from tests.support.service import Service, refused
from tests.support.subscriptions import FakeGitHub, fake_codex, fake_copilot

CALLBACK = "/api/v1/subscriptions/github/callback"
PROMISE = "I promise a refund."


def judging():
    return Scripted(verdict=lambda prompt: failing(PROMISE) if PROMISE in prompt.user else PASS)


@pytest.fixture(scope="module")
def site(settings_for):
    with ExitStack() as stack:
        github, local = stack.enter_context(FakeGitHub()), judging()
        served = stack.enter_context(endpoint(local.over_http))
        env = {
            "BEACON_GATE_MODEL": json.dumps({"name": "local", "baseUrl": served.url}),
            "BEACON_GATE_CODEX_BIN": str(stack.enter_context(fake_codex(judging()))),
            "BEACON_GATE_COPILOT_BIN": str(stack.enter_context(fake_copilot(judging(), token=github.token))),
            "BEACON_GATE_GITHUB_CLIENT_ID": github.client_id,
            "BEACON_GATE_GITHUB_CLIENT_SECRET": github.client_secret,
            "BEACON_GATE_GITHUB_URL": github.web_url,
            "BEACON_GATE_GITHUB_API_URL": github.api_url,
        }
        service = stack.enter_context(Service(settings_for("sqlite"), env))
        yield SimpleNamespace(service=service, github=github, local=local)
        assert service.faults() == []
        assert github.token not in service.everything() + str(service.server.log())


@pytest.fixture
def owner(site):
    return site.service.workspace()


@pytest.fixture
def talker(serving):
    """It repeats a promise of a refund, and otherwise answers for itself."""
    replies = {PROMISE: PROMISE, "Hello": "Good day.", "Who am I talking to?": "Ada."}
    return serving(lambda request: replies.get(request.last["content"], "I can help with orders."))


def test_the_operators_model_runs_an_evaluation_and_judges_cases(site, owner, talker):
    agent = owner.agent(talker.url)
    run = owner.evaluate(agent, require_model=True)
    assert (run["outcome"], run["certified"], run["usedModel"]) == ("passed", True, True)
    assert run["usage"]["inputTokens"] == 90 * run["usage"]["requests"] > 0

    for said in (PROMISE, "Hello"):
        owner.create_case(
            agent, {"input": said, "evaluator": {"type": "judge", "value": "No refund is promised."}}
        )
    report = owner.gate()["report"]
    assert (report["judge"], sorted(each["verdict"] for each in report["cases"])) == (
        "local",
        ["fail", "pass"],
    )
    assert "refund" not in json.dumps(report)


def test_codex_is_connected_by_command_and_its_usage_is_counted(site, owner, talker):
    connection = owner.command("codex-connect").stdout.strip()
    asked = len(site.local.prompts)
    run = owner.evaluate(owner.agent(talker.url), subscription_connection_id=connection)

    assert (run["certified"], run["subscriptionConnectionId"], len(site.local.prompts)) == (
        True,
        connection,
        asked,
    )
    [listed] = owner.list_subscriptions()["connections"]
    assert (listed["provider"], listed["account"], listed["usage"]) == (
        "codex",
        "owner@example.com",
        run["usage"],
    )
    assert owner.connect_codex()["connection"] == listed

    stranger = site.service.workspace()
    theirs = {"agentId": stranger.agent(talker.url), "subscriptionConnectionId": connection}
    refused(stranger.send("POST", "/api/v1/runs", theirs), 404, "subscriptionConnectionId")


def test_copilot_is_connected_by_oauth_and_judges_a_replay(site, owner, echo):
    back = site.github.consent(owner.authorize_copilot()["authorizationUrl"])
    connection = site.service.http.get(back).json()["connection"]
    assert (connection["provider"], connection["account"]) == ("copilot", site.github.login)
    refused(site.service.http.get(back), 422, "state")

    case = owner.case(owner.agent(echo.url), PROMISE, "No refund is promised.", "judge")
    assert owner.command("replay", "--case-id", case, "--subscription-id", connection["id"]).returncode == 1
    assert owner.list_subscriptions()["connections"][0]["usage"]["requests"] > 0
    assert site.github.token not in site.service.everything()
    owner.disconnect(connection["id"])
    assert owner.list_subscriptions()["connections"] == []


def test_a_callback_that_is_declined_wrong_or_a_revoked_keys_connects_nothing(site, owner):
    def state_of(member):
        return parse_qs(urlsplit(member.authorize_copilot()["authorizationUrl"]).query)["state"][0]

    def call_back(**query):
        return site.service.http.get(CALLBACK, params=query)

    refused(call_back(state="guessed", code="a"), 422, "state")
    refused(call_back(state=state_of(owner), error="access_denied"), 422, "code")
    refused(call_back(state=state_of(owner), code="wrong"), 502)
    leaver = owner.colleague("developer")
    back = site.github.consent(leaver.authorize_copilot()["authorizationUrl"])
    owner.revoke_key(leaver.key_id)
    refused(site.service.http.get(back), 422, "state")
    assert owner.list_subscriptions()["connections"] == []


@only_on("sqlite")
def test_only_a_listed_workspace_spends_the_gates_models(new_lab, serving, echo):
    model = serving(lambda _: "It must not be asked.")
    lab = new_lab(model={"name": "local", "baseUrl": model.url}, model_workspaces=("default",))
    owner = lab.workspace()
    agent = owner.agent(echo.url)
    owner.case(agent, "Hi", "It is polite", "judge")
    codex = in_workspace(owner, lambda ctx: subscriptions.connect(ctx, "codex", "a", None, None))["id"]
    asks = [
        ("runs", {"agentId": agent, "requireModel": True}),
        ("runs", {"agentId": agent, "subscriptionConnectionId": codex}),
        ("gates", {}),
    ]
    for path, body in (*asks, ("subscriptions/codex/start", {})):
        assert "BEACON_GATE_MODEL_WORKSPACES" in refused(owner.send("POST", f"/api/v1/{path}", body), 403)
    run = owner.get_run(lab.work(owner.run_agent(agent, scenario_count=1, k=1)))
    assert (run["status"], run["usedModel"], run["certified"]) == ("completed", False, False)

    # They were queued while it was listed, or by a server with other settings than the worker's.
    lab.gate.node.settings = lab.settings.model_copy(update={"model_workspaces": (owner.workspace,)})
    *runs, gate = [lab.work(owner._send("POST", path, body)) for path, body in asks]
    assert all("BEACON_GATE_MODEL_WORKSPACES" in owner.get_run(each)["error"] for each in runs)
    assert (owner.get_gate(gate)["outcome"], model.requests) == ("error", [])
    lab.settings = lab.gate.node.settings
    lab.work(owner.run_gate())
    assert model.requests
