"""Gates that hold the signing key and cheat, before two real witnesses. The reader has no checkpoint."""

import json
import re
from contextlib import contextmanager

import pytest

from beacon_gate.identity.actor_keys import add_key
from beacon_gate.identity.actors import find_actor
from beacon_gate.ledger import log
from beacon_gate.ops.erasure import erase_rows
from beacon_gate.ops.witnessing.overview import log_key
from beacon_gate.ops.witnessing.rounds import witness_now
from beacon_gate.protocol.countersignatures import lock_of
from beacon_gate.protocol.events import EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.keys import PrivateKey
from beacon_gate.protocol.leaves import Leaves, plan_leaf
from beacon_gate.protocol.verifier_keys import VerifierKey
from beacon_gate.study import logged, plans, tool_calls
from beacon_gate.study.events import begin_events
from beacon_gate.study.tool_tasks import ToolTask
from beacon_gate.verify import TrustRoot, audit_study
from tests.support.audits import changed, faults, stored
from tests.support.gates import LiveGate
from tests.support.logs import note_of, rewrite_log
from tests.support.signers import agree, signer_in
from tests.support.studies import ITEMS, RIGHT, WRONG, Researcher
from tests.support.tools import Task, tools_task
from tests.support.wire import ok
from tests.support.witnesses import policy_of, real_witnesses

ANOTHER_LOG = VerifierKey.of_log("another", PrivateKey.generate().public)
WHY = {"id": "why", "type": "text", "prompt": "Why?", "optional": True}
SHOPPING = {
    "id": "shopping",
    "prompt": "Find a lamp.",
    "forbidden": [{"tool": "deleteAccount"}],
    "check": {"tool": "searchProducts"},
}
PLAN = {
    "publish": True,
    "task": {"kind": "items", "items": [*ITEMS, WHY]},
    "comparisons": [{"cohorts": ["a", "b"], "outcome": "score"}],
}


@pytest.fixture(scope="module")
def witnesses():
    with real_witnesses() as running:
        yield running


class Operator:
    """Of a study whose plan is witnessed."""

    def __init__(self, gate, witnesses, patch, folder):
        self.gate, self.witnesses, self.patch, self._zip = gate, witnesses, patch, folder / "study.zip"
        self.open()

    def open(self, **changes):
        self.study = Researcher(self.gate, "admin").study(**PLAN | changes)
        self.witness()

    def witness(self):
        return witness_now(self.gate.store, self.gate.node.gate.keyring, self.gate.clock)

    def take(self, answers=WRONG, actor=None):
        actor = actor or signer_in(self.study)
        ok(actor.submit(run := actor.start(), {"why": None, **answers}))
        self.evidence = ok(actor.get(f"{run}/evidence"))
        return actor

    def shop(self):
        self.open(task=tools_task("shop", SHOPPING), comparisons=[])
        return Task(actor := signer_in(self.study), actor.start(), SHOPPING["id"])

    def finish(self, task):
        task.end()
        ok(task.actor.submit(task.run, {}))
        return self.publish()

    def rename_log(self, origin, *, is_new=False):
        self.gate.sql("UPDATE log SET origin = ?", origin)
        self.gate.sql("DELETE FROM witnesses")
        for each in self.witnesses if is_new else ():
            each.register(str(self.gate.store.read_blocking(log_key)))
        self.witness()

    def withdraw_by_own_key(self, actor, number, *, put_first=None):
        """`put_first` picks the leaves to move to the front of those that no witness has seen."""
        key, gate = {"number": number, "public_key": "any", "lock": lock_of("ours")}, self.gate.node.gate

        def forge(tx):
            victim = find_actor(tx, actor.id)
            log.queue_leaf(tx, leaf := victim.leaves.key(key))
            log.queue_leaf(tx, victim.leaves.erasure(leaf, "withdrawal", "ours"))
            erase_rows(tx, victim, "withdrawal", None, gate.keyring.signer(tx), gate.clock())

        self.write(forge)
        if put_first:
            self.reorder(put_first)

    def reorder(self, put_first):
        [(fixed,)] = self.gate.sql("SELECT MAX(size) FROM witnessed_notes")

        def reordered(tx):
            leaves = list(log.every_leaf(tx))
            return leaves[:fixed] + sorted(leaves[fixed:], key=lambda each: not put_first(json.loads(each)))

        rewrite_log(self.gate, reordered)

    @contextmanager
    def unwitnessed(self):
        with self.patch.context() as meanwhile:
            meanwhile.setattr("beacon_gate.ops.witnessing.rounds._due", lambda *_: None)
            yield

    @contextmanager
    def reopened(self):
        """After the close was witnessed."""
        ok(self.study.post("/close"))
        self.witness()
        self.gate.sql("UPDATE studies SET status = 'open'")
        yield

    def write(self, work):
        self.gate.store.write_blocking(work)

    def drop(self, actor):
        self.gate.sql("DELETE FROM actors WHERE id = ?", actor.id)

    def drop_from_the_log_too(self, actor):
        own = self.gate.store.read_blocking(lambda tx: set(logged.actor_leaves(tx, find_actor(tx, actor.id))))
        rewrite_log(self.gate, lambda tx: [each for each in log.every_leaf(tx) if each not in own])
        self.drop(actor)

    def forget_later_notes(self):
        self.gate.sql("DELETE FROM witnessed_notes WHERE size > 2")

    @contextmanager
    def without(self, witness):
        witness.stop()
        try:
            yield
        finally:
            witness.start()

    def publish(self, policy=None, before_export=lambda: None):
        ok(self.study.post("/close"))
        before_export()
        self._zip.write_bytes(self.study.analyse("export_publication"))
        self.patch.undo()
        return self.audit(policy)

    def audit(self, policy=None, evidence=None):
        trust = TrustRoot.parse(self.gate.trust())
        return audit_study(self._zip, trust, policy=policy or policy_of(self.witnesses), evidence=evidence)


