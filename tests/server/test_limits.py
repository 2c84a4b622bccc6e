import gc
import socket
from http.client import HTTPResponse
from types import SimpleNamespace
from urllib.parse import urlsplit

import httpx2
import pytest
from nacl.signing import SigningKey

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Refusal
from beacon_gate.protocol.signature import Message
from beacon_gate.server import connection, rate_limits
from beacon_gate.settings import Settings
from tests.support.gates import only_on
from tests.support.panels import join, look_up, open_link
from tests.support.processes import eventually
from tests.support.studies import Researcher, sums
from tests.support.wire import NEW_RUN, RUNS, compact, ok, outcome

DISCOVERY = "/.well-known/beacon-gate"
CHALLENGE = "/v1/gate/sessions/challenge"


def connect(gate):
    return socket.create_connection(("127.0.0.1", urlsplit(gate.url).port), timeout=30)


def read_response(stream):
    raw = HTTPResponse(stream)
    raw.begin()
    return httpx2.Response(raw.status, headers=raw.getheaders(), content=raw.read())


@pytest.mark.parametrize(
    ("size", "expected"), [(65_536, 201), (65_537, "too_large"), (3_000_000, "too_large")]
)
def test_a_body_may_have_64_kib(actor, size, expected):
    assert outcome(actor.post(RUNS, compact(NEW_RUN).ljust(size))) == expected


def test_a_chunked_body_has_the_same_limit(gate):
    assert outcome(gate.http.post(CHALLENGE, content=iter([b" " * 40_000] * 2))) == "too_large"


def test_a_body_that_is_declared_too_large_is_refused_before_it_is_sent(gate):
    with connect(gate) as stream:
        stream.sendall(b"POST /v1/gate/runs HTTP/1.1\r\nHost: x\r\nContent-Length: 9999999999\r\n\r\n")
        assert outcome(read_response(stream)) == "too_large"


@pytest.mark.parametrize(
    "start",
    [
        b"GET / HTTP/1.1\r\nX-Long: ",
        b"GET /",
        b"POST /v1/gate/runs HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nX-Trailer: ",
    ],
)
def test_a_line_that_never_ends_is_cut_off(gate, start):
    with connect(gate) as stream:
        stream.sendall(start + b"x" * 1_000_000)
        assert outcome(read_response(stream)) == "too_large"


@pytest.mark.parametrize(
    "start",
    [b"GET / HTTP/1.1\r\nHost", b"POST /v1/gate/runs HTTP/1.1\r\nContent-Length: 9\r\n\r\n{"],
)
@pytest.mark.parametrize("after_a_request", [False, True])
def test_a_slow_request_is_cut_off(gate, monkeypatch, start, after_a_request):
    with connect(gate) as stream:
        if after_a_request:
            stream.sendall(b"GET /api/health HTTP/1.1\r\n\r\n")
            ok(read_response(stream))
        monkeypatch.setattr(connection, "ARRIVAL_TIME", 0.3)
        with stream if after_a_request else connect(gate) as slow:
            slow.sendall(start)
            assert outcome(read_response(slow)) == "request_timeout"
            assert slow.recv(1) == b""


@pytest.mark.parametrize("request_", [b"CONNECT gate.example:443 HTTP/1.1\r\n\r\n", b"\x16\x03\x01"])
def test_what_is_not_an_http_request_is_turned_away(gate, request_):
    with connect(gate) as stream:
        stream.sendall(request_)
        assert read_response(stream).status_code == 400


def test_a_connection_that_says_nothing_is_closed(gate, monkeypatch):
    monkeypatch.setattr(connection, "ARRIVAL_TIME", 0.1)
    with connect(gate) as stream:
        assert stream.recv(1) == b""


def test_blank_lines_do_not_keep_a_connection_open(gate, monkeypatch):
    with connect(gate) as stream:
        stream.sendall(b"GET /api/health HTTP/1.1\r\n\r\n")
        ok(read_response(stream))
        monkeypatch.setattr(connection, "ARRIVAL_TIME", 0.1)
        stream.sendall(b"\r\n")
        assert stream.recv(1) == b""


