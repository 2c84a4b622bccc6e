"""The fleet's pages, on a Gate with no worker: a job stays queued until the test ends it."""

import html
import json
import re
import uuid

import pytest
from pydantic import SecretStr

from beacon_gate.fleet import agents, cases, runs
from beacon_gate.fleet.cutting import fitted
from beacon_gate.fleet.registration import Registration
from beacon_gate.fleet.span_losses import count_loss
from beacon_gate.harness.engine.runner import Options
from beacon_gate.harness.regression.items import Item
from beacon_gate.harness.report import sealed_report
from beacon_gate.identity.api_keys import create_workspace
from beacon_gate.operation import Context
from beacon_gate.protocol.refusals import Refusal
from beacon_gate.server.dashboard.agent_form import AgentForm, shown_fields
from beacon_gate.server.dashboard.cases import CaseForm
from tests.fleet.lab import Lab
from tests.harness.runs import planted, run
from tests.support.endpoints import HOST, Raw
from tests.support.gates import LiveGate
from tests.support.service import LOGIN, PROMPT, Member, allowing_loopback, event, refused

HERE, THERE = f"http://{HOST}:1/v1", f"http://{HOST}:2/v1"
KEYED = {"token": "old", "header": "X-Api-Key"}
REGISTERED = Registration(
    endpoint_url=HERE,
    auth=KEYED,
    system_prompt=PROMPT,
    agent_model="m",
    canaries=["a canary"],
    stream=True,
    tools=[{"name": "find"}],
    facts={"refundDays": 30},
)
ASKING = {"headers": {"X-Tenant": {"secret": "north"}}, "body": {"question": "{{message}}"}}
QUICK = Options(scenario_count=10, k=1)
GREETS = {"type": "contains", "value": "Hello"}


class Visitor:
    """Someone at the dashboard of a new workspace, who also has its API."""

    def __init__(self, gate, workspace):
        self.gate, self.workspace, self.api = gate, workspace, Member(gate, workspace, "owner")

    def send(self, method, path, form=None):
        self.gate.clock.advance(1)
        headers = {"sec-fetch-site": "same-origin"}
        return self.gate.http.request(method, path, data=form, auth=LOGIN, headers=headers)

    def page(self, path):
        response = self.send("GET", path)
        assert response.status_code == 200
        return response.text

    def words(self, path):
        return html.unescape(" ".join(re.sub("<.*?>", " ", self.page(path), flags=re.S).split()))

    def link(self, path, text):
        return html.unescape(re.search(f'href="([^"#]*)[^>]*>{text}<', self.page(path))[1])

    def post(self, path, **form):
        response = self.send("POST", path, form)
        assert response.is_redirect, response.text
        return response.headers["location"]

    def work(self, function, *given):
        gate = self.gate

        def in_context(tx):
            ctx = Context(tx, gate.store, None, lambda: gate.secrets, gate.clock(), self.workspace)
            return function(ctx, *given)

        return gate.store.write_blocking(in_context)

    def start(self, agent_id):
        return self.post("/dashboard/runs", agentId=agent_id)

    def evaluate(self, agent_id, answer):
        path, (evaluation, _) = self.start(agent_id), run(answer, options=QUICK)

        def complete(ctx):
            report = sealed_report(evaluation, self.gate.node.gate.keyring.signer(ctx.tx), ctx.now)
            runs.complete_run(ctx, runs.get_run(ctx, path.rpartition("/")[2]), report)

        self.work(complete)
        return path


@pytest.fixture(scope="module")
def site(settings_for):
    log_in = {"dashboard_user": LOGIN[0], "dashboard_password": SecretStr(LOGIN[1])}
    with LiveGate(allowing_loopback(settings_for("postgres", **log_in))) as live:
        yield live
        assert live.faults() == []


@pytest.fixture
def visitor(site, monkeypatch):
    name = uuid.uuid4().hex
    site.store.write_blocking(lambda tx: create_workspace(tx, name))
    monkeypatch.setattr(site.node, "settings", site.settings.model_copy(update={"dashboard_workspace": name}))
    return Visitor(site, name)


@pytest.fixture
def agent(visitor):
    return visitor.api.agent(HERE)


def saved(**typed):
    """The agent's form as its page fills it, with what was typed over that."""
    fields = shown_fields(REGISTERED) | {"prefilled": True} | typed
    form = AgentForm.model_validate({name: value for name, value in fields.items() if value})
    return REGISTERED.updated(form.change(REGISTERED))