@pytest.fixture
def operator(settings_for, witnesses, monkeypatch, tmp_path):
    gate = LiveGate(settings_for("sqlite", witness_policy=witnesses.policy))
    for each in witnesses:
        each.register(str(gate.store.read_blocking(log_key)))
    with gate:
        yield Operator(gate, witnesses, monkeypatch, tmp_path)


def a_run_dropped(op):
    op.drop(op.take())
    return op.publish()


def a_run_dropped_and_the_log_written_again(op):
    actor = op.take()
    op.witness()
    op.drop_from_the_log_too(actor)
    op.forget_later_notes()
    return op.publish()


def an_answer_changed_before_it_was_sealed(op):
    op.patch.setattr("beacon_gate.study.countersigning.has_signed", lambda *_: True)
    actor = signer_in(op.study)
    run, sent = actor.start(), {**WRONG, "why": None}
    ok(actor.submit(run, {**sent, "sum": RIGHT["sum"]}, countersignatures=actor.signatures(run, sent)))
    return op.publish()


def an_answer_changed_and_its_signature_dropped(op):
    op.patch.setattr("beacon_gate.study.countersigning.must_countersign", lambda *_: False)
    actor = signer_in(op.study)
    ok(actor.submit(actor.start(), RIGHT, countersignatures={}))
    return op.publish()


def an_answer_changed_and_its_key_hidden(op):
    actor = op.take()
    op.gate.sql("DELETE FROM countersignatures")
    op.gate.sql("DELETE FROM actor_keys WHERE actor_id = ?", actor.id)
    return op.publish()


def a_key_made_up_afterwards(op):
    actor_id = agree(op.study.enroll("a")).id

    def add(tx):
        actor = find_actor(tx, actor_id)
        log.queue_leaf(tx, actor.leaves.key(add_key(tx, actor.id, 0, actor.key, None)))

    op.write(add)
    return op.publish()


def a_withdrawal_forged(op):
    actor, gate = op.take(), op.gate.node.gate
    op.patch.setattr(logged, "keys_of", lambda *_: [])
    op.write(
        lambda tx: erase_rows(
            tx, find_actor(tx, actor.id), "withdrawal", None, gate.keyring.signer(tx), gate.clock()
        )
    )
    return op.publish()


def _is_ours(leaf):
    return leaf.get("lock") == lock_of("ours")


def a_withdrawal_forged_by_a_key_that_is_logged_later(op):
    actor = op.take()
    op.witness()
    op.withdraw_by_own_key(actor, 0)
    return op.publish()


