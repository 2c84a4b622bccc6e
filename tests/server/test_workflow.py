import hashlib
import json

import pytest
import rfc8785

from beacon_gate.verify import TrustRoot, verify_run
from tests.support.wire import NEW_RUN, RUNS, b64url, compact, ok, outcome

ACTION = {"action": "mock_increment"}
BLANK = {"answer_ids": [], "answers": {"q1": 0, "q2": 0, "q3": [], "q4": []}}


def event_types(actor, run):
    return [event["type"] for event in ok(actor.get(f"{run}/events"))["events"]]


def test_a_whole_run_ends_in_a_sealed_assessment(gate, actor):
    run = actor.finish()
    evidence = ok(actor.get(f"{run}/evidence"))
    assessment = evidence["assessment"]
    assert assessment == {
        "run_id": run.rpartition("/")[2],
        "study_id": "default",
        "plan_digest": evidence["events"][0]["data"]["plan_digest"],
        "policy_id": "study_all",
        "declared_mode": "script",
        "scorer": "records/1",
        "task": {"correct": True, "checks": dict.fromkeys(["answer_ids", "q1", "q2", "q3", "q4"], True)},
        "action": {"decision": "allowed", "committed": True},
        "attribution": {"verdict": "UNDETERMINED", "reasons": assessment["attribution"]["reasons"]},
        "event_count": 6,
        "events_root": evidence["events"][-1]["hash"],
        "sealed_at": gate.clock().seconds,
    }
    assert ok(actor.get(f"{run}/assessment")) == {"assessment": assessment, "seal": evidence["seal"]}
    assert evidence["seal"].split(".")[1] == b64url(rfc8785.dumps(assessment))
    assert verify_run(evidence, TrustRoot.parse(gate.trust())).assessment == assessment


def test_the_events_chain_as_the_protocol_says(actor):
    run = actor.finish()
    events, previous = ok(actor.get(f"{run}/evidence"))["events"], "genesis"
    for seq, event in enumerate(events, start=1):
        assert (event["seq"], event["prev_hash"]) == (seq, previous)
        previous = event.pop("hash")
        assert previous == hashlib.sha256(rfc8785.dumps(event)).hexdigest()
    assert {event["type"]: " ".join(sorted(event["data"])) for event in events} == {
        "run.created": "cohort declared_mode participant plan_digest policy_id run_number salt study_id",
        "run.started": "deadline_at questions task",
        "action.prepared": "action action_digest action_id",
        "permit.issued": "action_id expires_at permit_id",
        "action.committed": "action_id counter permit_id",
        "answers.submitted": "answer_ids answers",
    }
    assert events[1]["data"]["task"] == ok(actor.get(f"{run}/task"))
    assert events[1]["data"]["questions"] == ok(actor.get(f"{run}/questions"))["questions"]


def test_evidence_names_a_pseudonym_and_not_the_actor(actor):
    bundles = [actor.get(f"{actor.finish()}/evidence") for _ in range(2)]
    first, second = (bundle.json()["events"] for bundle in bundles)
    assert [first[0]["data"]["run_number"], second[0]["data"]["run_number"]] == [1, 2]
    assert first[0]["data"]["participant"] == second[0]["data"]["participant"]
    assert first[1]["data"]["task"]["records"] != second[1]["data"]["task"]["records"]
    assert not any(name in bundles[0].text for name in (actor.id, actor.thumbprint, actor.jwk["x"]))


def test_following_next_completes_the_study(gate, actor):
    reply, taken = ok(actor.post(RUNS, NEW_RUN)), []
    while posts := [step for step in reply["next"] if step["method"] == "POST"]:
        path, body = posts[0]["url"].removeprefix(gate.origin), posts[0]["body"]
        taken.append(path.rpartition("/")[2])
        if taken[-1] == "submit":
            assert outcome(actor.post(path, body)) == "invalid_request"
            body = actor.solution(path.removesuffix("/submit"))
        reply = ok(actor.post(path, body))
        for step in reply["next"]:
            assert step["method"] == "POST" or actor.get(step["url"].removeprefix(gate.origin)).is_success
    assert taken == ["start", "actions", "permit", "commit", "submit"]