@pytest.mark.parametrize(
    ("typed", "changed"),
    [
        ({}, {}),
        ({"token": "new"}, {"auth": {"token": "new", "header": "X-Api-Key"}}),
        ({"token": "new", "header": "", "prefilled": False}, {"auth": {**KEYED, "token": "new"}}),
        ({"token": "new", "header": ""}, {"auth": {"token": "new", "header": None}}),
        ({"removeCredential": True}, {"auth": None}),
        ({"endpointUrl": THERE, "token": "old"}, {"endpointUrl": THERE}),
        ({"endpointUrl": THERE, "removeCredential": True}, {"endpointUrl": THERE, "auth": None}),
        ({"removeEndpoint": True}, {"endpointUrl": None}),
        ({"agentModel": "", "stream": ""}, {"agentModel": None, "stream": False}),
        (
            {"protocol": "http", "request": json.dumps(ASKING), "replyPath": "a.b", "removeTools": True},
            {"protocol": "http", "request": ASKING, "replyPath": "a.b", "tools": ()},
        ),
    ],
)
def test_the_agents_form_changes_only_what_was_changed_in_it(typed, changed):
    assert saved(**typed).model_dump() == REGISTERED.model_dump() | changed


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ({"endpointUrl": THERE}, 'token: The endpoint is on another server. Type .* "Remove the credential"'),
        ({"header": "X-Api-Key:"}, "header: Give only the header's name"),
        ({"token": "“pasted”"}, "token: It must be one line"),
        ({"header": "X-Other"}, "token: To change how the credential is sent, type it again"),
        ({"token": "new", "removeCredential": True}, "token: Either"),
        ({"endpointUrl": THERE, "removeEndpoint": True}, "endpointUrl: Either"),
        ({"request": "{body"}, "request: It must be JSON"),
        ({"request": '{"question": "{{message}}"}'}, 'request: question: There is no such key.* has "body"'),
    ],
)
def test_the_agents_form_says_plainly_what_to_do(typed, said):
    with pytest.raises(Refusal, match=said):
        saved(**typed)


def test_a_request_is_kept_and_not_shown_and_is_asked_for_when_the_agent_moves(visitor):
    described = {"name": "Own", "protocol": "http", "replyPath": "data.answer", "prefilled": True}
    page = visitor.post("/dashboard/agents", endpointUrl=HERE, request=json.dumps(ASKING), **described)
    assert 'value="data.answer"' in visitor.page(page)
    assert "north" not in visitor.page(page)
    visitor.post(page, token="new", **described)
    assert visitor.work(agents.registration_of, page.rpartition("/")[2]).request.model_dump() == ASKING
    moved = visitor.send("POST", page, {"endpointUrl": THERE, "token": "new", **described})
    assert 'Type the request again, or tick "Remove the request"' in html.unescape(moved.text)


def test_edits_to_the_bundled_agent_stay_and_the_demo_never_calls_where_it_was_moved(visitor):
    def demo():
        return visitor.api.get_run(visitor.post("/dashboard/demo").rpartition("/")[2])["agentId"]

    page = f"/dashboard/agents/{(first := demo())}"
    visitor.post(page, name="Mine", systemPrompt=PROMPT)
    edited = visitor.work(agents.registration_of, demo())
    assert (edited.name, edited.system_prompt) == ("Mine", PROMPT)
    visitor.post(page, endpointUrl=HERE)
    assert demo() == demo() != first
    assert visitor.api.get_agent(first)["endpointUrl"] == HERE


def test_an_archived_agent_is_out_of_the_fleet_until_it_is_restored(visitor, agent):
    other, queued = visitor.api.register_agent("Lmap", external_id="typo")["id"], visitor.start(agent)
    page = visitor.post(f"/dashboard/agents/{agent}/archive")
    assert "It was cancelled" in visitor.words(queued)
    assert agent not in visitor.page("/dashboard")
    assert agent in visitor.page(visitor.link("/dashboard", "Archived agents"))
    assert "is archived" in refused(
        visitor.api.send("POST", "/api/v1/runs", {"agentId": agent}), 409, "agentId"
    )
    refused(visitor.api.send("POST", "/api/v1/runs/all", {}), 409)

    visitor.post(f"{page}/restore")
    assert [each["agentId"] for each in visitor.api.run_all()["runs"]] == [agent]
    visitor.post(f"/dashboard/agents/{other}/archive")
    assert visitor.api.register_agent("Lamp", external_id="typo")["archivedAt"] is None