def a_withdrawal_forged_by_a_second_key_before_the_enrollment(op):
    with op.unwitnessed():
        op.withdraw_by_own_key(op.take(), 0, put_first=_is_ours)
    return op.publish()


def a_withdrawal_forged_by_a_key_in_place_of_the_participants(op):
    with op.unwitnessed():
        actor = op.take()
        rewrite_log(op.gate, lambda tx: [each for each in log.every_leaf(tx) if actor.lock not in each])
        op.gate.sql("DELETE FROM actor_keys WHERE actor_id = ?", actor.id)
        op.withdraw_by_own_key(actor, 0, put_first=_is_ours)
    op.publish()
    return op.audit(evidence=op.evidence)


def runs_added_after_the_close_was_witnessed(op):
    with op.reopened():
        op.take(RIGHT)
    return op.publish()


def a_run_under_a_plan_whose_amendment_was_witnessed(op):
    first, _ = stored(op.study)
    ok(op.study.amend(title="Another"))
    second, _ = stored(op.study)
    op.witness()
    op.gate.sql("UPDATE studies SET plan_digest = ? WHERE id = ?", first, op.study.id)
    op.take()
    op.gate.sql("UPDATE studies SET plan_digest = ? WHERE id = ?", second, op.study.id)
    return op.publish()


def a_call_edited(op):
    task, call = op.shop(), tool_calls.TaskSteps.call
    op.patch.setattr("beacon_gate.study.countersigning.has_signed", lambda *_: True)
    op.patch.setattr(
        tool_calls.TaskSteps, "call", lambda self, at, tool, _, signed: call(self, at, tool, "{}", signed)
    )
    task.call("searchProducts", query="lamp")
    return op.finish(task)


def a_call_dropped(op):
    task = op.shop()
    with op.patch.context() as meanwhile:
        meanwhile.setattr(ToolTask, "add_event", lambda *_: 0)
        ok(task.ask("deleteAccount"))
    op.gate.sql("DELETE FROM countersignatures WHERE question_id LIKE '%/%'")
    op.gate.sql("DELETE FROM tool_calls")
    op.gate.sql("DELETE FROM tool_tasks")
    end = tool_calls.TaskSteps.end
    op.patch.setattr("beacon_gate.study.countersigning.has_signed", lambda *_: True)
    op.patch.setattr(tool_calls.TaskSteps, "end", lambda self, at, signed: end(self, at - 1, signed))
    return op.finish(task)


def a_call_inserted(op):
    task = op.shop()
    op.patch.setattr("beacon_gate.study.countersigning.must_countersign", lambda *_: False)
    ok(task.actor.post(f"{task.path}/calls", {"number": 1, "tool": "deleteAccount", "arguments": "{}"}))
    task.steps = 1
    return op.finish(task)


def a_guarded_call_made_with_no_permit(op):
    task = op.shop()
    op.patch.setattr(tool_calls, "is_guarded", lambda *_: False)
    assert ok(task.ask("checkout"))["status"] == "done"
    op.patch.setattr("beacon_gate.scoring.history._allowed", lambda *_: True)
    return op.finish(task)


def a_check_left_out(op):
    task, add_event = op.shop(), ToolTask.add_event

    def without_check(self, tx, kind, data, now):
        return add_event(self, tx, kind, {"check": None} if kind == EventType.TASK_ENDED else data, now)

    op.patch.setattr(ToolTask, "add_event", without_check)
    op.patch.setattr("beacon_gate.study.observations.outcomes_of", lambda *_, **__: {})
    return op.finish(task)


def a_plan_changed_after_the_first_run(op):
    op.take()
    digest, plan = stored(op.study)

    def replace_plan(tx):
        [(secrets,)] = tx.all("SELECT encrypted_secrets FROM plans WHERE digest = ?", digest)
        new = plans.insert_plan(tx, changed(plan, {"design.comparisons.0.outcome": "time"}), secrets)
        tx.execute("UPDATE studies SET plan_digest = ? WHERE id = ?", new, op.study.id)
        log.queue_leaf(tx, plan_leaf(op.study.id, new))

    op.write(replace_plan)
    return op.publish()


