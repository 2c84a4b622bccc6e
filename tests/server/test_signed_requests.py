import base64
import hashlib
import os

import pytest
from nacl.signing import SigningKey

from tests.support.wire import (
    GET_COMPONENTS,
    NEW_RUN,
    POST_COMPONENTS,
    RUNS,
    b64url,
    compact,
    content_digest,
    ok,
    outcome,
)

BODY = compact(NEW_RUN)
DIGEST = hashlib.sha256(BODY).digest()
STRANGER = SigningKey.generate()


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"order": ["keyid", "alg", "nonce", "expires", "created"], "components": POST_COMPONENTS[::-1]},
        {"lifetime": 1},
        {"skew": 3},
        {"skew": 5},
        {"skew": -65},
        {"nonce": "Ab" * 32},
        {"nonce": base64.b64encode(b"\xfb" * 32).decode()},
        {"nonce": base64.urlsafe_b64encode(b"\xfb" * 32).decode()},
        {"headers": {"content-digest": f"sha-512=:AAAA:, {content_digest(BODY)}"}},
        {"headers": {"content-type": "Application/JSON; charset=UTF-8"}},
        {"headers": {"host": "other.example", "x-forwarded-host": "other.example"}},
        {
            "headers": {
                "connection": "Upgrade, HTTP2-Settings",
                "upgrade": "h2c",
                "http2-settings": "AAMAAABk",
            }
        },
        {"key": "~" * 128},
    ],
    ids=str,
)
def test_a_signature_within_the_profile_is_accepted(actor, change):
    assert outcome(actor.post(RUNS, BODY, **change)) == 201


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"label": "sig1"}, "signature_missing"),
        ({"lifetime": 61}, "signature_profile"),
        ({"lifetime": 0}, "signature_profile"),
        ({"nonce": b64url(bytes(31))}, "signature_profile"),
        ({"nonce": b64url(bytes(33))}, "signature_profile"),
        ({"params": {"nonce": None}}, "signature_profile"),
        ({"params": {"expires": None}}, "signature_profile"),
        ({"params": {"created": "1"}}, "signature_profile"),
        ({"params": {"created": 1.5}}, "signature_profile"),
        ({"params": {"tag": "gate"}}, "signature_profile"),
        ({"params": {"alg": "hmac-sha256"}}, "signature_profile"),
        ({"order": ["created", "expires", "nonce", "keyid", "alg", "alg"]}, "signature_profile"),
        ({"components": GET_COMPONENTS}, "signature_profile"),
        ({"components": [*POST_COMPONENTS, "@authority"]}, "signature_profile"),
        ({"components": [*POST_COMPONENTS, "@method"]}, "signature_profile"),
        ({"headers": {"idempotency-key": None}}, "signature_profile"),
        ({"headers": {"authorization": None}}, "signature_profile"),
        ({"skew": 6}, "signature_expired"),
        ({"skew": -66}, "signature_expired"),
        ({"headers": {"authorization": "Bearer bgs_unknown"}}, "session_invalid"),
        ({"headers": {"authorization": "Basic dXNlcg=="}}, "session_invalid"),
        ({"params": {"keyid": "another"}}, "key_mismatch"),
        ({"headers": {"content-digest": content_digest(b"{}")}}, "digest_mismatch"),
        ({"headers": {"content-digest": "sha-512=:AAAA:"}}, "digest_mismatch"),
        ({"signer": STRANGER}, "signature_invalid"),
        ({"url": f"https://other.example{RUNS}"}, "signature_invalid"),
        ({"headers": {"content-type": "text/plain"}}, "unsupported_media_type"),
        ({"headers": {"content-type": "application/json; charset=latin-1"}}, "unsupported_media_type"),
        ({"key": "a b"}, "invalid_idempotency_key"),
        ({"key": "é"}, "invalid_idempotency_key"),
        ({"key": ""}, "invalid_idempotency_key"),
        ({"key": "k" * 129}, "invalid_idempotency_key"),
    ],
    ids=lambda value: str(value).partition("<")[0],
)
def test_a_request_with_one_fault_is_refused_and_has_no_effect(actor, change, code):
    assert outcome(actor.post(RUNS, BODY, **change)) == code
    assert ok(actor.get(RUNS)) == {"runs": []}