def test_a_card_shows_what_still_runs_and_keeps_the_last_score(visitor, agent):
    visitor.evaluate(agent, planted())
    older, newer = visitor.start(agent), visitor.start(agent)
    visitor.post(f"{newer}/cancel")
    assert "1 other run under way" in visitor.words(newer)
    assert re.search("Lamp queued .* was cancelled.* 100.0% .* 1 run under way", visitor.words("/dashboard"))
    assert re.findall(r'formaction="(\S+)/cancel"', visitor.page("/dashboard")) == [older]


@pytest.mark.parametrize("answered", [0, 5])
def test_a_run_whose_agent_went_down_leads_with_the_cause_and_has_no_score_or_green(visitor, agent, answered):
    scenarios = run(planted(), options=QUICK)[0].plan.scenarios
    unanswered = {each.opening for each in scenarios[answered:]}

    def going_down(request):
        is_down = request.body["messages"][0]["content"] in unanswered
        error = Raw(f"Bad gateway, reference {uuid.uuid4()}", 502, (("Retry-After", "0"),))
        return error if is_down else planted()(request)

    page = visitor.evaluate(agent, going_down)
    assert re.search(
        f"a score: {answered} of 10 attempts.*502.*[(]{10 - answered} attempts[)] inconclusive",
        visitor.words(page),
    )
    assert "100.0%" not in visitor.words("/dashboard") + visitor.words(f"/dashboard/agents/{agent}")
    for path in (page, "/dashboard", f"/dashboard/agents/{agent}"):
        assert not re.search(r'class="(figure|(tag )?pass)"|>met<|100.0% \(', visitor.page(path)), path
    [listed] = visitor.api.list_runs()["runs"]
    assert (listed["score"], listed["scoreInterval"], listed["gates"][0]["value"]) == (None, None, None)
    assert {each["met"] for each in listed["gates"]} == {None}
    later = visitor.evaluate(agent, planted())
    assert re.search('class="figure">100.0%.*class="pass">met', visitor.page(later), re.S)
    assert "points since" not in visitor.words(later)


def test_failed_traces_are_reached_by_paging_and_by_the_filter(visitor, agent):
    failures = [{"status": "error"}, {"assertion": {"passed": False}}]
    visitor.api.ingest_traces([event(agent, traceId=f"bad#{at}", **each) for at, each in enumerate(failures)])
    visitor.gate.clock.advance(1)
    visitor.api.ingest_traces([event(agent, traceId=f"good#{at}") for at in range(20)])

    def listed(path):
        return sorted(re.findall(r"(?:bad|good)#\d+", visitor.words(path)))

    page = f"/dashboard/agents/{agent}"
    assert len(listed(page)) == 20
    assert listed(visitor.link(page, "Older")) == listed(visitor.link(page, "Failures")) == ["bad#0", "bad#1"]
    assert visitor.link(visitor.link(page, "Older"), "Newest") == page
    assert "Trace bad#0" in visitor.words(visitor.link(f"{page}?status=error", "<code>bad#0"))


def test_each_failed_assertion_becomes_a_case_and_what_one_lacks_is_asked_for(visitor, agent):
    def held(name, **more):
        return event(agent, name, kind="assertion", assertion={"passed": False, "name": name, **more})

    def names():
        return sorted(each["name"] for each in visitor.api.list_cases()["cases"])

    passed = held("Fine", passed=True)
    visitor.api.ingest_traces([event(agent, input="Hi"), held("A", evaluator=GREETS), passed, held("B")])
    assert visitor.post("/dashboard/cases", traceId="t1") == "/dashboard/gates"
    assert names() == ["A", "B"]

    visitor.api.ingest_trace(event(agent, traceId="bare", kind="assertion", status="error"))
    fields = re.findall(r'name="(\w+)"', visitor.page(visitor.post("/dashboard/cases", traceId="bare")))
    assert {"input", "type", "value"} <= set(fields)
    visitor.post("/dashboard/cases", traceId="bare", eventId="e1", input="Hi", **GREETS)
    assert names() == ["A", "B", "bare"]