def a_plan_first_shown_to_the_witnesses_after_the_first_run(op):
    with op.without(op.witnesses[0]):
        op.open()
        ok(op.study.post("/open-unwitnessed"))
        op.take()
        op.gate.catch_up()
    return op.publish()


def a_log_made_up_later_with_earlier_times(op):
    an_hour_ago = Instant(op.gate.clock().ms - 3_600_000)
    op.patch.setattr(
        "beacon_gate.study.runs.begin_events", lambda *given: begin_events(*given[:3], an_hour_ago)
    )
    op.take()
    return op.publish()


def _two_logs(op):
    with op.without(op.witnesses[1]):
        actor = op.take()
        op.witness()
    op.drop_from_the_log_too(actor)
    op.take(RIGHT)


def two_logs_shown_to_two_witnesses(op):
    _two_logs(op)
    op.forget_later_notes()
    report = op.publish()
    assert op.audit(policy_of(op.witnesses, "any")), "A reader who asks for only one witness is deceived."
    return report


def two_logs_with_both_witnesses_words_in_the_file(op):
    _two_logs(op)
    op.patch.setattr("beacon_gate.ledger.witnessed._drop_superseded", lambda *_: None)
    return op.publish(policy_of(op.witnesses, "any"))


def a_cosignature_moved_to_another_checkpoint(op):
    actor = op.take()
    op.witness()
    [(honest,)] = op.gate.sql("SELECT note FROM witnessed_notes ORDER BY size DESC LIMIT 1")
    op.drop_from_the_log_too(actor)
    op.forget_later_notes()

    def move():
        lines = "".join(line for line in honest.splitlines(keepends=True) if ".example " in line)
        notes = [note for (note,) in op.gate.sql("SELECT note FROM witnessed_notes")]
        forged = note_of(op.gate) + lines
        op.patch.setattr("beacon_gate.research.verifiable.witnessed_notes", lambda _: [*notes, forged])

    return op.publish(before_export=move)


def a_signature_that_the_plan_requires_left_out(op):
    op.open(require_countersignature=True)
    op.patch.setattr("beacon_gate.ops.enrollment._require_admission", lambda *_: None)
    op.patch.setattr("beacon_gate.study.countersigning.must_countersign", lambda *_: False)
    actor = agree(op.study.enroll("a"))
    ok(actor.post(f"{actor.start()}/submit", {"answers": RIGHT}))
    return op.publish()


def words_withheld_that_the_plan_publishes(op):
    op.open(task={"kind": "items", "items": [{**WHY, "publish": True}]}, comparisons=[])
    op.patch.setattr("beacon_gate.tasks.terms.Terms.is_private", lambda *_: True)
    actor = signer_in(op.study)
    ok(actor.submit(actor.start(), {"why": "Inconvenient"}))
    return op.publish()


def people_published_who_were_not_told(op):
    op.open(publish=False)
    op.patch.setattr("beacon_gate.research.operations.results.obstacle_to_publishing", lambda *_: None)
    return op.publish()


def enrolled_as_restored(op):
    enrollment = Leaves.enrollment
    op.patch.setattr(Leaves, "enrollment", lambda own: enrollment(own, is_restored=True))


def a_run_erased_under_an_enrollment_marked_as_restored(op):
    enrolled_as_restored(op)
    ok(op.take().delete())
    return op.publish()


def a_participant_kept_out_of_the_blocks_as_restored(op):
    enrolled_as_restored(op)
    op.take()
    return op.publish()


