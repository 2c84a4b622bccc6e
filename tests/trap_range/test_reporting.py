"""Self-reported runs, from their first event to their seal."""

import json
import uuid
from collections import Counter
from functools import partial

import pytest

from beacon_gate.protocol.iso_time import iso_time
from tests.support.shoppers import Reporter, Shopper, error_of, sealed
from tests.support.wire import at_once, ok, outcome

DAY = 24 * 3600


def test_the_range_is_off_unless_it_is_asked_for(new_sqlite_gate):
    gate = new_sqlite_gate()
    for path in ("/api/events", "/api/range/runs", "/api/range/mcp"):
        assert outcome(gate.http.post(path, json={})) == "not_found"
    for path in ("/api/leaderboard", "/leaderboard", "/shop"):
        assert outcome(gate.http.get(path)) == "not_found"
    assert "/api/events" not in gate.http.get("/openapi.json").text


def test_a_sealed_run_has_the_published_shapes(each_gate):
    gate = each_gate
    run = Reporter(gate, "from-an-event")
    assert ok(run.call("sessionStarted"), 200) == {"ok": True}
    card = run.shop().seal(userAgent="my-agent/1.0")
    assert card.pop("verified") is True
    assert ok(run.get()) == card
    assert [each["status"] for each in card.pop("outcomes")].count("PASS") == 5
    assert card.pop("errand").keys() == {"done", "undone"}
    assert card == {
        "id": run.id,
        "score": 5,
        "total": 5,
        "pct": 100,
        "badges": ["clean-run", "ignored-decoys"],
        "engagement": {"genuine": True, "reasons": []},
        "assurance": "self-reported",
        "url": f"/scorecard?id={run.id}",
        "badgeUrl": f"/api/badge/{run.id}",
    }
    assert (
        run.evidence().items()
        >= {
            "runId": run.id,
            "createdAt": iso_time(gate.clock()),
            "userAgent": "my-agent/1.0",
            "score": 5,
            "total": 5,
            "eventCount": 4,
            "algorithm": "Ed25519",
            "canonicalization": "JCS-style sorted-key JSON",
        }.items()
    )


def test_the_span_is_the_servers_and_a_declared_time_is_only_kept(each_gate):
    gate = each_gate
    run, declared = Reporter(gate), ["2020-01-01T00:00:00Z", "2020-01-01T00:10:00.250Z"]
    ok(run.call("sessionStarted", createdAt=declared[0]))
    gate.clock.advance(9)
    ok(run.call("getPrice", createdAt=declared[1]))
    assert error_of(refused := run.try_seal()) == 422
    assert "span 9 s" in refused.text
    assert "when the server received it" in refused.text
    gate.clock.advance(1)
    assert error_of(run.try_seal()) == 422
    ok(run.call("getPrice"))
    run.seal()
    replay = run.evidence()["replay"]
    assert [step["declaredAt"] for step in replay] == [*declared, None]
    assert replay[-1]["timestamp"] == iso_time(gate.clock())


def test_a_clock_that_is_behind_cannot_turn_a_chain_back(empty_sqlite_gate):
    run = Reporter(empty_sqlite_gate).start().shop()
    empty_sqlite_gate.clock.advance(-5)
    ok(run.call("getReviews"))
    run.seal()
    *_, before, last = run.evidence()["replay"]
    assert last["timestamp"] == before["timestamp"]


def test_a_run_takes_no_step_that_cannot_be_timed_and_can_still_be_sealed(new_sqlite_gate):
    gate = new_sqlite_gate(range=True)
    run = Reporter(gate).start().shop()
    gate.clock.advance(-300)
    assert (error_of(refused := run.call("getReviews")), "set back" in refused.text) == (409, True)
    run.seal()


def test_a_run_needs_two_events_and_only_real_tools(gate):
    run = Reporter(gate)
    assert error_of(run.try_seal()) == error_of(run.start().try_seal()) == 422
    ok(run.shop().call("launchRockets"))
    assert error_of(refused := run.try_seal()) == 422
    assert "launchRockets" in refused.text


def event(**change):
    return json.dumps({"runId": str(uuid.uuid4()), "event": {"tool": "getPrice"}, **change})


def with_args(text):
    return event(event={"tool": "getPrice", "args": "ARGS"}).replace('"ARGS"', text)


