"""An actor's runs. `tests/ops/test_erasure.py` holds that they go with the actor."""

from functools import partial

import pytest
from nacl.signing import SigningKey

from beacon_gate.client import Key, Participant
from beacon_gate.verify import TrustRoot, verify_scorecard
from tests.support.shoppers import Reporter, Shopper, error_of
from tests.support.studies import CONSENT, Researcher
from tests.support.wire import at_once, ok, outcome

OPEN = "/api/range/runs"


def test_the_python_client_opens_seals_and_reads_a_run_that_is_bound_to_its_key(gate):
    with Participant(gate.url, key := Key.generate()) as me:
        me.enroll(gate.invite())
        run = Shopper(gate)
        opened = me.request("POST", OPEN, {"label": "mine"})
        run.id, run.headers = opened["runId"], {"authorization": f"Bearer {opened['token']}"}
        run.shop(pause=4)
        assert me.request("POST", f"/api/scorecards/{run.id}")["verified"]
        evidence = me.request("GET", f"/api/scorecards/{run.id}/evidence")
    assert (opened["private"], evidence["actorKey"], evidence["label"]) == (True, key.thumbprint, "mine")
    assert verify_scorecard(evidence, TrustRoot.parse(gate.trust()))


def test_only_its_actor_and_its_token_can_tell_that_a_private_run_exists(own_gate):
    gate, actor, other = own_gate, own_gate.enroll(), own_gate.enroll()
    run, stranger = Shopper(gate, actor).shop(), Shopper(gate)
    card = f"/api/scorecards/{run.id}"
    assert gate.http.post(card).json() == Reporter(gate).try_seal().json()
    assert outcome(other.post(card)) == "invalid_request"
    run.seal()
    gate.catch_up()
    for path in (card, f"{card}/evidence", f"{card}/inclusion"):
        assert ok(actor.get(path)) == ok(gate.http.get(path, headers=run.headers))
        assert outcome(other.get(path)) == "not_found"
        assert error_of(gate.http.get(path)) == error_of(gate.http.get(path, headers=stranger.headers)) == 404
    for path in (f"/api/badge/{run.id}", f"/scorecards/{run.id}", f"/scorecard?id={run.id}"):
        assert gate.http.get(path).status_code == 404
    assert ok(gate.http.get("/api/leaderboard?verified=0"))["runs"] == []
    assert gate.sql("SELECT * FROM range_counts") == gate.sql("SELECT * FROM range_durations") == []
    gate.sql("UPDATE range_cards SET is_public = 1")
    assert ok(gate.http.get("/api/leaderboard"))["runs"] == []


def test_a_retry_gets_the_same_run_and_token_though_no_token_is_stored(gate, actor):
    first, again = (actor.post(OPEN, key="once") for _ in range(2))
    assert (ok(first, 201), again.headers["idempotent-replayed"]) == (ok(again, 201), "true")
    assert first.json()["token"] not in repr(gate.everything())


def test_a_signature_that_went_wrong_never_opens_a_public_run(gate, actor):
    assert outcome(actor.post(OPEN, signer=SigningKey.generate())) == "signature_invalid"
    assert (
        outcome(gate.http.post(OPEN, headers={"authorization": f"Bearer {actor.token}"}))
        == "signature_missing"
    )
    assert outcome(actor.post(OPEN, {"lable": "x"})) == "invalid_request"


def test_an_actors_run_needs_consent_and_an_open_study(gate):
    study = Researcher(gate).study(consent="May we?")
    actor = study.enroll("a", consent=False)
    assert outcome(actor.post(OPEN)) == "consent_required"
    ok(actor.post(CONSENT, {"digest": ok(actor.get(CONSENT))["digest"]}))
    ok(actor.post(OPEN), 201)
    ok(study.post("/close"))
    assert outcome(actor.post(OPEN)) == "study_closed"


@pytest.mark.parametrize("change", ["revoke", "rebind"])
def test_a_token_ends_with_the_key_that_opened_its_run(gate, change):
    study = Researcher(gate).study()
    run = Shopper(gate, actor := study.enroll("a")).shop()
    reply = ok(study.post(f"/actors/{change}", actor_id=actor.id))
    if change == "rebind":
        gate.enroll(token=reply["invitations"][0]["invitation_token"])
    assert (error_of(run.call("getPrice")), error_of(run.try_seal())) == (401, 422)


def test_an_actors_export_has_its_runs(gate, actor):
    finished, unfinished = Shopper(gate, actor).shop(), Shopper(gate, actor)
    finished.seal()
    exported = {
        each["runId"]: each for each in ok(actor.get(f"/v1/gate/actors/{actor.id}/export"))["range_runs"]
    }
    assert exported[finished.id] == finished.evidence()
    assert [step["tool"] for step in exported[unfinished.id]["replay"]] == ["sessionStarted"]


def test_nothing_lands_after_a_deletion(gate):
    for _ in range(5):
        run = Shopper(gate, actor := gate.enroll()).shop()
        deleted, *others = at_once([actor.delete, run.try_seal, *[partial(run.call, "getReviews")] * 4])
        assert ok(deleted)
        assert {reply.status_code for reply in others} <= {200, 401, 409, 422}
        assert gate.sql("SELECT seq FROM range_events WHERE chain_id = ?", run.id) == []
    assert gate.faults() == []