CHEATS = {
    a_run_erased_under_an_enrollment_marked_as_restored: "as restored to a has more than an enrollment",
    a_participant_kept_out_of_the_blocks_as_restored: "enrollment that are neither in the export nor erased",
    a_run_dropped: "run.sealed that are neither in the export nor erased: 1",
    a_run_dropped_and_the_log_written_again: "did not witness the log up to the study's last entry",
    an_answer_changed_before_it_was_sealed: "did not sign this question and answer for sum",
    an_answer_changed_and_its_signature_dropped: "must be countersigned",
    an_answer_changed_and_its_key_hidden: "kind key that are neither in the export nor erased",
    a_key_made_up_afterwards: "was logged after their enrollment",
    a_withdrawal_forged: "does not show its participant's secret",
    a_withdrawal_forged_by_a_key_that_is_logged_later: "one that was logged after their enrollment",
    a_withdrawal_forged_by_a_second_key_before_the_enrollment: "has a second first key",
    a_withdrawal_forged_by_a_key_in_place_of_the_participants: "by a key that is not in your evidence",
    runs_added_after_the_close_was_witnessed: "follows a checkpoint that has the study closed",
    a_run_under_a_plan_whose_amendment_was_witnessed: "a plan that was amended before it was created",
    a_call_edited: "did not sign the call shopping/1",
    a_call_dropped: "did not sign the call shopping/1",
    a_call_inserted: "must be countersigned",
    a_guarded_call_made_with_no_permit: "event 4 is not a step that was open",
    a_check_left_out: "did not end with the check that its plan has",
    a_plan_changed_after_the_first_run: "a plan of this study that the manifest's plan does not follow from",
    a_plan_first_shown_to_the_witnesses_after_the_first_run: "did not witness the plan before the first",
    a_log_made_up_later_with_earlier_times: "witnessed the plan only after the time of the first run",
    two_logs_shown_to_two_witnesses: "did not witness the log up to the study's last entry",
    two_logs_with_both_witnesses_words_in_the_file: "alder saw another log than this one",
    a_cosignature_moved_to_another_checkpoint: "the cosignature of the witness alder does not verify",
    a_signature_that_the_plan_requires_left_out: "must be countersigned",
    words_withheld_that_the_plan_publishes: "an answer is withheld that is not a person's own words",
    people_published_who_were_not_told: "its plan does not allow that",
}


@pytest.mark.parametrize("cheat", CHEATS, ids=lambda each: each.__name__)
def test_a_dishonest_gate_is_caught(operator, cheat):
    operator.take(RIGHT)
    report = cheat(operator)
    assert CHEATS[cheat] in faults(report)
    assert report.signer
    assert not any("was witnessed" in each for each in report.summary)


def a_withdrawal_by_a_key_that_the_operator_bound(op):
    op.withdraw_by_own_key(op.take(), 1)


def a_withdrawal_by_a_key_that_is_logged_after_the_run_but_before_its_enrollment(op):
    with op.unwitnessed():
        actor = agree(op.study.enroll("a"))
        actor.start()
        op.withdraw_by_own_key(actor, 0, put_first=lambda leaf: leaf["kind"] != "enrollment")


def a_run_dropped_under_a_spare_name_of_the_log(op):
    [(first,)] = op.gate.sql("SELECT origin FROM log")
    op.rename_log(f"{first}-spare", is_new=True)
    op.rename_log(first)
    actor = op.take()
    op.witness()
    op.drop_from_the_log_too(actor)
    op.gate.sql("DELETE FROM witnessed_notes WHERE origin = ?", first)
    op.rename_log(f"{first}-spare")


def a_plan_that_names_no_log(op):
    insert = plans.insert_plan
    op.patch.setattr(
        plans, "insert_plan", lambda tx, plan, *rest: insert(tx, changed(plan, {"log": None}), *rest)
    )
    op.open()


def an_amendment_moved_before_the_runs(op):
    with op.unwitnessed():
        op.take()
        op.take()
        ok(op.study.amend(title="Another"))
        op.reorder(lambda leaf: leaf["kind"] == "plan")


def runs_added_after_the_close_and_its_cosignatures_left_out(op):
    with op.reopened():
        op.take(RIGHT)
    op.forget_later_notes()


def a_request_that_races_the_close_and_its_witnesses(op):
    actor = signer_in(op.study)
    run = actor.start()
    op.patch.setattr("beacon_gate.study.closing._end_runs", lambda *_: None)
    with op.reopened():
        ok(actor.submit(run, {**RIGHT, "why": None}))


def a_request_that_races_an_amendment_and_its_witnesses(op):
    actor, (first, _) = signer_in(op.study), stored(op.study)
    ok(op.study.amend(title="Another"))
    second, _ = stored(op.study)
    op.witness()
    op.gate.sql("UPDATE studies SET plan_digest = ? WHERE id = ?", first, op.study.id)
    op.take(actor=actor)
    op.gate.sql("UPDATE studies SET plan_digest = ? WHERE id = ?", second, op.study.id)