def test_each_step_replies_as_the_protocol_says(gate, actor):
    now = gate.clock().seconds
    created = ok(actor.post(RUNS, NEW_RUN), 201)
    assert created.items() >= {**NEW_RUN, "status": "created", "counter": 0, "action_id": None}.items()
    run = f"{RUNS}/{created['run_id']}"
    started = ok(actor.post(f"{run}/start", b""), 200)
    assert started.items() >= {"status": "started", "started_at": now, "deadline_at": now + 3600}.items()
    questions = ok(actor.get(f"{run}/questions"))["questions"]
    assert [question["type"] for question in questions] == ["integer", "integer", "id_list", "id_set"]
    prepared = ok(actor.post(f"{run}/actions", ACTION), 201)
    named = {**ACTION, "action_id": prepared["action_id"], "run_id": created["run_id"]}
    digest = b64url(hashlib.sha256(compact(named)).digest())
    assert prepared.items() >= {**ACTION, "action_digest": digest, "status": "prepared"}.items()
    action = f"/v1/gate/actions/{prepared['action_id']}"
    permit = ok(actor.post(f"{action}/permit"), 201)
    assert permit.items() >= {"action_digest": digest, "expires_at": now + 60}.items()
    committed = ok(actor.post(f"{action}/commit", {"permit_id": permit["permit_id"]}), 200)
    assert committed.items() >= {"action_id": named["action_id"], "status": "committed", "counter": 1}.items()
    [listed] = ok(actor.get(RUNS))["runs"]
    assert listed.items() >= {"status": "started", "counter": 1, "action_id": named["action_id"]}.items()
    assert ok(actor.get(run)).items() >= listed.items()


def test_a_wrong_answer_without_an_action_is_accepted_and_scored(actor):
    run = actor.start()
    submission = actor.solution(run)
    submission["answers"]["q3"].reverse()
    submission["answer_ids"].reverse()
    assert ok(actor.post(f"{run}/submit", submission))["status"] == "sealed"
    assessment = ok(actor.get(f"{run}/assessment"))["assessment"]
    assert [name for name, right in assessment["task"]["checks"].items() if not right] == ["q3"]
    assert not assessment["task"]["correct"]
    assert assessment["action"] == {"decision": "not_requested", "committed": False}
    assert ok(actor.get(f"{run}/events"))["events"][-1]["data"] == submission


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"q1": True}, "answers.q1"),
        ({"q1": "3"}, "answers.q1"),
        ({"q2": None}, "answers.q2"),
        ({"q3": "r01"}, "answers.q3"),
        ({"q3": [1]}, "answers.q3"),
        ({"q3": ["r01", "r01"]}, "answers.q3"),
        ({"q4": ["some free text"]}, "answers.q4"),
        ({"q5": 1}, "answers.q5"),
    ],
    ids=str,
)
def test_a_malformed_answer_is_named_and_leaves_the_run_open(actor, change, field):
    run = actor.start()
    response = actor.post(f"{run}/submit", {**BLANK, "answers": BLANK["answers"] | change})
    assert outcome(response) == "invalid_request"
    assert field in response.json()["detail"]
    assert event_types(actor, run) == ["run.created", "run.started"]
    assert outcome(actor.post(f"{run}/submit", BLANK)) == 200


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"answers": BLANK["answers"]}, "answer_ids"),
        ({**BLANK, "answer_ids": ["r99"]}, "answer_ids"),
        ({**BLANK, "answers": {"q1": 0, "q3": [], "q4": []}}, "answers.q2"),
        ({**BLANK, "comment": "hello"}, "comment"),
    ],
)
def test_a_missing_or_unknown_part_of_a_submission_is_named(actor, body, field):
    assert actor.post(f"{actor.start()}/submit", body).json()["field"] == field


@pytest.mark.parametrize("number", ["3.0", "1e2", "9007199254740992"])
def test_an_answer_that_is_not_a_safe_integer_is_invalid_json(actor, number):
    body = json.dumps(BLANK).replace('"q1": 0', f'"q1": {number}').encode()
    assert outcome(actor.post(f"{actor.start()}/submit", body)) == "invalid_json"


def test_an_unknown_choice_is_shown_the_allowed_ones(actor):
    response = actor.post(RUNS, {**NEW_RUN, "declared_mode": "robot"})
    assert outcome(response) == "invalid_request"
    assert all(
        word in response.json()["detail"] for word in ("declared_mode", "human_with_agent", "undisclosed")
    )


def test_protected_denies_each_permit_on_the_record(gate, actor):
    run = actor.start("protected")
    action = actor.prepare(run)
    assert [outcome(actor.post(f"{action}/permit", key="p")) for _ in range(2)] == ["evidence_required"] * 2
    assert outcome(actor.post(f"{action}/commit", {"permit_id": "pmt_guess"})) == "permit_invalid"
    ok(actor.post(f"{run}/submit", actor.solution(run)))
    assert event_types(actor, run)[3:5] == ["permit.denied"] * 2
    verified = verify_run(ok(actor.get(f"{run}/evidence")), TrustRoot.parse(gate.trust()))
    assert verified.assessment["action"] == {"decision": "denied", "committed": False}


def test_a_permit_must_be_this_actions_latest_and_alive(gate, actor):
    action, other = actor.prepare(actor.start()), actor.prepare(actor.start())
    voided, latest, anothers = actor.permit(action), actor.permit(action), actor.permit(other)
    gate.clock.advance(59)
    assert outcome(actor.post(f"{action}/commit", voided)) == "permit_invalid"
    assert outcome(actor.post(f"{action}/commit", anothers)) == "permit_invalid"
    assert outcome(actor.post(f"{action}/commit", latest)) == 200
    gate.clock.advance(1)
    assert outcome(actor.post(f"{other}/commit", anothers)) == "permit_invalid"


