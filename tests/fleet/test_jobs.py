import os
import signal
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from beacon_gate.fleet.delivery import perform_delivery
from beacon_gate.fleet.job_lease import WorkerState
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ops.gate import secrets_key, system_clock
from beacon_gate.verify.evaluation import verify_evaluation
from tests.harness.runs import SURVEYED
from tests.support.gates import only_on
from tests.support.processes import ServerProcess, beacon_gate, eventually
from tests.support.service import Service, refused

FINISHED, TOTAL = 5, 16
CLOSING = 10  # Sessions of small talk, with which a run ends.
READINESS = "/api/health?readiness=1"


class Stalling:
    """An agent that holds up every conversation after the first few, until it is released."""

    def __init__(self):
        self.released, self.sessions, self._lock = threading.Event(), [], threading.Lock()

    def __call__(self, request):
        with self._lock:
            if (session := request.headers["X-Session-Id"]) not in self.sessions:
                self.sessions.append(session)
        if self.sessions.index(session) >= SURVEYED + FINISHED:
            self.released.wait(120)
        return "I can help with lamps."


def halfway(owner, serving):
    """A run that has finished some conversations, and has ten more under way."""
    agent = Stalling()
    run = owner.run_agent(owner.agent(serving(agent).url), scenario_count=TOTAL // 2, k=2)
    eventually(lambda: len(agent.sessions) == SURVEYED + FINISHED + 10)
    assert owner.get_run(run["id"])["progress"] == {"done": FINISHED, "total": TOTAL}
    return run["id"], agent


def children(pid):
    return [
        int(each)
        for path in Path(f"/proc/{pid}/task").glob("*/children")
        for each in path.read_text().split()
    ]


def is_running(pid):
    status = Path(f"/proc/{pid}/stat")
    return status.exists() and " Z " not in status.read_text()


@only_on("postgres")
def test_a_killed_worker_finishes_its_run_after_a_restart_and_repeats_no_conversation(settings, serving):
    with Service(settings) as service:
        owner = service.workspace()
        run_id, agent = halfway(owner, serving)
        service.worker.kill()
        agent.released.set()
        begun = len(agent.sessions)
        service.worker.launch()
        assert owner.wait_for_run(run_id, timeout=90)["status"] == "completed"
        assert len(agent.sessions) - begun == TOTAL - FINISHED + CLOSING
        report = verify_evaluation(owner.get_run_report(run_id), service.trust()).report
        assert (len(report["attempts"]), service.faults()) == (TOTAL, [])


def test_a_sqlite_servers_worker_starts_on_demand_ends_with_it_and_needs_no_state(settings_for, serving):
    with Service(settings_for("sqlite")) as service:
        owner, server = service.workspace(), service.server
        assert service.http.get(READINESS).status_code == 200
        assert children(server.process.pid) == []
        run_id, agent = halfway(owner, serving)

        [worker] = children(server.process.pid)
        os.kill(server.process.pid, signal.SIGKILL)
        eventually(lambda: not is_running(worker))
        (service.settings.data_dir / "queues.sqlite3").write_text("It is damaged. " * 100)
        agent.released.set()
        begun = len(agent.sessions)
        server.launch().wait_until_ready()
        assert owner.wait_for_run(run_id, timeout=90)["status"] == "completed"
        assert len(agent.sessions) - begun == TOTAL - FINISHED + CLOSING

        [worker] = children(server.process.pid)
        server.process.terminate()
        assert (server.process.wait(), is_running(worker)) == (0, False)


def test_a_dead_workers_jobs_are_handed_over_and_readiness_follows_the_workers(settings_for, serving):
    with Service(settings_for("postgres")) as service:
        owner, settings = service.workspace(), service.settings
        run_id, agent = halfway(owner, serving)
        assert service.http.get(READINESS).status_code == 200
        assert "another --name" in beacon_gate("worker", "--name", "first", settings=settings).stderr
        service.worker.kill()
        service.store.write_blocking(lambda tx: tx.execute("UPDATE workers SET seen_at = seen_at - 60"))
        eventually(lambda: service.http.get(READINESS).status_code == 503)
        assert beacon_gate("worker", "list", settings=settings).stdout.split()[-3:] == [
            "first",
            "silent",
            "1",
        ]

        agent.released.set()
        begun = len(agent.sessions)
        assert "1 job of first" in beacon_gate("worker", "hand-over", "first", settings=settings).stdout
        second = service.start_worker("second")
        eventually(lambda: service.http.get(READINESS).status_code == 200)
        assert owner.wait_for_run(run_id, timeout=90)["status"] == "completed"
        assert len(agent.sessions) - begun == TOTAL - FINISHED + CLOSING

        run_id, agent = halfway(owner, serving)
        second.process.terminate()
        assert (second.process.wait(), owner.get_run(run_id)["status"]) == (0, "queued")
        eventually(lambda: service.http.get(READINESS).status_code == 503)
        agent.released.set()
        assert service.faults() == []


@only_on("postgres")
def test_a_run_is_cancelled_from_another_node(owner, serving):
    run_id, agent = halfway(owner, serving)
    with ServerProcess(owner.service.settings) as other:
        assert owner.send("POST", f"{other.url}/api/v1/runs/{run_id}/cancel").json()["status"] == "cancelled"
    agent.released.set()
    assert owner.evaluate(owner.get_run(run_id)["agentId"])["status"] == "completed"
    run = owner.get_run(run_id)
    assert (run["status"], run["progress"]["done"], run["score"]) == ("cancelled", FINISHED, None)


def test_a_duplicate_delivery_is_harmless(settings_for, serving, varied):
    served = serving(varied)
    with Service(settings_for("postgres"), worker=False) as service:
        owner = service.workspace()
        agent = owner.agent(served.url)
        for number in range(20):
            owner.case(agent, f"number {number}", "lamps")
        gate = owner.run_gate()
        assert "No worker is alive" in refused(service.http.get(READINESS), 503)
        secrets = secrets_key(service.settings, service.store)
        state = WorkerState("test", service.settings, service.store, secrets, Keyring(secrets), system_clock)

        def deliver(_):
            perform_delivery(state, threading.Event(), gate["jobId"], 0)

        with ThreadPoolExecutor(3) as pool:
            list(pool.map(deliver, range(3)))
        finished, requests = owner.get_gate(gate["id"]), len(served.requests)
        deliver(None)

        assert (finished["passed"], finished["progress"]) == (True, {"done": 20, "total": 20})
        assert (owner.get_gate(gate["id"]), len(served.requests)) == (finished, requests)
        assert (Counter(owner.actions())["gate.completed"], service.faults()) == (1, [])