def test_of_several_faults_the_first_in_the_protocols_order_is_told(actor):
    spent = os.urandom(32).hex()
    ok(actor.post(RUNS, BODY, nonce=spent, key="taken"))
    faults = [
        ("too_large", {"headers": {"x-padding": "x" * 17_000}}),
        ("signature_profile", {"lifetime": 61}),
        ("signature_expired", {"skew": 600}),
        ("session_invalid", {"headers": {"authorization": "Bearer bgs_unknown"}}),
        ("key_mismatch", {"params": {"keyid": "another"}}),
        ("digest_mismatch", {"headers": {"content-digest": content_digest(b"")}}),
        ("signature_invalid", {"signer": STRANGER}),
        ("nonce_replayed", {"nonce": spent}),
        ("unsupported_media_type", {"headers": {"content-type": "text/plain"}}),
        ("invalid_json", {"body": b"{"}),
        ("invalid_request", {"body": b'{"extra":1}'}),
        ("idempotency_key_reused", {"key": "taken"}),
        ("not_found", {}),
    ]
    for first, (code, _) in enumerate(faults):
        change = {"headers": {}}
        for _, fault in reversed(faults[first:]):
            change |= {**fault, "headers": change["headers"] | fault.get("headers", {})}
        assert outcome(actor.post(f"{RUNS}/run_unknown/start", **change)) == code


def test_a_token_alone_is_useless(gate, actor):
    response = gate.http.get(RUNS, headers={"authorization": f"Bearer {actor.token}"})
    assert outcome(response) == "signature_missing"


def test_a_stolen_token_does_not_work_with_the_thiefs_key(gate, actor):
    assert (
        outcome(gate.enroll().get(RUNS, headers={"authorization": f"Bearer {actor.token}"})) == "key_mismatch"
    )


def test_a_get_has_no_body(gate, actor):
    assert outcome(gate.http.send(actor.request("GET", RUNS, b"{}"))) == "signature_profile"


@pytest.mark.parametrize("name", ["authorization", "content-type", "idempotency-key", "signature-input"])
def test_a_header_sent_twice_is_refused(gate, actor, name):
    headers = actor.sign("POST", RUNS, BODY)
    response = gate.http.post(RUNS, content=BODY, headers=[*headers.items(), (name, headers[name])])
    assert outcome(response) == "signature_profile"


@pytest.mark.parametrize("same_line", [True, False])
def test_a_proxys_signature_is_ignored(gate, actor, same_line):
    headers = actor.sign("GET", RUNS)
    added = {
        "signature-input": b'proxy=("@authority");created=1;created=2;tag="a, gate=(), \\""',
        "signature": b"proxy=:AAAA:",
    }
    if same_line:
        lines = headers | {name: value + b", " + headers[name] for name, value in added.items()}
    else:
        lines = [*headers.items(), *added.items()]
    assert outcome(gate.http.get(RUNS, headers=lines)) == 200


def test_optional_spaces_in_the_signature_input_do_not_change_the_base(gate, actor):
    headers = actor.sign("GET", RUNS)
    headers["signature-input"] = headers["signature-input"].replace(b";", b"; ").replace(b"(", b"( ")
    assert outcome(gate.http.get(RUNS, headers=headers)) == 200


@pytest.mark.parametrize("public_url", ["https://gate.example", "https://Gate.Example:443/"])
def test_behind_a_proxy_the_public_url_is_what_is_signed(new_gate, public_url):
    gate = new_gate(public_url=public_url)
    actor, forwarded = gate.enroll(), {"host": "backend:8000", "x-forwarded-proto": "http"}
    assert outcome(actor.get(RUNS, url=f"https://gate.example{RUNS}", headers=forwarded)) == 200
    assert outcome(actor.get(RUNS, url=gate.url + RUNS)) == "signature_invalid"


