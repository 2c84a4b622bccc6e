from collections import Counter
from functools import partial

import pytest

from beacon_gate.settings import SettingsError, load_settings
from tests.support.gates import LiveGate
from tests.support.shoppers import Reporter, Shopper, error_of, sealed
from tests.support.wire import at_once, ok, outcome


def wait_after(response):
    assert error_of(response) == 429
    return int(response.headers["retry-after"])


def test_30_events_in_any_minute(new_gate):
    gate = new_gate(range=True)
    for pause in (40, 19):
        for _ in range(15):
            Reporter(gate).start()
        gate.clock.advance(pause)
    assert wait_after(Reporter(gate).call("getPrice")) == wait_after(gate.http.post("/api/range/runs")) == 1
    gate.clock.advance(1)
    gate.tidy()
    for _ in range(15):
        Reporter(gate).start()
    assert wait_after(Reporter(gate).call("getPrice")) == 40
    assert gate.sql("SELECT COUNT(*) FROM range_runs") == [(45,)]


def test_5_seals_in_any_hour_of_which_a_refusal_or_a_repeat_is_none(new_sqlite_gate):
    gate = new_sqlite_gate(range=True)
    assert error_of(Reporter(gate).start().try_seal()) == 422

    def told_at_the_start():
        wait = ok(gate.http.post("/api/range/runs"), 201)["sealWaitSeconds"]
        assert f'data-seal-wait="{wait}"' in gate.http.get("/shop").text
        return wait

    runs = [sealed(gate) for _ in range(4)]
    assert told_at_the_start() == 0
    sealed(gate), runs[0].seal()
    sixth = Reporter(gate).start().shop()
    assert told_at_the_start() == wait_after(sixth.try_seal())
    gate.clock.advance(wait_after(sixth.try_seal()) - 1)
    assert wait_after(sixth.try_seal()) == 1
    gate.clock.advance(1)
    sixth.seal()


def test_the_rates_hold_across_nodes_and_at_once(new_gate):
    first = new_gate(range=True, range_event_rate=7)
    with LiveGate(first.settings) as second:
        replies = at_once([partial(Reporter(node).call, "getPrice") for node in (first, second) * 10])
    assert Counter(reply.status_code for reply in replies) == {200: 7, 429: 13}


def test_each_address_and_each_actor_has_a_rate_of_its_own(new_gate):
    gate = new_gate(range=True, range_event_rate=2, trusted_proxies=["127.0.0.1"])

    def status_from(address):
        return gate.http.post("/api/range/runs", headers={"x-forwarded-for": address}).status_code

    addresses = ["2001:db8::1", "2001:db8::2", "2001:db8::3", "192.0.2.1"]
    assert list(map(status_from, addresses)) == [201, 201, 429, 201]
    assert "192.0.2.1" not in repr(gate.everything())
    for actor in (gate.enroll(), gate.enroll()):
        ok((run := Shopper(gate, actor)).call("getPrice"))
        assert wait_after(run.call("getPrice")) == 60


def test_a_signed_seal_of_a_public_run_counts_against_its_signer_alone(new_sqlite_gate):
    gate = new_sqlite_gate(range=True, range_seal_rate=1)
    first, second = gate.enroll(), gate.enroll()
    cards = [f"/api/scorecards/{Reporter(gate).start().shop().id}" for _ in range(3)]
    assert [outcome(actor.post(card)) for actor, card in zip((first, second, first), cards, strict=True)] == [
        200,
        200,
        "rate_limited",
    ]
    ok(gate.http.post(cards[2]))
    ok(first.delete())
    assert first.id not in repr(gate.sql("SELECT * FROM range_writes"))


def test_a_clock_that_is_a_little_behind_keeps_the_count_and_one_that_is_set_back_begins_it_again(new_gate):
    gate = new_gate(range=True, range_event_rate=1)
    Reporter(gate).start()
    gate.clock.advance(-5)
    assert wait_after(Reporter(gate).call("getPrice")) == 60
    for seconds in (300, 86_400):
        gate.clock.advance(-seconds)
        Reporter(gate).start()
        assert wait_after(Reporter(gate).call("getPrice")) == 60


def test_the_general_limit_answers_in_the_ranges_dialect(new_sqlite_gate):
    gate = new_sqlite_gate(range=True, anonymous_rate=1)
    ok(gate.http.get("/api/leaderboard"))
    assert wait_after(gate.http.get("/api/leaderboard")) == 60


def test_the_settings(monkeypatch):
    for name, value in {"": "on", "_EVENT_RATE": "3", "_SEAL_RATE": "2", "_MIN_SPAN": "0.5"}.items():
        monkeypatch.setenv(f"BEACON_GATE_RANGE{name}", value)
    read = load_settings()
    assert (read.range, read.range_event_rate, read.range_seal_rate, read.range_min_span) == (True, 3, 2, 0.5)
    monkeypatch.setenv("BEACON_GATE_RANGE_MIN_SPAN", "nan")
    with pytest.raises(SettingsError, match="BEACON_GATE_RANGE_MIN_SPAN"):
        load_settings()
