"""Steps in any order, with retries and the passing of time, against a small model of the protocol."""

import uuid
from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from beacon_gate.verify import TrustRoot, verify_run
from tests.support.wire import ok, outcome

BLANK = {"answer_ids": [], "answers": {"q1": 0, "q2": 0, "q3": [], "q4": []}}


@dataclass
class Model:
    path: str
    policy: str
    deadline: int | None = None
    action: str | None = None
    permits: list = field(default_factory=list)
    counter: int = 0
    sealed: bool = False
    events: int = 1


class Workflow(RuleBasedStateMachine):
    def __init__(self, gate):
        super().__init__()
        self.gate, self.actor, self.successes = gate, gate.enroll(), []

    @property
    def status(self):
        if self.run.sealed:
            return "sealed"
        if self.run.deadline is None:
            return "created"
        return "expired" if self.gate.clock().seconds > self.run.deadline else "started"

    def unless_open(self):
        return {"started": None, "expired": "run_expired"}.get(self.status, "wrong_state")

    def unless_pending(self):
        return "already_committed" if self.run.counter and self.status != "expired" else self.unless_open()

    def step(self, path, body, expected):
        key = uuid.uuid4().hex
        response = self.actor.post(path, body, key=key)
        assert outcome(response) == expected
        self.run.events += response.is_success or expected == "evidence_required"
        if response.is_success:
            self.successes.append((path, body, key, response))
            return response.json()
        return None

    @initialize(policy=st.sampled_from(["study_all", "study_all", "protected"]), steps=st.integers(0, 3))
    def create(self, policy, steps):
        self.run = Model(self.actor.create(policy), policy)
        for step in [self.start, self.prepare, self.permit][:steps]:
            step()

    @rule()
    def start(self):
        expected = 200 if self.status == "created" else self.unless_open() or "wrong_state"
        if self.step(f"{self.run.path}/start", {}, expected):
            self.run.deadline = self.gate.clock().seconds + 3600

    @rule()
    def prepare(self):
        expected = self.unless_open() or ("wrong_state" if self.run.action else 201)
        if reply := self.step(f"{self.run.path}/actions", {"action": "mock_increment"}, expected):
            self.run.action = f"/v1/gate/actions/{reply['action_id']}"

    @precondition(lambda self: self.run.action)
    @rule()
    def permit(self):
        expected = self.unless_pending() or ("evidence_required" if self.run.policy == "protected" else 201)
        if reply := self.step(f"{self.run.action}/permit", {}, expected):
            self.run.permits.append((reply["permit_id"], self.gate.clock().seconds + 60))

    @precondition(lambda self: self.run.permits)
    @rule(which=st.sampled_from([-1, 0]))
    def commit(self, which):
        permit_id, expires_at = permit = self.run.permits[which]
        valid = permit == self.run.permits[-1] and self.gate.clock().seconds < expires_at
        expected = self.unless_pending() or (200 if valid else "permit_invalid")
        if self.step(f"{self.run.action}/commit", {"permit_id": permit_id}, expected):
            self.run.counter += 1

    @rule()
    def submit(self):
        if self.step(f"{self.run.path}/submit", BLANK, self.unless_open() or 200):
            self.run.sealed = True
            evidence = ok(self.actor.get(f"{self.run.path}/evidence"))
            assessment = verify_run(evidence, TrustRoot.parse(self.gate.trust())).assessment
            assert assessment["action"]["committed"] == bool(self.run.counter)

    @precondition(lambda self: self.successes)
    @rule(data=st.data())
    def retry(self, data):
        path, body, key, first = self.successes[data.draw(st.integers(0, len(self.successes) - 1))]
        again = self.actor.post(path, body, key=key)
        assert (again.status_code, again.content) == (first.status_code, first.content)

    @rule(seconds=st.sampled_from([30, 60, 3570]))
    def wait(self, seconds):
        self.gate.clock.advance(seconds)
        self.actor.adopt(self.actor.renew())

    @invariant()
    def the_run_is_as_modelled(self):
        run = ok(self.actor.get(self.run.path))
        assert (run["status"], run["counter"]) == (self.status, self.run.counter)
        assert len(ok(self.actor.get(f"{self.run.path}/events"))["events"]) == self.run.events


def test_the_workflow_in_any_order_matches_its_model(gate):
    run_state_machine_as_test(
        lambda: Workflow(gate), settings=settings(max_examples=40, stateful_step_count=12)
    )
    assert gate.faults() == []
