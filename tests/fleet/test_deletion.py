"""Deleting traces, reports, agents and audit events, by request and by age, with their copies."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from beacon_gate.fleet import trace_deletion
from beacon_gate.fleet.row_deletion import Deletion, DeletionTurn
from beacon_gate.fleet.store_check import fleet_faults
from beacon_gate.ops.backup.dump import create_backup
from beacon_gate.ops.backup.restore import restore_backup
from beacon_gate.ops.gate import open_store
from beacon_gate.ops.transfer import copy_sqlite_store
from tests.support.gates import only_on
from tests.support.processes import eventually
from tests.support.programs import ROOT
from tests.support.service import event, refused

DAY = 86_400
NOTHING = {"agents": 0, "traces": 0, "events": 0, "cases": 0, "reports": 0, "auditEvents": 0}
GREETS = {"passed": False, "evaluator": {"type": "contains", "value": "Hi"}}


def said(member, agent, trace_id, words):
    member.ingest_trace(event(agent, traceId=trace_id, input=words, assertion=GREETS))


def trace_ids(member):
    return sorted(each["traceId"] for each in member.list_traces()["traces"])


def test_a_trace_goes_with_its_cases_and_the_runs_that_use_them(lab, echo):
    owner = lab.workspace()
    agent, other = owner.agent(echo.url), owner.agent(echo.url)
    said(owner, agent, "private-trace", "My address is 9 Elm Row")
    said(owner, agent, "kept", "Words that stay")
    moved = owner.update_case(owner.promote_trace("private-trace")["id"], agent_id=other)["id"]
    kept = owner.promote_trace("kept")["id"]
    using, unrelated = owner.run_gate(), owner.run_gate(case_ids=[kept])
    words = ("9 Elm Row", "private-trace", "Words that stay")
    assert lab.has(*words) == list(words)

    assert owner.delete_trace("private-trace") == NOTHING | {"traces": 1, "events": 1, "cases": 1}
    assert lab.has(*words) == ["Words that stay"]
    refused(owner.send("GET", f"/api/v1/cases/{moved}"), 404)
    refused(owner.send("DELETE", "/api/v1/traces/private-trace"), 404, "traceId")
    assert [owner.get_gate(each["id"])["status"] for each in (using, unrelated)] == ["cancelled", "queued"]
    assert (owner.get_agent(agent)["observed"]["events"], owner.actions().count("trace.deleted")) == (1, 1)


def test_old_traces_go_in_batches_that_each_leave_a_sound_store(lab, monkeypatch):
    monkeypatch.setattr(trace_deletion, "EVENTS_PER_TURN", 4)
    owner, stranger = lab.workspace(), lab.workspace()
    agent, other = (owner.register_agent(name)["id"] for name in "ab")
    start = lab.gate.clock.ms
    owner.ingest_traces(
        [
            event(agent, f"e{n}", traceId=trace, latencyMs=n, occurredAt=start + n % 3, status=status)
            for trace, count, status in (("long", 9, "error"), ("short", 2, "ok"), ("shorter", 1, "ok"))
            for n in range(count)
        ]
    )
    said(owner, other, "others", "Hello")
    said(stranger, stranger.register_agent("c")["id"], "strangers", "Hello")
    owner.promote_trace("others")
    before = lab.later()
    owner.ingest_trace(event(agent, traceId="new", occurredAt=start - 5))

    def one_batch(tx):
        batch = DeletionTurn(tx, Deletion("trace", owner.workspace, None, before, agent), lab.gate.clock())
        assert (batch.delete(), list(fleet_faults(tx, None, None, {}))) == (True, [])
        return batch.counts["events"]

    deleted = [lab.store.write_blocking(one_batch) for _ in range(3)]
    assert all(0 < each <= 4 for each in deleted)
    refused(owner.send("DELETE", f"/api/v1/traces?before={before}&agentId="), 422, "agentId")
    refused(owner.send("DELETE", "/api/v1/traces"), 422, "before")
    assert owner.delete_traces(before, agent_id=agent)["events"] == 12 - sum(deleted)
    assert trace_ids(owner) == ["new", "others"]
    assert owner.get_agent(agent)["observed"]["lastEventAt"] == start - 5
    assert owner.delete_traces(before) == NOTHING | {"traces": 1, "events": 1}
    assert (owner.delete_traces(before), len(lab.journal())) == (NOTHING, 2)
    assert (len(owner.list_cases()["cases"]), trace_ids(stranger)) == (1, ["strangers"])


def test_an_agent_goes_with_all_that_is_its_own(lab, serving, echo):
    owner = lab.workspace()
    talker = serving(lambda request: f"A remark of its own, {len(request.last['content']) % 3}.")
    agent, other = owner.agent(talker.url), owner.agent(echo.url)
    owner.update_agent(agent, name="A telling name")
    said(owner, agent, "t1", "Words of a user")
    dataset = owner.create_dataset("d", "1", [{"input": "Hi", "evaluator": GREETS["evaluator"]}])["id"]
    finished = lab.work(owner.run_gate(suite_id=owner.create_suite(dataset, agent_id=agent)["id"]))
    lab.store.write_blocking(lambda tx: tx.execute("UPDATE gate_runs SET causes = ?", '{"c": "A quotation"}'))
    lab.work(owner.run_agent(agent, scenario_count=1, k=1))
    borrowed = owner.run_gate(case_ids=[owner.case(other, "Hi", "Hi")], agent_id=agent)
    words = ("A telling name", "Words of a user", "A remark of its own", "A quotation")
    assert lab.has(*words) == list(words)

    assert owner.delete_agent(agent) == dict.fromkeys(NOTHING, 1) | {"auditEvents": 0}
    assert (lab.has(*words), owner.list_suites()["suites"]) == ([], [])
    assert [owner.get_gate(each)["status"] for each in (finished, borrowed["id"])] == [
        "completed",
        "cancelled",
    ]
    assert [each["agentId"] for each in owner.list_cases()["cases"]] == [other]
    refused(owner.send("POST", "/api/v1/traces", event(agent)), 404, "agentId")


def test_a_worker_writes_nothing_of_a_deleted_run_and_misses_no_deleted_baseline(lab, serving):
    released = threading.Event()
    served = serving(lambda request: released.wait(60) and f"You said {request.last['content']}")
    owner = lab.workspace()
    owner.case(owner.agent(served.url), "Hi", "Hi")
    run = owner.run_gate()
    (worker := threading.Thread(target=lab.work, args=[run])).start()
    eventually(lambda: served.requests)
    assert owner.delete_gate(run["id"]) == NOTHING | {"reports": 1}
    released.set()
    worker.join()
    assert [lab.rows(f"SELECT * FROM {each}") for each in ("jobs", "job_parts", "job_reports")] == [[]] * 3

    baseline, before = lab.work(owner.run_gate()), lab.later()
    run = owner.run_gate()
    assert run["baselineGateRunId"] == baseline
    assert owner.delete_reports(before) == NOTHING | {"reports": 1}
    run = owner.get_gate(lab.work(run))
    assert (run["status"], run["baselineGateRunId"], run["report"]["baseline"]) == ("completed", None, None)


def test_deleted_audit_events_leave_one_that_says_so_and_excuse_no_later_loss(lab, echo):
    owner = lab.workspace()
    owner.run_agent(agent := owner.agent(echo.url))
    now = lab.later()
    assert owner.delete_audit_events(now + 10**9)["auditEvents"] == 3
    [left] = owner.list_audit_events()["events"]
    assert (left["action"], left["subject"], left["keyId"]) == (
        "audit.deleted",
        f"before {now}",
        owner.key_id,
    )

    run = owner.run_agent(agent)
    assert lab.faults() == []
    lab.store.write_blocking(lambda tx: tx.execute("DELETE FROM audit_events WHERE action = 'run.queued'"))
    assert lab.faults() == [f"job {run['jobId']}: it has no audit event"]
    owner.delete_run(run["id"])


def test_only_what_has_a_retention_setting_expires_with_a_line_a_day(new_lab, echo):
    def stock(lab):
        owner = lab.workspace()
        agent = owner.agent(echo.url)
        said(owner, agent, "t1", "Old words")
        owner.run_agent(agent)
        owner.archive_agent(owner.register_agent("Archived")["id"])
        return owner

    def left(lab, days):
        lab.later(days * DAY)
        lab.apply_retention()
        lab.gate.tidy()
        tables = ("traces", "jobs", "agents", "audit_events WHERE action = 'agent.registered'")
        return [len(lab.rows(f"SELECT id FROM {each}")) for each in tables]

    stock(unset := new_lab())
    assert (left(unset, 10_000), unset.journal()) == ([1, 1, 2, 2], [])

    lab = new_lab(
        trace_retention_days=1, report_retention_days=3, agent_retention_days=5, audit_retention_days=7
    )
    owner, _ = stock(lab), stock(lab)
    assert left(lab, 1) == [2, 2, 4, 4]
    assert (left(lab, 1), lab.has("Old words"), len(lab.journal())) == ([0, 2, 4, 4], [], 1)
    assert "trace.deleted" in owner.actions()
    assert [left(lab, 2) for _ in range(3)] == [[0, 0, 4, 4], [0, 0, 2, 4], [0, 0, 2, 0]]


@only_on("sqlite")
@pytest.mark.parametrize("way", ["restore", "copy"])
def test_nothing_deleted_comes_back(new_lab, settings_for, echo, tmp_path, way):
    lab = new_lab(backup_key_file=(key := ROOT / "fixtures/5/backup.key"))
    owner, stranger = lab.workspace(), lab.workspace()
    first, second, third = (owner.agent(echo.url) for _ in range(3))
    said(stranger, stranger.agent(echo.url), "kept", "Hello")
    for number, agent in enumerate((first, first, second, third)):
        said(owner, agent, f"trace-{number}", "Hello")
    cases = [owner.promote_trace(f"trace-{number}")["id"] for number in range(3)]
    run = owner.run_agent(first)
    target, source = settings_for("postgres", backup_key_file=key), lab.settings.data_dir / "gate.sqlite3"
    if way == "restore":
        create_backup(lab.settings, tmp_path / "backup")
    else:
        copy_sqlite_store(source, target)

    now = lab.later()
    owner.delete_trace("trace-0")
    owner.delete_case(cases[1])
    owner.delete_traces(now, agent_id=second)
    owner.delete_agent(third)
    owner.delete_run(run["id"])
    owner.delete_audit_events(now)
    for name in (owner.workspace, "trace-0", second, third, cases[1], run["jobId"]):
        assert name not in str(lab.journal())

    if way == "restore":
        restored = restore_backup(target, tmp_path / "backup", lab.settings.data_dir / "erasures.jsonl")
        assert restored.findings.faults == []
    else:
        copy_sqlite_store(source, target)
    queries = [f"SELECT id FROM {each} ORDER BY id" for each in ("agents", "traces", "cases", "jobs")]
    queries.append("SELECT workspace_id, action FROM audit_events")
    with closing(open_store(target)) as store:
        for query in queries:
            assert sorted(store.read_blocking(lambda tx, q=query: tx.all(q))) == sorted(lab.rows(query))


@only_on("sqlite")
def test_the_commands(lab, echo):
    owner = lab.workspace()
    agent = owner.agent(echo.url)
    for name in ("one", "two"):
        said(owner, agent, name, "Hello")
    owner.promote_trace("two")
    gate, _ = owner.run_gate(), owner.run_agent(agent)
    lab.later()
    for arguments, printed in (
        (("delete", "trace", "one"), "Deleted: 1 trace, 1 trace event."),
        (("delete", "trace", "--before", "2001-01-31"), "There was nothing to delete."),
        (("delete", "report", gate["id"]), "Deleted: 1 report."),
        (("delete", "report", "--before", "2199-01-01T10:00+01:00"), "Deleted: 1 report."),
        (("agent", "delete", agent), "Deleted: 1 agent, 1 trace, 1 trace event, 1 case."),
        (("delete", "audit-events", "--before", "2199-01-01"), "Deleted: 7 audit events."),
    ):
        assert owner.command(*arguments).stdout.strip() == printed
    for arguments, complaint in ((("trace",), "Give either"), (("report", "--before", "May"), "is a date")):
        assert complaint in owner.command("delete", *arguments).stderr


@only_on("postgres")
@pytest.mark.parametrize(("path", "status"), [("runs", 404), ("runs/all", 409), ("cases", 404)])
def test_a_write_that_waits_for_its_agents_deletion_is_refused(lab, echo, path, status):
    owner = lab.workspace()
    agent = owner.agent(echo.url)
    case = {"agentId": agent, "name": "n", "input": "Hi", "evaluator": GREETS["evaluator"]}
    body = {"runs": {"agentId": agent}, "runs/all": {}, "cases": case}[path]
    waiting = "SELECT 1 FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"

    def delete(tx):
        DeletionTurn(tx, Deletion("agent", owner.workspace, agent), lab.gate.clock()).delete()
        sent = pool.submit(owner.send, "POST", f"/api/v1/{path}", body)
        eventually(lambda: sent.done() or tx.one(waiting))
        return sent

    with ThreadPoolExecutor() as pool:
        assert lab.store.write_blocking(delete).result().status_code == status
