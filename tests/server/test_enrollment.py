import hashlib
import re

import pytest

from beacon_gate.protocol.keys import PublicKey
from tests.support.wire import ENROLLMENT, RENEWAL, RUNS, WireActor, b64url, compact, ok, outcome

DAY = 24 * 3600


@pytest.fixture
def newcomer(gate):
    return WireActor(gate)


def test_a_challenge_is_bound_to_the_gate_the_key_and_the_request(gate, newcomer):
    token, now = gate.invite(), gate.clock().seconds
    challenge = ok(newcomer.challenge(token), 201)
    request = compact({"invitation_token": token, "public_key": newcomer.jwk})
    assert challenge == {
        "challenge_id": challenge["challenge_id"],
        "origin": gate.origin,
        "action": "enroll",
        "key_thumbprint": newcomer.thumbprint,
        "request_digest": b64url(hashlib.sha256(request).digest()),
        "nonce": challenge["nonce"],
        "issued_at": now,
        "expires_at": now + 180,
    }


def test_a_proof_turns_an_invitation_into_a_session(gate, newcomer):
    session = ok(newcomer.enroll(gate.invite("pilot")), 201)
    assert re.fullmatch(r"act_[0-9a-f]{32}", session.pop("actor_id"))
    assert re.fullmatch(r"bgs_[\w-]{43}", session.pop("access_token"))
    assert session == {
        "token_type": "Bearer",
        "expires_at": gate.clock().seconds + 900,
        "key_thumbprint": newcomer.thumbprint,
        "study_id": "default",
        "cohort": "pilot",
    }


def test_a_key_as_webcrypto_exports_it_has_the_same_thumbprint(gate, newcomer):
    token, jwk = gate.invite(), {**newcomer.jwk, "key_ops": ["verify"], "ext": True, "alg": "Ed25519"}
    challenge = ok(newcomer.challenge(token, jwk))
    as_sent = compact({"invitation_token": token, "public_key": jwk})
    assert challenge["request_digest"] == b64url(hashlib.sha256(as_sent).digest())
    assert ok(newcomer.prove(challenge, token))["key_thumbprint"] == newcomer.thumbprint


@pytest.mark.parametrize(
    "change",
    [
        lambda x: {"d": x},
        lambda x: {"crv": "Ed448"},
        lambda x: {"kty": "EC"},
        lambda x: {"x": f"{x}="},
        lambda x: {"x": x[:-1] + chr(ord(x[-1]) + 1)},
        lambda x: {"x": x[:-3]},
        lambda x: {"x": 7},
        lambda x: {"x": "é" * 43},
        lambda x: {"x": "AQ" + "A" * 41},
    ],
)
def test_an_unusable_key_is_refused(gate, newcomer, change):
    jwk = newcomer.jwk | change(newcomer.jwk["x"])
    assert outcome(newcomer.challenge(gate.invite(), jwk)) == "invalid_key"
    assert outcome(newcomer.challenge(None, jwk)) == "invalid_key"


def test_an_unknown_invitation_is_refused_without_being_repeated(newcomer):
    response = newcomer.challenge("bgi_" + "x" * 43)
    assert outcome(response) == "invitation_invalid"
    assert "xxx" not in response.text


def test_an_invitation_lives_fourteen_days(gate, newcomer):
    token = gate.invite()
    gate.clock.advance(14 * DAY - 1)
    challenge = ok(newcomer.challenge(token))
    gate.clock.advance(1)
    assert outcome(newcomer.challenge(token)) == "invitation_invalid"
    assert outcome(newcomer.prove(challenge, token)) == "invitation_invalid"


def test_an_invitation_for_a_key_works_for_that_key_alone(gate, newcomer):
    token = gate.invite(key=PublicKey.from_jwk(newcomer.jwk))
    assert outcome(WireActor(gate).challenge(token)) == "invitation_invalid"
    assert outcome(newcomer.enroll(token)) == 201
    once_spent = [outcome(each.challenge(token)) for each in (newcomer, WireActor(gate))]
    assert once_spent == ["invitation_used"] * 2, "The invitation must no longer tell whose it was."


def test_an_invitation_works_once_and_a_lost_reply_is_mended_by_renewal(gate, newcomer):
    token = gate.invite()
    challenge = ok(newcomer.challenge(token))
    lost = ok(newcomer.prove(challenge, token))
    assert outcome(newcomer.prove(challenge, token)) == "invitation_used"
    assert outcome(WireActor(gate).challenge(token)) == "invitation_used"
    assert ok(newcomer.renew())["actor_id"] == lost["actor_id"]


