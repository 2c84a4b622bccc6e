"""The transparency log, as the public and a watcher see it."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from beacon_gate.ledger.log import extend_tree
from beacon_gate.protocol import merkle
from beacon_gate.protocol.encoding import b64url, unb64url
from beacon_gate.verify import TrustRoot, VerificationError, verify_run
from tests.support.gates import LiveGate
from tests.support.logs import LOG, checkpoint_of, leaves_of, note_of, rewrite_log
from tests.support.processes import beacon_gate, eventually
from tests.support.studies import Researcher
from tests.support.trees import tree_hash
from tests.support.wire import NEW_RUN, RUNS, ok, outcome


def proof(gate, query):
    return [unb64url(each) for each in ok(gate.http.get(f"{LOG}/{query}"))["proof"]]


def test_each_step_of_a_study_is_a_leaf_that_shows_its_kind_and_study_alone(gate):
    study = Researcher(gate).study()
    actor = study.enroll("a")
    events = ok(actor.get(f"{actor.finish()}/events"))["events"]
    assert outcome(actor.post(RUNS, NEW_RUN)) == "run_limit"
    ok(study.amend(title="Amended"))
    for _ in range(2):
        ok(study.post("/exclusions", actor_id=actor.id, reason="why"))
        ok(study.post("/close"))
    own = [leaf for leaf in leaves_of(gate) if study.id in leaf]
    ok(actor.delete())
    after = [json.loads(leaf) for leaf in leaves_of(gate) if study.id in leaf]
    kept, erasures = after[: len(own)], after[len(own) :]

    kinds = ["plan", "enrollment", "run.created", "run.started", "run.sealed", "plan", "exclusion", "closure"]
    assert [leaf["kind"] for leaf in kept] == kinds
    assert {" ".join(leaf) for leaf in kept} == {"commitment kind study_id", "commitment kind study_id tag"}
    assert len({leaf.get("tag") for leaf in kept}) == 1 + 5
    assert len({leaf.pop("owner") for leaf in erasures}) == 1
    assert [leaf["commitment"] for leaf in kept[2:4]] == [event["hash"] for event in events[:2]]
    assert {leaf.pop("retires") for leaf in erasures} == {
        b64url(tree_hash([own[at].encode()])) for at in (1, 2, 3, 4, 6)
    }
    assert erasures == [{"kind": "erasure", "study_id": study.id, "cohort": "a", "cause": "withdrawal"}] * 5


def test_nodes_that_build_the_tree_together_sign_one_history(new_gate):
    first = new_gate()
    with (
        LiveGate(first.settings.model_copy(update={"public_url": None})) as second,
        ThreadPoolExecutor(4) as pool,
    ):

        def work(node):
            actor, seen = node.enroll(), []
            for _ in range(8):
                actor.create()
                node.store.write_blocking(extend_tree)
                seen.append(checkpoint_of(node))
            return seen

        seen = {each for checkpoints in pool.map(work, [first, second] * 2) for each in checkpoints}
        leaves, last = [leaf.encode() for leaf in leaves_of(first)], checkpoint_of(second)
    assert (last.size, len(set(leaves)), last.root) == (1 + 4 * 9, last.size, tree_hash(leaves))
    for origin, size, root in seen:
        assert origin == last.origin
        path = proof(first, f"consistency?first={size}&second={last.size}")
        merkle.check_consistency(size, last.size, path, root, last.root)
        hashed = tree_hash([leaves[size // 2]])
        path = proof(first, f"inclusion?leaf_hash={b64url(hashed)}&tree_size={size}")
        merkle.check_inclusion(hashed, size // 2, size, path, root)


def test_a_proof_that_cannot_be_given_is_refused(gate, actor):
    leaves = leaves_of(gate)
    size, newest = len(leaves), b64url(tree_hash([leaves[-1].encode()]))
    for query, code in [
        (f"inclusion?leaf_hash={newest}&tree_size={size - 1}", "not_found"),
        (f"inclusion?leaf_hash={b64url(bytes(32))}&tree_size={size}", "not_found"),
        (f"inclusion?leaf_hash={newest}&tree_size={size + 1}", "invalid_request"),
        ("inclusion?leaf_hash=abc&tree_size=1", "invalid_request"),
        ("consistency?first=0&second=1", "invalid_request"),
        ("consistency?first=2&second=1", "invalid_request"),
        (f"consistency?first=1&second={size + 1}", "invalid_request"),
        ("consistency", "invalid_request"),
    ]:
        assert outcome(gate.http.get(f"{LOG}/{query}")) == code, query


def test_evidence_gains_its_inclusion_by_itself(gate, actor):
    run, trust = actor.finish(), TrustRoot.parse(gate.trust())
    evidence = eventually(lambda: "inclusion" in (served := ok(actor.get(f"{run}/evidence"))) and served)
    assert verify_run(evidence, trust).logged
    inclusion = evidence.pop("inclusion")
    assert not verify_run(evidence, trust).logged
    for change in (
        {"index": inclusion["index"] - 1},
        {"proof": inclusion["proof"][1:]},
        {"checkpoint": None},
    ):
        with pytest.raises(VerificationError, match="the log check"):
            verify_run({**evidence, "inclusion": inclusion | change}, trust)


def test_a_watcher_accepts_growth_and_keeps_the_evidence_of_a_fork_or_a_rollback(settings_for, tmp_path):
    with LiveGate(settings_for("sqlite")) as gate:
        (tmp_path / "trust.json").write_text(json.dumps(gate.trust()))
        watch = partial(
            beacon_gate, "log", "watch", gate.url, "--trust", "trust.json", "--state", "state", cwd=tmp_path
        )
        gate.enroll()
        gate.catch_up()
        assert watch().returncode == 0
        gate.enroll().finish()
        good, leaves = note_of(gate), leaves_of(gate)
        assert "only grown since it had 2" in watch().stdout
        for rewritten, alarm in [
            (leaves[:-1], "ROLLBACK"),
            (leaves[::-1], "FORK"),
            ([*leaves[1:], "1", "2"], "FORK"),
        ]:
            rewrite_log(gate, lambda _, rewritten=rewritten: rewritten)
            done = watch("--accept-replacement")
            assert (done.returncode, done.stdout.split(":")[0]) == (1, alarm)
            assert ((tmp_path / "state").read_text(), (tmp_path / "state.conflict").read_text()) == (
                good,
                note_of(gate),
            )