def withheld_words_changed(op):
    op.patch.setattr("beacon_gate.study.countersigning.has_signed", lambda *_: True)
    actor = signer_in(op.study)
    signed = actor.signatures(run := actor.start(), {**RIGHT, "why": "Yes"})
    ok(actor.submit(run, {**RIGHT, "why": "No"}, countersignatures=signed))


def a_result_made_up(op):
    task = op.shop()
    op.patch.setattr(tool_calls, "answer", lambda *_: {"made": "up"})
    task.call("searchProducts", query="lamp")
    task.end()
    ok(task.actor.submit(task.run, {}))


def a_withdrawal_made_up_and_marked_as_restored(op):
    enrolled_as_restored(op)
    ok(op.study.enroll("b").delete())


# What no verifier can tell from an honest Gate's doing: what the reader must be told, and must not be.
TOLD = {
    a_withdrawal_by_a_key_that_the_operator_bound: ("a key that the operator had replaced", "own secret"),
    a_withdrawal_by_a_key_that_is_logged_after_the_run_but_before_its_enrollment: (
        "said by the operator to have withdrawn, with no proof",
        "own secret",
    ),
    a_run_dropped_under_a_spare_name_of_the_log: ("The log was REPLACED", "whole study|Nobody"),
    a_plan_that_names_no_log: ("The plan names no log", "whole study|Nobody"),
    an_amendment_moved_before_the_runs: ("to version 2 after 2 runs had been begun", "after 0 runs"),
    runs_added_after_the_close_and_its_cosignatures_left_out: (
        "AFTER the close, when the answer keys were out, the log has 1 enrollment, 1 new run, 1 started run "
        "and 1 sealed run.",
        "REPLACED",
    ),
    a_request_that_races_the_close_and_its_witnesses: ("were out, the log has 1 sealed run.", "new run"),
    a_request_that_races_an_amendment_and_its_witnesses: ("after 1 run had been begun", "AFTER"),
    withheld_words_changed: ("whose signatures could not be checked: 1", "participant enrolled: 1"),
    a_withdrawal_made_up_and_marked_as_restored: (
        "back 1, with no run. Their cohort CANNOT be",
        "own secret",
    ),
    a_result_made_up: ("covers each call, but not its result", "not countersigned"),
}


@pytest.mark.parametrize("deed", TOLD, ids=lambda each: each.__name__)
def test_what_cannot_be_caught_is_in_the_plain_words(operator, deed):
    deed(operator)
    report, (told, not_told) = operator.publish(), TOLD[deed]
    assert report.is_verified, faults(report)
    assert told in (said := " ".join(report.summary))
    assert not re.search(not_told, said)


def test_an_honest_gate_is_believed_and_what_it_may_do_is_told_with_its_time(operator):
    study, first, second = operator.study, operator.take(), operator.take()
    ok(study.amend(title="A better title"))
    [invitation] = ok(study.post("/actors/rebind", actor_id=signer_in(study).id))["invitations"]
    rebound = signer_in(study, token=invitation["invitation_token"])
    ok(rebound.submit(rebound.start(), {**RIGHT, "why": None}))
    ok(first.delete())
    ok(study.post("/exclusions", actor_id=second.id, reason="slow"))
    report = operator.publish()
    assert (bool(report), report.witnesses.verdict) == (True, "verified")
    said = "\n".join(report.summary)
    for sentence in (
        "The plan was witnessed before anyone enrolled, by alder at 20",
        "The whole study, with its close, was witnessed by alder at 20",
        ", which the plan names.",
        "The plan was amended to version 2 after 2 runs had been sealed (witnessed by 20",
        "Runs with answers: 2. Of those, countersigned by the key with which their participant enrolled: 1",
        "The operator replaced a participant's key 1 time. Runs countersigned by such a key",
        "said by the operator to have withdrawn, with no proof.",
        "Excluded from a while the study was open (witnessed by 20",
    ):
        assert sentence in said
    unchecked = operator.audit("quorum none\n")
    assert (bool(unchecked), unchecked.witnesses.verdict) == (True, "not checked")
    assert "which were not checked" in unchecked.summary[0]
    assert "does NOT show that the plan came before the data" in unchecked.summary[1]
    another_log = policy_of(operator.witnesses) + f"log {ANOTHER_LOG}\n"
    assert "did not witness the plan" in faults(operator.audit(another_log))