def test_connections_past_the_limit_are_told_to_come_back(new_gate, monkeypatch):
    gate = new_gate()
    monkeypatch.setattr(connection, "CONNECTION_LIMIT", 2)
    with connect(gate), connect(gate):
        assert outcome(gate.http.get(DISCOVERY)) == "unavailable"
    eventually(lambda: gate.http.get(DISCOVERY).is_success)


@only_on("sqlite")
def test_in_an_overload_only_so_many_refusals_a_minute_are_sent_at_once(new_gate, monkeypatch):
    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(rate_limits, "QUICK_REFUSALS", 2)
    monkeypatch.setattr(rate_limits, "asyncio", SimpleNamespace(sleep=sleep))
    gate, waits = new_gate(), []
    monkeypatch.setattr("beacon_gate.store.sqlite.shared_commits.QUEUE_LIMIT", 0)
    for later, expected in [(0, []), (0, []), (0, [2]), (30, [2]), (0, [2, 2])]:
        gate.clock.advance(later)
        assert (outcome(gate.http.get(RUNS)), waits) == ("unavailable", expected)


@only_on("sqlite")
def test_a_refused_request_is_freed_without_the_garbage_collector(new_gate):
    def requests_alive():
        return sum(type(each) is Message for each in gc.get_objects())

    gate = new_gate()
    actor, study = gate.enroll(), Researcher(gate).study()
    gc.disable()
    try:
        before = requests_alive()
        for _ in range(5):
            assert outcome(actor.post(RUNS, body=b"[")) == "invalid_json"
            assert outcome(actor.post(f"{RUNS}/run_0/start")) == "not_found"
            assert study.post("/open", unknown=1).status_code == 422
            assert study.post("/exclusions", label="nobody", reason="late").status_code == 404
        assert requests_alive() <= before + 1  # The last may not have ended yet.
    finally:
        gc.enable()


def test_requests_sent_together_are_answered_in_order_and_head_has_no_body(gate):
    asked = [("GET", "/api/health"), ("HEAD", "/api/health"), ("GET", "/nowhere"), ("POST", "/api/health")]
    last = b"GET /api/health HTTP/1.1\r\nconnection: close\r\n\r\n"
    with connect(gate) as stream:
        stream.sendall(
            b"".join(f"{method} {path} HTTP/1.1\r\n\r\n".encode() for method, path in asked) + last
        )
        replies = stream.makefile("rb").read().split(b"HTTP/1.1 ")[1:]
    assert [int(reply[:3]) for reply in replies] == [200, 200, 404, 405, 200]
    bodies = [reply.partition(b"\r\n\r\n")[2] for reply in replies]
    assert (bodies[0], bodies[1], bodies[4]) == (b'{"status":"ok"}', b"", b'{"status":"ok"}')


def test_an_actor_past_its_rate_waits_and_keeps_its_nonce(new_gate):
    gate = new_gate(actor_rate=6)
    actor, other = gate.enroll(), gate.enroll()
    assert [outcome(actor.get(RUNS)) for _ in range(6)] == [200] * 6
    request = actor.request("GET", RUNS)
    refused = gate.http.send(request)
    assert (outcome(refused), refused.headers["retry-after"]) == ("rate_limited", "10")
    assert outcome(other.get(RUNS)) == 200
    gate.clock.advance(10)
    assert [outcome(gate.http.send(request)), outcome(actor.get(RUNS))] == [200, "rate_limited"]


def test_replays_and_forgeries_cost_the_actor_nothing(new_gate):
    gate = new_gate(actor_rate=2)
    actor = gate.enroll()
    request = actor.request("GET", RUNS)
    ok(gate.http.send(request))
    for _ in range(5):
        assert outcome(gate.http.send(request)) == "nonce_replayed"
        assert outcome(actor.get(RUNS, signer=SigningKey.generate())) == "signature_invalid"
    assert outcome(actor.get(RUNS)) == 200