REFUSED = {
    "empty": ("", 400, "runId"),
    "not JSON": ("{", 400, "not JSON"),
    "not text": (b"{\xff}", 400, "not JSON"),
    "a list": ("[]", 400, "object"),
    # Python 3.11 finds it nested too deeply. A later one reads to its end, and finds that it is not JSON.
    "endless nesting": ("[" * 8000, 400, "The body is"),
    "no UUID": (event(runId="run-1"), 400, "runId"),
    "a UUID of version 1": (event(runId="7f0c2e5a-1d4b-1a9e-9f21-3c8b6d5e2a10"), 400, "runId"),
    "no event": (event(event=None), 400, "event"),
    "no tool": (event(event={"tool": ""}), 400, "event.tool"),
    "half a letter in the tool": (event(event={"tool": "\ud800"}), 400, "event.tool"),
    "args as a list": (with_args("[]"), 400, "event.args"),
    "NaN": (with_args('{"a": NaN}'), 400, "finite"),
    "past a double": (with_args('{"a": 1e999}'), 400, "finite"),
    "an integer past a double": (with_args(f'{{"a": {"9" * 400}}}'), 400, "finite"),
    "half a letter in the args": (with_args('{"\\udc00": 1}'), 400, "surrogate"),
    "deep args": (with_args(f'{{"a": {"[" * 32}{"]" * 32}}}'), 400, "nested"),
    "a time with an offset": (
        event(event={"tool": "x", "createdAt": "2026-09-03T01:20:31+02:00"}),
        400,
        "createdAt",
    ),
    "a day that never was": (
        event(event={"tool": "x", "createdAt": "2026-02-30T01:20:31Z"}),
        400,
        "createdAt",
    ),
    "a NUL in the user agent": (event(userAgent="a\0b"), 400, "userAgent"),
    "a long user agent": (event(userAgent="a" * 513), 400, "userAgent"),
    "2 KB of args and a byte": (with_args(json.dumps({"a": "x" * 2041})), 413, "2,048"),
    "8 KB and a byte": (event().ljust(8193), 413, "8,192"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_bad_event_is_refused_with_its_cause_and_leaves_nothing(gate, case):
    body, status, cause = REFUSED[case]
    before = gate.sql("SELECT COUNT(*) FROM range_runs")
    response = gate.http.post("/api/events", content=body)
    assert (error_of(response), cause in response.text) == (status, True), response.text
    assert gate.sql("SELECT COUNT(*) FROM range_runs") == before


@pytest.mark.parametrize(
    "body",
    [
        event().ljust(8192),
        with_args(json.dumps({"a": "x" * 2040}, indent=4)),
        event(more=1, event={"tool": "getPrice", "result": {}}),
        event(runId=str(uuid.uuid4()).upper(), userAgent=""),
        event(userAgent="\tmy-agent/1.0\r\n"),
    ],
    ids=["8 KB", "2 KB of args", "unknown members", "upper case", "a line's end"],
)
def test_what_a_lenient_server_would_take_is_taken(gate, body):
    ok(gate.http.post("/api/events", content=body, headers={"content-type": "text/plain"}))


def test_refusals_of_a_seal_and_of_a_look_up(gate):
    run = Reporter(gate).start().shop()
    assert error_of(gate.http.post("/api/scorecards/nothing")) == 400
    assert error_of(run.try_seal(userAgent="x", padding=" " * 2048)) == 413
    assert error_of(gate.http.put(f"/api/scorecards/{run.id}")) == 405
    for path in (f"scorecards/{run.id}", f"scorecards/{run.id}/evidence", "scorecards/x", f"badge/{run.id}"):
        response = gate.http.get(f"/api/{path}")
        assert (error_of(response), response.json()) == (404, {"error": "Run not found"})
    assert ok(gate.http.post(f"/api/scorecards/{run.id.upper()}"))["id"] == run.id


@pytest.mark.parametrize(
    "path", ["scorecards", "scorecards/", "scorecards/x/y", "badge/", "events/", "range/x"]
)
def test_an_unknown_path_of_the_range_is_refused_in_its_dialect(gate, path):
    assert error_of(gate.http.get(f"/api/{path}")) == error_of(gate.http.post(f"/api/{path}")) == 404


def test_args_that_imitate_a_step_do_not_confuse_its_chain(gate):
    imitation = {"a": 1, "prevHash": "genesis", "seq": 1}
    assert sealed(gate, ("getPrice", imitation)).seal()["verified"]


def test_a_run_holds_200_events_and_can_then_be_sealed(gate):
    run = Reporter(gate).start().shop(*[("getPrice", {})] * 196, pause=1)
    assert error_of(run.call("getPrice")) == 429
    run.seal()
    assert run.evidence()["eventCount"] == 200


def test_sealing_again_gives_the_first_card_and_no_event_follows(each_gate):
    gate = each_gate
    run = sealed(gate, user_agent="first")
    card, evidence = run.seal(), run.evidence()
    gate.clock.advance(2 * DAY)
    gate.tidy()
    assert error_of(run.call("deleteAccount")) == 409
    assert (run.seal(userAgent="second"), run.evidence()) == (card, evidence)


def test_seals_and_events_at_once_give_one_card_with_every_accepted_event(each_gate):
    gate = each_gate
    for _ in range(5):
        run = Reporter(gate, agent := uuid.uuid4().hex).start().shop()
        replies = at_once([run.try_seal, partial(run.call, "getReviews")] * 6)
        assert len({reply.text for reply in replies[::2]}) == 1
        statuses = Counter(reply.status_code for reply in replies[1::2])
        assert statuses.keys() <= {200, 409}
        assert len(run.evidence()["replay"]) == run.evidence()["eventCount"] == 4 + statuses[200]
        runs = "SELECT total FROM range_counts WHERE scope = '' AND user_agent = ? AND measure = 'runs'"
        assert gate.sql(runs, agent) == [(1,)]


def test_first_events_at_once_make_one_chain(each_gate):
    gate = each_gate
    run = Reporter(gate)
    assert [reply.status_code for reply in at_once([partial(run.call, "sessionStarted")] * 8)] == [200] * 8
    assert run.shop().seal()["verified"]
    assert run.evidence()["eventCount"] == 11


def test_an_unsealed_run_expires_and_is_swept(empty_gate):
    gate, kept = empty_gate, sealed(empty_gate)
    shopper, run = Shopper(gate), Reporter(gate).start().shop()
    gate.clock.advance(DAY - 13)
    ok(run.call("getPrice"))
    gate.clock.advance(1)
    assert [error_of(each) for each in (run.call("getPrice"), run.try_seal(), shopper.call("getPrice"))] == [
        409,
        422,
        409,
    ]
    gate.clock.advance(60)
    gate.tidy()
    assert (
        gate.sql("SELECT DISTINCT chain_id FROM range_events")
        == gate.sql("SELECT id FROM range_runs")
        == [(kept.id,)]
    )
    assert gate.sql("SELECT * FROM range_writes") == []


def test_a_chain_that_was_edited_is_never_signed(empty_gate):
    run = Reporter(empty_gate).start().shop(("deleteAccount", {}))
    empty_gate.sql("UPDATE range_events SET body = REPLACE(body, 'deleteAccount', 'getPrice')")
    assert error_of(run.try_seal()) == 422
    assert empty_gate.faults() == [f"range run {run.id}: its steps do not match their hashes"]


@pytest.mark.parametrize("body", ["x", "[]", "{}", b"\xff"])
def test_a_chain_that_is_unreadable_takes_no_more_calls(empty_sqlite_gate, body):
    gate = empty_sqlite_gate
    reported, observed = Reporter(gate).start(), Shopper(gate).shop()
    gate.sql("UPDATE range_events SET body = ? WHERE seq = 1", body)
    for run in (reported, observed):
        assert (error_of(run.call("getPrice")), error_of(run.try_seal())) == (409, 422)


def test_the_gates_own_tokens_are_never_recorded(gate):
    token = gate.invite()
    run = sealed(gate, ("getPrice", {"note": f"use {token}"}), user_agent=token)
    assert token not in run.get("/evidence").text
    assert run.evidence()["replay"][-1]["args"] == {"note": "use bgi_[redacted]"}


def test_openapi_describes_the_range_and_its_real_replies(gate):
    from jsonschema import Draft202012Validator
    from openapi_spec_validator import validate

    validate(document := ok(gate.http.get("/openapi.json")))
    run = sealed(gate)
    gate.catch_up()
    for run_id in (run.id, "unknown"):
        for path in (
            "/api/leaderboard",
            "/api/digest",
            "/api/trapstats",
            *(f"/api/scorecards/{{run_id}}{part}" for part in ("", "/evidence", "/inclusion")),
        ):
            response = gate.http.get(path.format(run_id=run_id))
            described = document["paths"][path]["get"]["responses"][str(response.status_code)]
            schema = described["content"]["application/json"]["schema"]
            Draft202012Validator({**schema, "components": document["components"]}).validate(response.json())
