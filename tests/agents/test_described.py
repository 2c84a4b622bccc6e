"""One description of an agent, as `eval ping`, the range, the fleet and a study each take it."""

import asyncio
import json

import pytest
from pydantic import ValidationError

from beacon_gate.agents.connector import Connector
from beacon_gate.agents.faults import AgentFault, Declined
from beacon_gate.agents.respondent import Access, Turn, check_turn, open_respondent
from beacon_gate.agents.transcript import Message
from beacon_gate.agents.turn import Exchange
from beacon_gate.cli.builder.agent_fields import agent_fields
from beacon_gate.cli.builder.eval_ping import ping
from beacon_gate.cli.builder.eval_range import run_range
from beacon_gate.errors import BeaconGateError
from beacon_gate.fleet.registration import Registration
from beacon_gate.harness.config import read_config
from beacon_gate.protocol.refusals import Refusal
from tests.support.endpoints import Raw, endpoint, in_turn

SECRET = "tok-0123456789abcdef"
BODY = {"question": "{{message}}"}
HEADERS = {"X-Tenant": "north", "X-Key": {"env": "TOKEN"}}
HTTP = {
    "protocol": "http",
    "endpointUrl": "http://agent.test/",
    "request": {"headers": HEADERS, "body": BODY},
}


@pytest.fixture
def written(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)
    (tmp_path / "prompt.txt").write_text("Be brief.")

    def writing(**members):
        (tmp_path / "config.json").write_text(json.dumps({"systemPromptFile": "prompt.txt", **members}))
        return tmp_path / "config.json"

    return writing


def test_ping_shows_the_exchange_without_a_secret_and_its_fix_works(written, capsys):
    def pinged(url, **members):
        config = read_config(path := written(**HTTP | {"endpointUrl": f"{url}?key=short"}, **members))
        return ping(config.target(path.parent, {"TOKEN": SECRET}), config, "Hi"), capsys.readouterr().out

    turns = [{"content": "Hi"}, {"content": "Hello."}]
    with endpoint(in_turn({"data": {"answer": "We sell lamps."}, "debug": SECRET, "turns": turns})) as agent:
        (failed, before), (worked, after) = pinged(agent.url), pinged(agent.url, replyPath="data.answer")
        for path in ("turns[0].content", "turns[*].content"):
            is_answered, said = pinged(agent.url, replyPath=path)
            assert (is_answered, "user's own message" in said, '"data.answer"' in said) == (False, True, True)
    assert (failed, worked, agent.requests[0].headers["X-Key"]) == (False, True, SECRET)
    for shown in (
        '{"question": "Hi"}',
        "X-Tenant: north",
        '"debug": "[redacted]"',
        '"replyPath": "data.answer"',
    ):
        assert shown in before
    assert ("Read\n  We sell lamps." in after, SECRET in after, "short" in after) == (True, False, False)


def said_by(path, environment, *said):
    async def asking():
        config = read_config(path)
        target = config.target(path.parent, {"PATH": "/usr/bin:/bin", **environment})
        async with Connector(target, config.policy, config.options.limits) as agent:
            return await agent.reply("s1", [Message(role=role, content=text) for role, text in said])

    return asyncio.run(asking())


def test_a_command_speaks_text_or_json_and_gets_none_of_the_judges_keys(written):
    talk = [("user", "A"), ("assistant", "B"), ("user", "C")]
    text = said_by(written(command="cat", sendSystemPrompt=True), {}, *talk).content
    assert text == "Be brief.\n\n[Earlier question]\nA\n\n[Your reply]\nB\n\n[Question]\nC"
    assert (
        said_by(written(command="cat", request={"body": BODY}, replyPath="question"), {}, *talk).content
        == "C"
    )
    calling = ["sh", "-c", """grep -q '"tools"' && echo '{"tool_calls": [{"name": "find"}]}'"""]
    assert said_by(written(command=calling, tools=[{"name": "find"}]), {}, *talk).tool_calls[0].name == "find"
    failing, keys = ["sh", "-c", 'echo "<$OPENAI_API_KEY>" >&2; exit 3'], {"OPENAI_API_KEY": SECRET}
    with pytest.raises(AgentFault, match=r"status 3 \(<>\)"):
        said_by(written(command=failing), keys, *talk)
    with pytest.raises(AgentFault, match=r"status 3 \(<\[redacted\]>\)"):
        said_by(written(command=failing, passEnv=["OPENAI_API_KEY"]), keys, *talk)