def test_an_address_past_its_rate_is_served_only_for_valid_signatures(new_gate):
    gate = new_gate(anonymous_rate=5)
    actor = gate.enroll()
    anonymous = [lambda: gate.http.get(DISCOVERY), lambda: gate.http.get(RUNS), lambda: gate.http.get("/x")]
    assert [outcome(send()) for send in anonymous] == [200, "signature_missing", "not_found"]
    assert [outcome(send()) for send in anonymous] == ["rate_limited"] * 3
    assert outcome(actor.get(RUNS)) == 200
    assert outcome(actor.get(f"{RUNS}/run_unknown")) == "not_found"
    assert outcome(gate.http.get("/api/health")) == 200


@only_on("sqlite")
def test_200_people_behind_one_address_finish_20_items_within_the_default_limits(new_gate):
    """The clock stands still, so no allowance refills. The unsigned requests are the join page's."""
    gate = new_gate(
        **{name: Settings.model_fields[name].default for name in ("actor_rate", "anonymous_rate")}
    )
    link, people = open_link(Researcher(gate).study(task=sums(20)), 200), []
    for number in range(200):
        assert [each.status_code for each in (gate.http.get("/join"), look_up(gate, link))] == [200, 200]
        ok(gate.http.get(DISCOVERY))
        people.append(join(gate, link, f"p{number}"))
    while gate.http.get(DISCOVERY).is_success:  # What follows must need none of the address's allowance.
        pass
    for person in people:
        run, answers = person.start(), {f"s{number}": "1" for number in range(20)}
        while person is people[0] and answers:
            [question] = ok(person.get(f"{run}/questions?only=unanswered&limit=1"))["questions"]
            ok(person.post(f"{run}/answers", {"answers": {question["id"]: answers.pop(question["id"])}}))
        assert ok(person.post(f"{run}/submit", {"answers": answers}))["status"] == "sealed"


@pytest.mark.parametrize(("proxies", "expected"), [("", "rate_limited"), ("192.0.2.9, 127.0.0.0/8", 200)])
def test_a_forwarded_address_counts_only_from_a_trusted_proxy(new_gate, proxies, expected):
    gate = new_gate(anonymous_rate=1, trusted_proxies=proxies)

    def from_address(forwarded):
        return outcome(gate.http.get(DISCOVERY, headers={"x-forwarded-for": forwarded}))

    assert from_address("192.0.2.1") == 200
    assert from_address("192.0.2.2") == expected
    assert from_address("192.0.2.3, 192.0.2.1") == "rate_limited"


def test_an_ipv6_subscriber_counts_as_one_address():
    group = rate_limits.address_group
    assert group("2001:db8::1") == group("2001:db8::ffff:2") != group("2001:db8:0:1::1")
    assert group("::ffff:192.0.2.1") == "192.0.2.1"


def test_a_rate_limit_tracks_a_bounded_number_of_names(monkeypatch):
    monkeypatch.setattr(rate_limits, "TRACKED_LIMIT", 2)
    limit, now = rate_limits.RateLimit(1, "address"), Instant(10**12)
    for name in "abc":
        limit.charge(name, now)
    limit.check("a", now)
    with pytest.raises(Refusal):
        limit.check("b", now)


def test_expired_rows_are_swept_and_nothing_else(new_gate, monkeypatch):
    monkeypatch.setattr("beacon_gate.identity.expiry.SWEEP_LIMIT", 2)
    gate = new_gate()
    gate.enroll().finish()

    def tables_in_use():
        gate.tidy()
        return {name for name, rows in gate.everything().items() if rows}

    in_use = tables_in_use()
    for wait, tables in [
        (181, {"challenges"}),
        (719, set()),
        (1, {"sessions", "nonces"}),
        (86_400, {"idempotency_records"}),
    ]:
        gate.clock.advance(wait)
        assert tables <= in_use
        in_use -= tables
        assert tables_in_use() == in_use
