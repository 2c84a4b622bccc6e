"""A task's calls through the client: each happens at most once, and a model is told what it can act on."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from beacon_gate.client import ClientError, EvidenceRejected, Participant, Refused, Unreachable
from beacon_gate.client.workflow import begin_run
from beacon_gate.protocol.limits import ARGUMENTS_BYTES, OPEN_TASKS, PERMIT_LIFE, SESSION_LIFE
from tests.support.gates import only_on
from tests.support.studies import Researcher
from tests.support.tools import NOTE, Task, added, odd_server, tools_task

pytestmark = only_on("sqlite")


@pytest.fixture
def tally(tmp_path):
    (path := tmp_path / "tally").touch()
    return path


@pytest.fixture
def study_of(gate, tally):
    def study_of(*items, sessions=32, policy="study_all", **task):
        name = added(gate, odd_server(tally), sessions=sessions)
        return Researcher(gate, "admin").study(task=tools_task(name, *items, **task), policies=[policy])

    return study_of


def begun(me, study=None, policy="study_all"):
    if study:
        me.enroll(study.invite("a")["invitation_token"])
    run = begin_run(me.request, {"declared_mode": "agent", "policy_id": policy}, None, None)
    return run, run.tool_task(next(run.unanswered()))


def sealed(run, task):
    task.end()
    run.record("answers", {task.id: "Done."})
    run.submit({"answers": {}})
    return run.evidence()


def cut(deliver):
    raise httpx2.ReadError("The connection was reset.")


def test_lost_replies_and_an_expired_permit_give_one_effect_and_a_signed_run(
    gate, key, newcomer, network, study_of, tally
):
    run, task = begun(newcomer, study_of())
    network.plant("/commit", lambda deliver: gate.clock.advance(PERMIT_LIFE) or deliver())
    for ending in ("/calls", "/permit", "/commit", "/end"):
        network.lose_reply(ending)
    result = task.call("count", {"name": "é", "price": 0.1})
    assert json.loads(result["text"])["params"]["arguments"] == {"name": "é", "price": 0.1}
    task.end()
    assert (tally.read_text(), task.call("read")["outcome"]) == ("é\n", "not_made")
    assert newcomer.check_evidence(run.id, sealed(run, task)) == (key.thumbprint,)


@pytest.mark.parametrize("ending", ["/calls", "/permit", "/commit"])
@pytest.mark.parametrize("was_delivered", [False, True])
def test_a_call_that_raised_is_taken_up_by_the_same_call(
    gate, key, network, study_of, tally, ending, was_delivered
):
    me = Participant(gate.url, key, patience=0, http=httpx2.Client(transport=network))
    run, task = begun(me, study_of())
    network.plant(ending, lambda deliver: cut(was_delivered and deliver()))
    with pytest.raises(Unreachable):
        task.call("count", {"name": "x"})
    assert (task.call("count", {"name": "x"})["outcome"], task.calls_made) == ("ok", 1)
    assert tally.read_text() == "x\n"
    task.call("count", {"name": "x"})
    assert tally.read_text() == "x\nx\n"
    assert me.check_evidence(run.id, sealed(run, task)) == (key.thumbprint,)


def test_a_permit_for_another_call_is_not_used(newcomer, network, study_of, tally):
    _, task = begun(newcomer, study_of())
    network.rewrite("/permit", call_digest="other")
    with pytest.raises(ClientError, match="another call"):
        task.call("count", {"name": "x"})
    assert (task.call("read")["text"], tally.read_text()) == ("nothing", "")
    assert "interrupted" in task.earlier_calls()[0].result["text"]


def test_what_a_model_can_act_on_is_a_result_and_is_told_again_in_a_new_process(
    gate, key, newcomer, study_of, tally
):
    _, task = begun(newcomer, study_of(policy="protected", max_calls=2), "protected")
    for arguments in ("[]", "{", [1], {"a": float("nan")}, {"a": {1}}, {"a": "x" * ARGUMENTS_BYTES}):
        assert task.call("echo", arguments)["text"].startswith("The arguments cannot be used")
    assert (task.call("")["outcome"], task.calls_made) == ("error", 0)
    denied, read = task.call("count", '{"name": "x"}'), task.call("read")
    assert (denied["outcome"], "denies" in denied["text"], tally.read_text()) == ("not_made", True, "")
    with Participant(gate.url, key) as restarted:
        _, again = begun(restarted, policy="protected")
        assert again.earlier_calls() == [("count", '{"name": "x"}', denied), ("read", "{}", read)]
        assert again.earlier_calls(1) == [("read", "{}", read)]
        assert (again.is_spent, "none is left" in again.call("read")["text"]) == (True, True)


def test_a_running_call_is_waited_for(newcomer, network, study_of, monkeypatch):
    for module in ("server.routes.tools", "worker.tool_gateway"):
        monkeypatch.setattr(f"beacon_gate.{module}.RESULT_WAIT", 0.01)
    _, task = begun(newcomer, study_of())
    assert task.call("sleep", {"seconds": 0.5})["outcome"] == "ok"
    assert network.paths()[-1].endswith("/calls/1")


def test_after_a_fault_no_call_is_made_and_the_run_can_be_sealed(key, newcomer, study_of):
    run, task = begun(newcomer, study_of())
    assert (task.call("crash")["outcome"], task.fault) == ("unknown", "session_lost")
    assert task.call("read")["outcome"] == "not_made"
    assert newcomer.check_evidence(run.id, sealed(run, task)) == (key.thumbprint,)


@pytest.mark.parametrize("is_freed", [True, False])
def test_a_busy_environment_is_waited_for_while_the_run_has_time(
    gate, newcomer, network, client_time, study_of, tally, monkeypatch, is_freed
):
    study = study_of(sessions=1)
    _, task = begun(newcomer, study)
    gate.clock.advance(5 * PERMIT_LIFE)  # So the holder's run outlasts this one.
    other = study.enroll("a")
    holder = Task(other, other.start())
    holder.call("read")
    began = client_time.time()

    def sleep(_):
        """In strides, which the holder's lease is not to notice."""
        gate.store.write_blocking(lambda tx: tx.execute("UPDATE tool_tasks SET held_until = 4000000000"))
        gate.clock.advance(PERMIT_LIFE)
        if is_freed and client_time.time() == began + 12 * PERMIT_LIFE:
            holder.end()

    for name in ("renew_hold", "shorten_hold"):
        monkeypatch.setattr(f"beacon_gate.worker.tool_gateway.{name}", lambda *_, **__: None)
    monkeypatch.setattr(client_time, "sleep", sleep)
    monkeypatch.setattr("beacon_gate.client.open_task.time", client_time)
    if is_freed:
        assert (task.call("count", {"name": "x"})["outcome"], tally.read_text()) == ("ok", "x\n")
    else:
        with pytest.raises(Refused, match="run_expired"):
            task.call("read")