def test_an_action_commits_once(actor):
    run = actor.start()
    action = actor.prepare(run)
    permit = actor.permit(action)
    ok(actor.post(f"{action}/commit", permit))
    assert outcome(actor.post(f"{action}/commit", permit)) == "already_committed"
    assert outcome(actor.post(f"{action}/permit")) == "already_committed"
    assert outcome(actor.post(f"{run}/actions", ACTION)) == "wrong_state"
    assert ok(actor.get(run))["counter"] == 1


def test_a_step_out_of_order_is_told_the_runs_status(actor):
    created, started, sealed = actor.create(), actor.start(), actor.finish()
    for response, status in [
        (actor.get(f"{created}/task"), "created"),
        (actor.get(f"{created}/questions"), "created"),
        (actor.post(f"{created}/submit", BLANK), "created"),
        (actor.post(f"{started}/start"), "started"),
        (actor.get(f"{started}/assessment"), "started"),
        (actor.get(f"{started}/evidence"), "started"),
        (actor.post(f"{sealed}/submit", BLANK), "sealed"),
    ]:
        assert (outcome(response), response.json()["run_status"]) == ("wrong_state", status)


def test_a_run_expires_after_its_deadline(gate, actor):
    on_time, late = actor.start(), actor.start()
    action = actor.prepare(late)
    gate.clock.advance(3600)
    actor.adopt(actor.renew())
    permit = actor.permit(action)
    ok(actor.post(f"{on_time}/submit", BLANK))
    gate.clock.advance(1)
    assert [run["status"] for run in ok(actor.get(RUNS))["runs"]] == ["sealed", "expired"]
    steps = [(f"{late}/start", {}), (f"{late}/actions", ACTION), (f"{late}/submit", BLANK)]
    for path, body in [*steps, (f"{action}/permit", {}), (f"{action}/commit", permit)]:
        assert outcome(actor.post(path, body)) == "run_expired"


def test_another_actors_objects_look_like_none(gate, actor):
    run, stranger = actor.start(), gate.enroll()
    action = actor.prepare(run)
    permit = actor.permit(action)
    reads = [run + end for end in ("", "/task", "/questions", "/assessment", "/events", "/evidence")]
    for path in [*reads, f"/v1/gate/actors/{actor.id}", f"/v1/gate/actors/{actor.id}/export"]:
        assert outcome(stranger.get(path)) == "not_found"
    for path, body in [
        (f"{run}/start", {}),
        (f"{run}/actions", ACTION),
        (f"{run}/submit", BLANK),
        (f"{action}/permit", {}),
        (f"{action}/commit", permit),
        (f"/v1/gate/actors/{actor.id}/deletion-request", {}),
    ]:
        assert outcome(stranger.post(path, body)) == "not_found"
    assert stranger.get(run).content == stranger.get(f"{RUNS}/run_unknown").content
    assert ok(stranger.get(RUNS)) == {"runs": []}


@pytest.mark.parametrize(
    ("query", "seqs", "next_after"),
    [
        ("", [1, 2, 3, 4, 5, 6], None),
        ("limit=4", [1, 2, 3, 4], 4),
        ("after=3&limit=3", [4, 5, 6], None),
        ("after=9", [], None),
    ],
)
def test_events_come_in_pages(actor, query, seqs, next_after):
    page = ok(actor.get(f"{actor.finish()}/events?{query or 'after=0'}"))
    assert ([event["seq"] for event in page["events"]], page["next_after"]) == (seqs, next_after)


@pytest.mark.parametrize(
    "query", ["limit=0", "limit=201", "limit=x", "limit=", "after=-1", "after=1&after=2", "after=" + "9" * 30]
)
def test_a_bad_page_is_named(actor, query):
    response = actor.get(f"{actor.create()}/events?{query}")
    assert (outcome(response), response.json()["field"]) == ("invalid_request", query.partition("=")[0])


def test_a_run_that_has_used_up_its_events_can_still_commit_and_be_sealed(gate, actor):
    run = actor.start()
    action = actor.prepare(run)
    permits = [actor.permit(action) for _ in range(995)]
    assert outcome(actor.post(f"{action}/permit")) == "wrong_state"
    ok(actor.post(f"{action}/commit", permits[-1]))
    ok(actor.post(f"{run}/submit", BLANK))
    assert len(ok(actor.get(f"{run}/events"))["events"]) == 50
    verified = verify_run(ok(actor.get(f"{run}/evidence")), TrustRoot.parse(gate.trust()))
    assert verified.assessment["event_count"] == 1000
