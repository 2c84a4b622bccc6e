import json

from tests.support.wire import NEW_RUN, RUNS, ok, outcome


def test_a_retry_under_any_session_gets_the_first_reply_and_has_no_effect(actor):
    first = actor.post(RUNS, NEW_RUN, key="1")
    actor.adopt(actor.renew())
    again = actor.post(RUNS, NEW_RUN, key="1")
    assert (again.status_code, again.content) == (201, first.content)
    assert "idempotent-replayed" not in first.headers
    assert again.headers["idempotent-replayed"] == "true"
    assert len(ok(actor.get(RUNS))["runs"]) == 1


def test_two_actors_may_use_one_key(gate, actor):
    replies = [each.post(RUNS, NEW_RUN, key="1") for each in (actor, gate.enroll())]
    assert len({ok(reply, 201)["run_id"] for reply in replies}) == 2


def test_a_key_is_bound_to_its_target(actor):
    one, other = actor.create(), actor.create()
    ok(actor.post(f"{one}/start", key="start"))
    assert outcome(actor.post(f"{other}/start", key="start")) == "idempotency_key_reused"
    assert ok(actor.get(other))["status"] == "created"


def test_a_key_is_bound_to_the_bytes_of_its_body(actor):
    ok(actor.post(RUNS, NEW_RUN, key="1"))
    assert (
        outcome(actor.post(RUNS, json.dumps(NEW_RUN, indent=1).encode(), key="1")) == "idempotency_key_reused"
    )


def test_only_a_success_is_remembered(actor):
    run, action = actor.create(), {"action": "mock_increment"}
    assert outcome(actor.post(f"{run}/actions", action, key="1")) == "wrong_state"
    ok(actor.post(f"{run}/start"))
    assert outcome(actor.post(f"{run}/actions", action, key="1")) == 201


def test_a_key_is_free_again_after_a_day(gate, actor):
    first = ok(actor.post(RUNS, NEW_RUN, key="1"))
    gate.clock.advance(24 * 3600 - 1)
    actor.adopt(actor.renew())
    assert ok(actor.post(RUNS, NEW_RUN, key="1")) == first
    gate.clock.advance(1)
    second = ok(actor.post(RUNS, NEW_RUN, key="1"))
    assert second["run_id"] != first["run_id"]
    assert ok(actor.post(RUNS, NEW_RUN, key="1")) == second