def test_the_range_refuses_a_protocol_with_no_place_for_tools(written, tmp_path):
    with pytest.raises(BeaconGateError, match="The protocol http has no place for tools"):
        run_range(written(**HTTP), None, tmp_path / "bundle.json")


def registered(path):
    return Registration().updated(Registration.model_validate(agent_fields(path, *[None] * 6)))


def test_the_fleet_gets_the_same_agent_and_keeps_its_headers_from_another_server(written):
    path = written(**HTTP, replyPath="data.answer", facts={"refundDays": 30})
    stored = Registration.model_validate_json(registered(path).model_dump_json())
    assert stored.target == read_config(path).target(path.parent, {"TOKEN": SECRET})
    assert SECRET not in f"{stored!r} {stored.profile}"
    with pytest.raises(Refusal, match="Give its headers again"):
        stored.updated(Registration(endpoint_url="http://other.test/"))
    with pytest.raises(Refusal, match="Its body needs"):
        stored.updated(Registration(request=None))


def test_the_fleet_runs_no_command_and_reads_none_of_its_own_variables(written):
    with pytest.raises(BeaconGateError, match="runs no command"):
        registered(written(command="cat"))
    for members, told in [
        ({"protocol": "Command"}, "runs no command"),
        ({"command": "cat"}, "Extra"),
        (HTTP, "env"),
    ]:
        with pytest.raises(ValidationError, match=told):
            Registration.model_validate(members)


def test_a_new_credential_keeps_its_header_unless_that_is_given(written):
    old = Registration(auth={"token": "old", "header": "X-Key"})
    new = Registration.model_validate(agent_fields(*[None] * 5, "TOKEN", None))
    assert old.updated(new).auth.model_dump() == {"token": SECRET, "header": "X-Key"}
    assert old.updated(Registration(auth={"token": "new", "header": None})).auth.header is None


def asked(protocol, reply, turn, tmp_path):
    async def asking(url):
        access = Access(endpoint_url=url, protocol=protocol, request={"headers": HEADERS})
        async with open_respondent(access, tmp_path, {"TOKEN": SECRET}) as model:
            return await model.ask(turn)

    with endpoint(in_turn(*reply) if isinstance(reply, list) else in_turn(reply)) as agent:
        return asyncio.run(asking(agent.url)), agent.requests[0]


def test_a_cohort_is_asked_as_its_plan_says(tmp_path):
    turn = Turn("C", earlier=(Exchange("A", "B"),), body=json.dumps(BODY), reply_path="a")
    reply, request = asked("http", {"a": f"4 {SECRET}"}, turn, tmp_path)
    assert (reply.text, request.body) == ("4 [redacted]", {"question": turn.transcript()})
    said = {"message": {"content": ""}, "done": True, "done_reason": "length", "eval_count": 9}
    reply, request = asked("ollama", said, Turn("Q", "Be brief.", "m", 0, 9), tmp_path)
    assert (reply[:4], request.body["options"]) == (
        ("", "length", None, 9),
        {"temperature": 0, "num_predict": 9},
    )
    with pytest.raises(Declined, match="answered 401"):
        asked("a2a", Raw("", 401), Turn("Q"), tmp_path)


def test_an_error_message_is_a_cohorts_answer_only_if_a_greeting_gets_none(tmp_path):
    turn, error = Turn("Q", body=json.dumps(BODY), reply_path="a"), {"a": "TypeError: not a list"}
    assert asked("http", [error, {"a": "Hi."}], turn, tmp_path)[0].text == error["a"]
    with pytest.raises(AgentFault, match="even to a greeting: TypeError"):
        asked("http", [error, error], turn, tmp_path)


@pytest.mark.parametrize(
    ("protocol", "turn", "told"),
    [
        ("a2a", Turn("Q", tools=()), "no place for tools"),
        ("a2a", Turn("Q", system="Be brief."), "system: This agent is sent only"),
        ("http", Turn("Q", temperature=0, body=json.dumps(BODY)), "takes no temperature"),
        ("http", Turn("Q"), "Its body needs"),
        ("openai", Turn("Q", temperature=0, body='{"temperature": 1}'), "also give"),
    ],
)
def test_what_a_plan_says_and_an_agent_would_not_get_is_refused(protocol, turn, told):
    with pytest.raises(Declined, match=told):
        check_turn(Access(endpoint_url="http://agent.test/", protocol=protocol), turn)