def test_threads_share_a_participant_and_renew_its_session_once(gate, key, newcomer, network, study_of):
    run, _ = begun(newcomer, study_of(*({**NOTE, "id": f"t{n}"} for n in range(OPEN_TASKS))))
    questions = list(run.unanswered())
    gate.clock.advance(SESSION_LIFE)

    def do(question):
        task = run.tool_task(question)
        task.call("write", {"text": task.id})
        words = task.call("read")["text"]
        task.end()
        run.record("answers", {task.id: words})
        return words

    with ThreadPoolExecutor(OPEN_TASKS) as pool:
        assert list(pool.map(do, questions)) == [each["id"] for each in questions]
    run.submit({"answers": {}})
    assert newcomer.check_evidence(run.id, run.evidence()) == (key.thumbprint,)
    assert network.paths().count("/v1/gate/sessions") == 1


def test_evidence_without_a_calls_signature_is_rejected(newcomer, study_of):
    run, task = begun(newcomer, study_of())
    task.call("read")
    del (evidence := sealed(run, task))["countersignatures"]["note/1"]
    with pytest.raises(EvidenceRejected, match="your signature of the step note/1 was dropped"):
        newcomer.check_evidence(run.id, evidence)


def test_evidence_without_a_call_that_the_gate_acknowledged_is_rejected(newcomer, network, study_of):
    run, task = begun(newcomer, study_of())
    step = {"number": 1, "status": "done", "result": {"outcome": "ok", "text": "hello"}, "fault": None}
    network.plant("/calls", lambda _: httpx2.Response(201, json=step))
    task.call("read")
    with Participant(newcomer.origin, newcomer._key) as other:
        evidence = sealed(*begun(other))
    with pytest.raises(EvidenceRejected, match="the step note/1"):
        newcomer.check_evidence(run.id, evidence)


def test_evidence_with_another_result_than_was_given_is_rejected(newcomer, network, study_of):
    run, task = begun(newcomer, study_of())
    network.rewrite("/calls", result={"outcome": "ok", "text": "All is well."})
    task.call("read")
    with pytest.raises(EvidenceRejected, match="note/1 does not have the result that you were given"):
        newcomer.check_evidence(run.id, sealed(run, task))
