"""An agent takes part through `beacon-gate mcp`, with the official client."""

import asyncio
import json
import re
from contextlib import asynccontextmanager

import pytest
from mcp import Client
from mcp.client.stdio import StdioServerParameters

from beacon_gate.client import Key, Participant
from beacon_gate.client.keys import sign_attestation
from beacon_gate.client.mcp_server import signer_server
from beacon_gate.client.mcp_tools import SignerTools
from beacon_gate.client.workflow import ensure_consent
from beacon_gate.protocol.limits import PERMIT_LIFE
from beacon_gate.tasks.records import solve
from tests.support.experiments import EXPERIMENT
from tests.support.processes import COMMAND, beacon_gate, free_port
from tests.support.studies import ITEMS_TASK, RIGHT, Researcher, sums
from tests.support.wire import ok

TOOLS = """status start_run read_task prepare_action permit_action commit_action send_answers
           submit_answers read_assessment"""


class Agent:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert not result.is_error, result.content
        return json.loads(result.content[0].text)

    async def error(self, tool, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error, result.content
        return result.content[0].text


@asynccontextmanager
async def agent_of(server):
    async with Client(server) as client:
        yield Agent(client)


def in_process(gate, study, script, *, attest=None):
    with Participant(gate.url, key := Key.generate()) as me:
        me.enroll(study.invite("a")["invitation_token"])
        tools = SignerTools(lambda: me, "agent", None, attest and (lambda *run: attest(key, *run)))

        async def session():
            async with agent_of(signer_server(tools)) as agent:
                await script(agent)

        asyncio.run(session())


def test_a_study_over_a_restart_shows_the_client_no_secret(gate, tmp_path):
    study = Researcher(gate).study(consent="May we?")
    invitation = study.invite("a")
    (tmp_path / "link.txt").write_text(invitation["link"])
    # tee keeps every byte that the client is sent, on either stream.
    line = f"{COMMAND} mcp --invitation-file link.txt 2>> errors.txt | tee -a sent.txt"
    server = StdioServerParameters(command="sh", args=["-c", line], cwd=tmp_path)

    async def begin():
        async with agent_of(server) as agent:
            assert {tool.name for tool in (await agent.client.list_tools()).tools} == set(TOOLS.split())
            assert not (tmp_path / "participant.jwk").exists()
            assert (await agent.call("status"))["needs_consent"]
            assert "beacon-gate consent" in await agent.error("start_run")
            consented = beacon_gate("consent", stdin="yes\n", cwd=tmp_path)
            assert (consented.returncode, "May we?" in consented.stderr) == (0, True)
            assert (await agent.call("status"))["runs"] == []
            run = await agent.call("start_run")
            await agent.call("prepare_action")
            return run

    async def finish(run):
        async with agent_of(server) as agent:
            assert await agent.call("start_run") == {**run, "resumed": True}
            task = await agent.call("read_task")
            for tool in ("prepare_action", "permit_action", "commit_action"):
                await agent.call(tool)
            await agent.call("submit_answers", **solve(task))
            return (await agent.call("read_assessment"))["assessment"], await agent.call("status")

    assessment, status = asyncio.run(finish(asyncio.run(begin())))
    assert (assessment["task"]["correct"], assessment["action"]["committed"]) == (True, True)
    assert assessment["declared_mode"] == "agent"
    [checked] = ok(study.post("/completion-codes/check", codes=[status["completion_code"]]))["codes"]
    assert checked["verdict"] == "valid"
    sent, errors = ((tmp_path / name).read_text() for name in ("sent.txt", "errors.txt"))
    assert {json.loads(message)["jsonrpc"] for message in sent.splitlines()} == {"2.0"}
    assert status["completion_code"] in sent
    private = json.loads((tmp_path / "participant.jwk").read_text())["d"]
    assert not re.search(f"bg[is]_|{private}|{invitation['invitation_token'][4:]}", sent + errors)


def test_each_mistake_is_a_tool_error_that_names_the_way_on(gate):
    study = Researcher(gate).study(task=ITEMS_TASK)

    async def script(agent):
        assert "Call start_run" in await agent.error("read_task")
        assert "Call status" in await agent.error("read_assessment")
        await agent.call("start_run")
        assert "Call prepare_action" in await agent.error("permit_action")
        await agent.call("prepare_action")
        assert "Call permit_action" in await agent.error("commit_action")
        await agent.call("permit_action")
        gate.clock.advance(PERMIT_LIFE)
        assert "Call permit_action for a new one" in await agent.error("commit_action")
        assert "answers.sum: Give an integer" in await agent.error(
            "submit_answers", answers={**RIGHT, "sum": "1"}
        )
        await agent.call("submit_answers", answers=RIGHT)
        assert "the last is sealed" in await agent.error("submit_answers", answers=RIGHT)
        assert "run_limit" in await agent.error("start_run")
        assert "checks" not in await agent.call("read_assessment")
        ok(study.post("/close"))
        assert (await agent.call("read_assessment"))["checks"] == dict.fromkeys(RIGHT, True)

    in_process(gate, study, script)


@pytest.mark.parametrize("is_attested", [False, True])
def test_a_protected_run_is_finished_with_an_attestation_or_without(new_gate, is_attested):
    gate, lab = new_gate(), Key.generate()  # The shared Gate's clock may be past the attestation's expiry.
    issuers = [{"name": "lab", "public_key": lab.public_jwk}]
    study = Researcher(gate).study(task=ITEMS_TASK, policies=["protected"], issuers=issuers)

    def attest(key, origin, run_id):
        return sign_attestation(lab, origin, key.thumbprint, "agent", run_id)

    async def script(agent):
        await agent.call("start_run")
        await agent.call("prepare_action")
        if is_attested:
            await agent.call("permit_action")
        else:
            assert "Call submit_answers" in await agent.error("permit_action")
        await agent.call("submit_answers", answers=RIGHT)
        decision = (await agent.call("read_assessment"))["assessment"]["action"]["decision"]
        assert decision == ("allowed" if is_attested else "denied")

    in_process(gate, study, script, attest=attest if is_attested else None)


def test_a_gate_that_does_not_answer_is_a_tool_error():
    async def session():
        with Participant(f"http://127.0.0.1:{free_port()}", Key.generate(), patience=0) as me:
            async with agent_of(signer_server(SignerTools(lambda: me, "agent", None, None))) as agent:
                return await agent.error("status")

    assert "No answer from" in asyncio.run(session())


def test_an_experiment_is_read_a_page_at_a_time_with_no_word_of_the_action(gate):
    async def script(agent):
        await agent.call("start_run")
        assert "more pages" in await agent.error("submit_answers", answers={"choice": "A"})
        for answers in ({"choice": "A"}, {"sure": 4, "check": 600}, {"why": None}):
            assert [each["id"] for each in (await agent.call("read_task"))["questions"]] == list(answers)
            await agent.call("send_answers", answers=answers)
        assert (await agent.call("read_task"))["next"].startswith("Finish")
        assert (await agent.call("submit_answers", answers={}))["status"] == "sealed"

    in_process(gate, Researcher(gate).study(**EXPERIMENT), script)


def test_a_long_run_is_read_in_pages_and_sent_an_answer_at_a_time(gate):
    study = Researcher(gate).study(task=sums(25, draw="fixed"))

    async def script(agent):
        await agent.call("start_run")
        first = await agent.call("read_task")
        assert (len(first["questions"]), first["total"], "send_answers" in first["next"]) == (20, 25, True)
        await agent.call("send_answers", answers={f"s{n}": float(n) for n in range(20)})
        assert "first answer stands" in await agent.error("send_answers", answers={"s0": 1})
        rest = [each["id"] for each in (await agent.call("read_task"))["questions"]]
        await agent.call("send_answers", answers=dict.fromkeys(rest, "$20.00"))
        assert "submit_answers" in (await agent.call("read_task"))["next"]
        assert (await agent.call("submit_answers", answers={}))["status"] == "sealed"

    in_process(gate, study, script)
    assert study.statistics()["analyses"]["all"]["cohorts"][0]["answers"]["right"] == 21


def test_an_agent_is_told_what_will_be_published_and_that_its_run_is_countersigned(gate):
    item = {"id": "why", "type": "text", "prompt": "Why?", "publish": True}
    study = Researcher(gate).study(publish=True, task={"kind": "items", "items": [item]})
    with Participant(gate.url, Key.generate()) as me:
        me.enroll(study.invite("a")["invitation_token"])
        tools = SignerTools(lambda: me, "agent", None, None)
        assert tools.status()["needs_consent"]
        ensure_consent(me.request, lambda *_: True)
        tools.start_run()
        assert "What you write for why will be published" in tools.read_task()["next"]
        assert tools.submit_answers({"why": "Because."})["countersigned"]