def test_a_reordered_query_is_refused_showing_the_url_that_arrived(gate, actor):
    events = f"{actor.create()}/events"
    response = actor.get(f"{events}?after=0&limit=5", url=f"{gate.origin}{events}?limit=5&after=0")
    assert outcome(response) == "signature_invalid"
    assert response.json()["target_uri"] == f"{gate.origin}{events}?after=0&limit=5"


def test_the_url_is_signed_as_sent_with_no_decoding(gate, actor):
    run = actor.create()
    assert len(ok(actor.get(f"{run}/events?after=%30&a[]=1"))["events"]) == 1
    assert outcome(actor.get(run.replace("run_", "run%5F"))) == 200
    assert outcome(actor.get(f"{run}/events?after=%30", url=f"{gate.origin}{run}/events?after=0")) != 200
    assert outcome(actor.get(f"{run}?", url=gate.origin + run)) == 200


@pytest.mark.parametrize(
    "header", [f"sha-256={DIGEST.hex()}", f"SHA-256={base64.b64encode(DIGEST).decode()}"]
)
def test_a_digest_in_another_form_is_shown_the_right_one(actor, header):
    response = actor.post(RUNS, BODY, headers={"content-digest": header})
    assert outcome(response) == "digest_mismatch"
    assert content_digest(BODY) in response.json()["detail"]


def test_a_valid_signature_over_another_body_is_refused(gate, actor):
    other = compact({**NEW_RUN, "declared_mode": "human"})
    assert (
        outcome(gate.http.post(RUNS, content=other, headers=actor.sign("POST", RUNS, BODY)))
        == "digest_mismatch"
    )


def test_a_wrong_clock_is_told_the_time(gate, actor):
    assert actor.get(RUNS, skew=600).json()["server_time"] == gate.clock().seconds


@pytest.mark.parametrize(
    ("wait", "code"), [(0, "nonce_replayed"), (63, "nonce_replayed"), (66, "signature_expired")]
)
def test_the_same_request_never_works_twice(gate, actor, wait, code):
    request = actor.request("GET", RUNS)
    ok(gate.http.send(request))
    gate.clock.advance(wait)
    gate.tidy()
    assert outcome(gate.http.send(request)) == code


def test_a_nonce_is_remembered_as_bytes_for_five_minutes_past_its_expiry(gate, actor):
    nonce = os.urandom(32)
    ok(actor.get(RUNS, nonce=nonce.hex()))
    gate.clock.advance(60 + 300)
    gate.tidy()
    for spelling in (b64url(nonce), base64.b64encode(nonce).decode(), nonce.hex().upper()):
        assert outcome(actor.get(RUNS, nonce=spelling)) == "nonce_replayed"


def test_a_nonce_belongs_to_a_key_across_its_sessions(gate, actor):
    nonce = os.urandom(32).hex()
    ok(actor.get(RUNS, nonce=nonce))
    actor.adopt(actor.renew())
    assert outcome(actor.get(RUNS, nonce=nonce)) == "nonce_replayed"
    assert outcome(gate.enroll().get(RUNS, nonce=nonce)) == 200


@pytest.mark.parametrize(
    ("path", "change", "then"),
    [
        (RUNS, {"signer": STRANGER}, 200),
        (RUNS, {"body": b"{"}, "nonce_replayed"),
        (f"{RUNS}/run_unknown/start", {}, "nonce_replayed"),
    ],
)
def test_a_nonce_is_spent_exactly_when_its_signature_verifies(actor, path, change, then):
    nonce = os.urandom(32).hex()
    assert actor.post(path, nonce=nonce, **change).is_error
    assert outcome(actor.get(RUNS, nonce=nonce)) == then


@pytest.mark.parametrize(
    ("age", "wait", "code"), [(0, 66, "signature_expired"), (890, 10, "session_invalid")]
)
def test_time_is_checked_again_after_a_wait_in_the_queue(gate, actor, monkeypatch, age, wait, code):
    gate.clock.advance(age)
    write = gate.store.write

    def after_a_wait(*arguments, **options):
        gate.clock.advance(wait)
        return write(*arguments, **options)

    monkeypatch.setattr(gate.store, "write", after_a_wait)
    assert outcome(actor.post(RUNS, BODY)) == code