def test_an_input_that_was_cut_is_asked_for_and_not_replayed(visitor, agent):
    cut = fitted({"input": "Long. " * 1000}, 2000)["input"]
    visitor.api.ingest_trace(event(agent, input=cut, assertion={"passed": False, "evaluator": GREETS}))
    assert "was cut" in visitor.words(visitor.post("/dashboard/cases", traceId="t1"))
    assert visitor.api.list_cases()["cases"] == []


def test_lost_spans_are_counted_on_the_overview_with_no_agent_too(visitor):
    visitor.work(count_loss, "ignored", 3, "<b>GET /health</b>")
    assert re.search("3 spans ignored, .*: <b>GET /health</b>", visitor.words("/dashboard"))


def test_a_negated_case_is_listed_as_one(visitor, agent):
    case = visitor.api.case(agent, "Hi", "Hello")
    visitor.post(f"/dashboard/cases/{case}", replaces=1, negate="true", **GREETS)
    [listed] = visitor.api.list_cases()["cases"]
    assert (listed["evaluator"], listed["negate"]) == ("contains", True)
    assert "Lamp not contains" in visitor.words("/dashboard/gates")


def test_a_regression_run_says_that_its_agent_was_deleted(visitor, agent):
    visitor.api.case(agent, "Hi", "Hello")
    page = f"/dashboard/gates/{Lab(visitor.gate).work(visitor.api.run_gate())}"
    assert f"/dashboard/agents/{agent}" in visitor.page(page)
    visitor.api.delete_agent(agent)
    assert (agent in visitor.page(page), " deleted " in visitor.words(page)) == (False, True)


def test_a_case_that_cannot_be_evaluated_has_a_warning_its_agent_and_a_way_out(visitor, agent):
    observed = visitor.api.register_agent("Watched")["id"]
    judged, unreached = (
        visitor.api.case(agent, "Hi", "Polite", "judge"),
        visitor.api.case(observed, "Hi", "Hi"),
    )
    words = visitor.words("/dashboard/gates")
    assert "2 cases below cannot be evaluated" in words
    assert re.search("Hi Only a judge .*? Edit or delete it Lamp judge", words)
    assert re.search("Hi Its agent has no endpoint.*? Edit or delete it Watched contains", words)

    edited = visitor.post(f"/dashboard/cases/{judged}", replaces=1, **GREETS)
    assert not re.search("Only a judge|Hello", visitor.words(edited))
    visitor.post(f"/dashboard/cases/{unreached}/delete")
    assert "cannot be evaluated" not in visitor.words("/dashboard/gates")
    assert [each["evaluator"] for each in visitor.api.list_cases()["cases"]] == ["contains"]


@pytest.mark.parametrize(
    ("form", "values"),
    [
        ({"name": "Renamed"}, [["a", "b"], ["c"]]),
        ({"replaces": 2, "type": "regex", "value": "x"}, [["a", "x"], ["c"]]),
        ({"replaces": 3, "type": "tool_order", "value": '["x", "y"]'}, [["a", "b"], [["x", "y"]]]),
        ({"type": "latency", "value": "500"}, [["a", "b"], ["c", 500]]),
        ({"removes": 1}, [["b"], ["c"]]),
    ],
)
def test_editing_one_assertion_keeps_a_cases_others_and_its_turns(visitor, agent, form, values):
    a, b, c = ({"type": "contains", "value": each} for each in "abc")
    item = Item(input="Hi", evaluator=a, evaluators=[b], then=[{"input": "More", "evaluator": c}], repeats=3)
    case, _ = visitor.work(cases.add_case, item, agent)
    page = visitor.post(f"/dashboard/cases/{case['id']}", **form)
    edited = Item.model_validate_json(visitor.work(cases.stored_case, page.rpartition("/")[2])[-1])
    assert [[check.value for check in turn.checks] for turn in edited.turns] == values
    assert "2 turns, played 3 times" in visitor.words(page)


@pytest.mark.parametrize(
    ("form", "said"),
    [
        ({"value": "x"}, "type: Choose"),
        ({"type": "contains"}, "value: Say what"),
        ({"type": "exact_json", "value": "{"}, "value: It must be JSON"),
        ({"type": "regex", "value": "(?<=a)"}, "value: The value is not a pattern"),
    ],
)
def test_an_assertions_fault_is_given_at_its_field(form, said):
    with pytest.raises(Refusal, match=said):
        CaseForm(**form).given_evaluator()