@pytest.mark.parametrize(("wait", "expected"), [(179, 201), (180, "challenge_invalid")])
def test_a_challenge_lives_three_minutes(gate, newcomer, wait, expected):
    token = gate.invite()
    challenge = ok(newcomer.challenge(token))
    gate.clock.advance(wait)
    assert outcome(newcomer.prove(challenge, token)) == expected


def test_a_challenge_serves_only_its_own_invitation_and_action(gate, newcomer):
    token = gate.invite()
    challenge = ok(newcomer.challenge(token))
    assert outcome(newcomer.prove(challenge, gate.invite())) == "challenge_invalid"
    assert outcome(newcomer.prove(challenge)) == "challenge_invalid"
    assert outcome(newcomer.prove(ok(newcomer.challenge()), token)) == "challenge_invalid"
    assert outcome(newcomer.prove({"challenge_id": "chl_unknown"}, token)) == "challenge_invalid"


@pytest.mark.parametrize(
    "forge",
    [
        lambda me, challenge: me.jws(challenge, alg="none"),
        lambda me, challenge: me.jws(challenge, alg="none").rpartition(".")[0] + ".",
        lambda me, challenge: me.jws(challenge, alg=["EdDSA"]),
        lambda me, challenge: me.jws(challenge, b64=False, crit=["b64"]),
        lambda me, challenge: me.jws(challenge, jwk=me.jwk),
        lambda me, challenge: me.jws(challenge, typ=RENEWAL),
        lambda me, challenge: me.jws(challenge, kid="another"),
        lambda me, challenge: me.jws(challenge, kid=None),
        lambda me, challenge: me.jws({**challenge, "origin": "https://other.example"}),
        lambda me, challenge: me.jws({**challenge, "more": 1}),
        lambda me, challenge: me.jws({"challenge_id": challenge["challenge_id"]}),
        lambda me, challenge: me.jws([challenge]),
        lambda me, challenge: WireActor(me.site).jws(challenge),
        lambda me, challenge: me.jws(challenge) + ".",
        lambda me, challenge: "",
    ],
)
def test_a_bad_proof_is_refused_and_spends_nothing(gate, newcomer, forge):
    token = gate.invite()
    challenge = ok(newcomer.challenge(token))
    assert outcome(newcomer.prove(challenge, token, forge(newcomer, challenge))) == "proof_invalid"
    assert outcome(newcomer.prove(challenge, token)) == 201


def test_a_proof_may_name_its_algorithm_ed25519_and_carry_its_kid(gate, newcomer):
    token = gate.invite()
    challenge = ok(newcomer.challenge(token))
    proof = newcomer.jws(challenge, alg="Ed25519", kid=newcomer.thumbprint)
    assert outcome(newcomer.prove(challenge, token, proof)) == 201


def test_a_key_enrolls_once_and_its_second_invitation_stays_unspent(gate, actor):
    token = gate.invite()
    assert outcome(actor.enroll(token)) == "key_already_enrolled"
    assert outcome(WireActor(gate).enroll(token)) == 201


def test_whether_a_key_is_enrolled_is_told_only_after_a_valid_proof(actor, newcomer):
    for holder in (actor, newcomer):
        challenge = ok(holder.challenge(), 201)
        assert challenge["action"] == "renew"
        assert (
            outcome(holder.prove(challenge, proof=holder.jws(challenge, typ=ENROLLMENT))) == "proof_invalid"
        )
    assert outcome(newcomer.renew()) == "key_not_enrolled"


def test_a_renewal_challenge_works_once(actor):
    challenge = ok(actor.challenge())
    assert [outcome(actor.prove(challenge)) for _ in range(2)] == [201, "challenge_used"]


def test_a_session_lasts_fifteen_minutes_whatever_is_renewed_meanwhile(gate, actor):
    gate.clock.advance(899)
    renewed = actor.renew()
    assert outcome(actor.get(RUNS)) == 200
    gate.clock.advance(1)
    assert outcome(actor.get(RUNS)) == "session_invalid"
    actor.adopt(renewed)
    assert outcome(actor.get(RUNS)) == 200


def test_no_token_is_stored(new_gate):
    gate = new_gate()
    token, actor = gate.invite(), WireActor(gate)
    actor.adopt(actor.enroll(token))
    actor.finish()
    stored = repr(gate.everything())
    assert actor.id in stored
    assert token[4:] not in stored
    assert actor.token[4:] not in stored
