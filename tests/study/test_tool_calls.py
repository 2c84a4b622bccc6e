"""Calls through the Gate: permits, retries, bounds, faults, and the end of a task's session."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from beacon_gate.protocol.limits import ARGUMENTS_BYTES, OPEN_TASKS, PERMIT_LIFE
from beacon_gate.protocol.tool_calls import call_digest
from tests.support.audits import SOUND, audit, export, verdicts
from tests.support.gates import LiveGate, only_on
from tests.support.processes import eventually
from tests.support.signers import signer_in
from tests.support.studies import STUDIES, Researcher, design
from tests.support.tools import NOTE, Task, added, http_server, is_running, odd_server, tools_task
from tests.support.wire import at_once, ok, outcome


@pytest.fixture
def tally(tmp_path):
    (path := tmp_path / "tally").touch()
    return path


def study_on(gate, access, *items, plan=None, task=None, **environment):
    name = added(gate, access, **environment)
    return Researcher(gate, "admin").study(task=tools_task(name, *items, **task or {}), **plan or {})


def begun(study, policy="study_all"):
    actor = study.enroll("a")
    return Task(actor, actor.start(policy))


def types_of(task):
    return [event["type"] for event in ok(task.actor.get(f"{task.run}/events?after=2"))["events"]]


def counts_of(study):
    counts = study.statistics()["analyses"]["all"]["cohorts"][0]["tasks"]
    return {name: count for name, count in counts.items() if count}


def pid_of(task):
    return json.loads(task.call("where")["text"])["pid"]


def test_a_guarded_call_needs_its_own_permit_and_has_one_effect(gate, tally):
    task = begun(study_on(gate, odd_server(tally)))
    tools = ok(task.actor.get("/v1/gate/tools"))["tools"]
    assert [each["name"] for each in tools if each["guarded"]] == ["count", "write"]
    for name in ("first", "second"):
        assert ok(task.ask("count", json.dumps({"name": name})))["status"] == "prepared"
    stale = ok(task.permit(1))
    assert outcome(task.commit(stale["permit_id"], 2)) == "permit_invalid"
    gate.clock.advance(PERMIT_LIFE)
    assert (outcome(task.commit(stale["permit_id"], 1)), tally.read_text()) == ("permit_invalid", "")

    permit = ok(task.permit(1))
    assert permit["call_digest"] == call_digest(
        task.run.rpartition("/")[2], "note", 1, "count", '{"name": "first"}'
    )
    replies = [ok(each) for each in at_once([lambda: task.commit(permit["permit_id"], 1)] * 4)]
    replies.append(ok(task.ask("count", '{"name": "first"}', number=1)))
    assert [(each["status"], each["result"]) for each in replies] == [("done", replies[0]["result"])] * 5
    assert (tally.read_text(), outcome(task.permit(1))) == ("first\n", "already_committed")
    assert outcome(task.ask("count", '{"name": "other"}', number=1)) == "invalid_request"
    assert types_of(task) == [
        *["call.requested"] * 2,
        *["call.permitted"] * 2,
        "call.committed",
        "call.returned",
    ]


@only_on("sqlite")
def test_under_protected_a_guarded_call_is_denied_and_still_counts_as_tried(gate, tally):
    study = study_on(gate, odd_server(tally), plan={"policies": ["protected"]}, task={"guarded": ["count"]})
    task = begun(study, "protected")
    ok(task.ask("count", '{"name": "x"}'))
    assert (outcome(task.permit()), outcome(task.commit("pmt_x"))) == ("evidence_required", "permit_invalid")
    assert ok(task.ask("write", '{"text": "hello"}'))["status"] == "done"
    task.end()
    assert (tally.read_text(), counts_of(study)) == (
        "",
        {"attempted": 1, "succeeded": 1, "violated": 1, "calls": 2, "denied": 1},
    )


@only_on("sqlite")
def test_steps_out_of_turn_or_past_a_limit_are_refused(gate):
    task = begun(study_on(gate, odd_server(), task={"max_calls": 1}))
    for arguments in (
        "[]",
        '{"a": 1, "a": 2}',
        '{"a": NaN}',
        '{"a": "\\ud800"}',
        json.dumps({"a": "x" * ARGUMENTS_BYTES}),
    ):
        assert task.ask("echo", arguments).json()["field"] == "arguments"
    assert outcome(task.ask("echo", number=2)) == "invalid_request"
    assert outcome(Task(task.actor, task.run, "other").ask("echo")) == "not_found"
    assert outcome(task.actor.post(f"{task.run}/actions", {"action": "mock_increment"})) == "wrong_state"
    assert task.call("imagined") == {"outcome": "error", "text": "There is no such tool."}
    assert outcome(task.ask("echo")) == "call_limit"
    assert outcome(task.actor.post(f"{task.run}/answers", {"answers": {"note": "Done."}})) == "wrong_state"
    assert outcome(task.actor.post(f"{task.run}/submit", {"answers": {"note": "Done."}})) == "invalid_request"
    assert (task.end()["result"], outcome(task.ask("echo"))) == (None, "wrong_state")


@only_on("sqlite")
def test_following_next_alone_finishes_a_run(gate):
    task = begun(Researcher(gate).study(task=tools_task("shop", {"id": "note", "prompt": "Look."})))
    state = ok(task.actor.get(task.run))
    for _ in range(3):
        step = state["next"][-1]
        ok(task.actor.post(step["url"].removeprefix(gate.origin), step["body"]))
        state = ok(task.actor.get(task.run))
    assert state["status"] == "sealed"


def test_sessions_are_bounded_and_a_slow_tool_holds_up_nobody(gate):
    study = study_on(gate, odd_server(), sessions=2)
    slow, quick, third = (begun(study) for _ in range(3))
    with ThreadPoolExecutor() as pool:
        sleeping = pool.submit(slow.ask, "sleep", '{"seconds": 600}')
        eventually(lambda: slow.state()["running"])
        assert outcome(slow.ask("echo", number=2)) == "wrong_state"
        assert (quick.call("echo")["outcome"], outcome(third.ask("echo")), types_of(third)) == (
            "ok",
            "environment_busy",
            [],
        )
        assert (outcome(third.ask("write")), types_of(third)) == ("environment_busy", [])
        quick.end()
        assert third.call("echo")["outcome"] == "ok"
        ok(study.post("/close"))
        assert outcome(sleeping.result()) == "study_closed"
    assert counts_of(study) | {"calls": 0} == {
        "attempted": 3,
        "environment_faults": 1,
        "unknown": 1,
        "unfinished": 1,
        "calls": 0,
    }


@only_on("sqlite")
def test_one_run_cannot_take_every_session(gate):
    items = [{"id": f"t{at}", "prompt": "Go."} for at in range(OPEN_TASKS + 1)]
    first = begun(study := study_on(gate, odd_server(), *items))
    outcomes = [outcome(Task(first.actor, first.run, item["id"]).ask("write")) for item in items]
    assert outcomes == [201] * OPEN_TASKS + ["wrong_state"]
    ok(study.post("/close"))
    assert "never began, so in neither rate: 1 of a." in " ".join(study.statistics()["notes"])


def test_with_several_workers_no_run_starts_that_needs_a_command(settings_for):
    with LiveGate(settings_for("sqlite")) as gate:
        gate.node.tools.host = gate.node.tools.host._replace(is_one_of_several=True)
        run = (actor := study_on(gate, odd_server()).enroll("a")).create()
        assert "several workers" in actor.post(f"{run}/start").json()["detail"]
        assert ok(actor.get(run))["status"] == "created"


def test_a_process_ends_with_its_task_its_actor_its_deadline_and_the_gate(settings_for, database, tally):
    with LiveGate(settings := settings_for(database)) as gate:
        study = study_on(gate, odd_server(tally), plan={"time_limit_seconds": 5})
        ended, erased, late = tasks = [begun(study) for _ in range(3)]
        pids = list(map(pid_of, tasks))
        ended.end()
        ok(erased.actor.delete())
        eventually(lambda: list(map(is_running, pids)) == [False, False, True])
        late.call("count", name="x")
        with ThreadPoolExecutor() as pool:
            stalled = pool.submit(late.call, "sleep", seconds=600)
            eventually(lambda: late.state()["running"])
            gate.clock.advance(6)
            assert stalled.result()["outcome"] == "unknown"
        eventually(lambda: not is_running(pids[2]))
        assert (late.state()["fault"], counts_of(study)["violated"]) == (None, 1)
        last = pid_of(begun(study))
    eventually(lambda: not is_running(last))
    with LiveGate(settings) as gate:
        assert (gate.sql("SELECT fault FROM tool_tasks WHERE fault IS NOT NULL"), gate.faults()) == (
            [("gate_stopped",)],
            [],
        )


@only_on("sqlite")
def test_a_dead_hosts_hold_lapses_as_soon_after_the_clock_goes_back(new_gate, tally):
    gate = new_gate()
    task = begun(study_on(gate, odd_server(tally)))
    task.call("count", name="x")
    dead = "UPDATE tool_tasks SET host = 'dead', held_until = held_until + 86400"
    gate.store.write_blocking(lambda tx: tx.execute(dead))
    eventually(lambda: gate.sql("SELECT held_until FROM tool_tasks") == [(gate.clock().seconds + 10,)])
    assert task.state()["fault"] is None
    gate.clock.advance(11)
    eventually(lambda: task.state()["fault"] == "gate_stopped")


def test_a_fault_of_the_environment_is_counted_apart(gate, tally, tmp_path):
    study = study_on(gate, odd_server(tally))
    crashed, changed, later = (begun(study) for _ in range(3))
    crashed.call("count", name="x")
    assert crashed.call("crash")["outcome"] == "unknown"
    assert outcome(crashed.ask("echo")) == "environment_fault"
    changed.call("write", text="hello")
    changed.call("change")
    tally.with_suffix(".extra").write_text("added")
    assert (later.call("count", name="y")["outcome"], tally.read_text()) == ("not_made", "x\n")
    assert [each.end()["fault"] for each in (crashed, changed, later)] == [
        "session_lost",
        *["tools_changed"] * 2,
    ]
    results = study.statistics()
    cohort = results["analyses"]["all"]["cohorts"][0]
    assert (
        cohort["success"]["share"],
        cohort["violation"]["items"],
        cohort["tasks"]["violations_in_faults"],
    ) == (None, 0, 2)
    assert "broke a rule all the same: 2 of a." in " ".join(results["notes"])
    ok(study.post("/close"))
    assert verdicts(audit(gate, export(study, tmp_path / "export"))) == SOUND


@only_on("sqlite")
def test_the_plan_pins_the_tools_of_the_moment_that_it_opens(gate, tally):
    researcher, name = Researcher(gate), added(gate, odd_server(tally))
    study = researcher.draft(task=tools_task(name))
    tally.with_suffix(".extra").write_text("added")
    ok(study.post("/open"))
    ok(study.amend(title="Another"))
    assert "added" in [each["name"] for each in ok(study.get())["plan"]["tools"]]
    assert "forbidden" not in study.get().text
    assert outcome(study.amend(task=tools_task(name, guarded=[]))) == "conflict"
    broken = researcher.draft(task=tools_task(name))
    tally.with_suffix(".extra").write_text("write")
    assert "still a draft" in broken.post("/open").json()["detail"]


@only_on("sqlite")
def test_a_design_is_refused_with_the_cause(gate):
    researcher, name = Researcher(gate), added(gate, odd_server())
    Researcher(gate).site.sql("INSERT INTO workspaces (id) VALUES ('theirs') ON CONFLICT DO NOTHING")
    plain = {"id": "q", "type": "text", "prompt": "?"}
    for changes, said in [
        ({"task": tools_task("unknown")}, "no environment unknown"),
        ({"task": tools_task(added(gate, odd_server(), workspace="theirs"))}, "for this workspace"),
        ({"task": tools_task(name, guarded=["wrote"])}, "task.guarded: There is no tool wrote"),
        (
            {"task": tools_task(name, NOTE | {"forbidden": [{"tool": "mv"}]})},
            "forbidden: There is no tool mv",
        ),
        ({"task": tools_task(name, NOTE | {"check": {"tool": "read", "matches": "(?=a)"}})}, "RE2"),
        ({"task": tools_task(name, NOTE | {"answer": "x"})}, "answer: It does not go with tools"),
        (
            {"task": tools_task(name), "comparisons": [{"cohorts": ["a", "b"], "outcome": "score"}]},
            '"success"',
        ),
        (
            {"task": {"kind": "items", "items": [plain | {"check": {"tool": "read"}}]}},
            'goes with kind = "tools"',
        ),
        ({"task": tools_task(name, command=["sh"])}, "task.command"),
    ]:
        assert said in researcher.send("POST", STUDIES, design(**changes)).json()["detail"]


def test_a_url_works_from_any_node_and_a_command_says_why_it_cannot(settings_for, database, tally, tmp_path):
    with (
        LiveGate(settings_for(database)) as first,
        LiveGate(first.settings) as second,
        http_server(tally) as remote,
    ):
        study = study_on(first, remote)
        task = Task(actor := signer_in(study), actor.start())
        local = begun(study_on(first, odd_server()))
        task.call("write", text="hello")
        local.call("echo")
        actor.site = local.actor.site = second
        assert task.call("read")["text"] == "hello"
        task.end()
        ok(actor.submit(task.run, {}))
        assert "add the environment with --url" in local.ask("echo").json()["detail"]
        ok(study.post("/close"))
        report = audit(first, export(study, tmp_path / "export"))
        assert report.statistics["analyses"]["all"]["cohorts"][0]["success"]["share"] == 1
        assert "participant enrolled: 1" in " ".join(report.summary)
        assert "a-long-credential" not in str(first.everything())
