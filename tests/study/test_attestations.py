import copy

import pytest

from beacon_gate.scoring.history import replay
from beacon_gate.verify import TrustRoot, verify_run
from tests.support.studies import Researcher
from tests.support.wire import WireActor, ok, outcome

TYPE = "BEACON-GATE-ATTESTATION-v1"


@pytest.fixture
def lab(gate):
    return WireActor(gate)


@pytest.fixture
def study(gate, lab):
    issuers = [{"name": "the lab", "public_key": lab.jwk}]
    return Researcher(gate).study(
        policies=["study_all", "protected"], issuers=issuers, runs_per_participant=3
    )


def attest(issuer, actor, run, *, lasts=60, header=None, **changes):
    payload = {
        "origin": actor.site.origin,
        "run_id": run.rpartition("/")[2],
        "key_thumbprint": actor.thumbprint,
        "claim": "agent",
        "expires_at": actor.site.clock().seconds + lasts,
    }
    compact = issuer.jws(payload | changes, **{"typ": TYPE, "kid": issuer.thumbprint, **(header or {})})
    return actor.post(f"{run}/attestations", {"attestation": compact})


@pytest.mark.parametrize("before_start", [True, False])
def test_an_attestation_unlocks_the_permit_and_names_its_issuer(gate, study, lab, before_start):
    actor = study.enroll("a")
    run = actor.create("protected")
    if before_start:
        assert ok(attest(lab, actor, run), 201)["attested"]
    ok(actor.post(f"{run}/start"))
    action = actor.prepare(run)
    if not before_start:
        assert outcome(actor.post(f"{action}/permit")) == "evidence_required"
        assert ok(attest(lab, actor, run))["next"][0]["url"].endswith("/permit")
    assert outcome(attest(lab, actor, run)) == "wrong_state"
    ok(actor.post(f"{action}/commit", actor.permit(action)))
    ok(actor.post(f"{run}/submit", actor.solution(run)))
    assessment = verify_run(ok(actor.get(f"{run}/evidence")), TrustRoot.parse(gate.trust())).assessment
    assert (
        assessment["attribution"].items()
        >= {"verdict": "ATTESTED", "issuer": "the lab", "claim": "agent"}.items()
    )
    assert (assessment["declared_mode"], assessment["action"]["committed"]) == ("script", True)
    assert outcome(actor.post(f"{actor.prepare(actor.start('protected'))}/permit")) == "evidence_required"


def test_an_attestation_for_anything_else_is_refused(gate, study, lab):
    actor = study.enroll("a")
    run, other_run = actor.start("protected"), actor.create("protected")
    for issuer, change, named in [
        (lab, {"origin": "https://other.example"}, "origin"),
        (lab, {"run_id": other_run.rpartition("/")[2]}, "run_id"),
        (lab, {"key_thumbprint": lab.thumbprint}, "key_thumbprint"),
        (lab, {"lasts": 0}, "still to come"),
        (lab, {"lasts": 90_000}, "expire within"),
        (lab, {"expires_at": "never"}, "still to come"),
        (lab, {"claim": "free text"}, "claim"),
        (lab, {"note": "free text"}, "exactly"),
        (lab, {"header": {"typ": "BEACON-GATE-SEAL-v1"}}, "typ"),
        (actor, {}, "that the study trusts"),
        (actor, {"header": {"kid": lab.thumbprint}}, "does not verify"),
    ]:
        refused = attest(issuer, actor, run, **change)
        assert (outcome(refused), named in refused.json()["detail"]) == ("invalid_request", True)
    assert outcome(actor.post(f"{actor.prepare(run)}/permit")) == "evidence_required"
    ok(actor.post(f"{run}/submit", actor.solution(run)))
    assert outcome(attest(lab, actor, run)) == "wrong_state"
    assert ok(actor.get(f"{run}/assessment"))["assessment"]["attribution"]["verdict"] == "UNDETERMINED"


def test_an_issuer_that_an_amendment_dropped_is_trusted_no_more(study, lab):
    actor = study.enroll("a")
    run = actor.start("protected")
    ok(study.amend(issuers=[]))
    assert outcome(attest(lab, actor, run)) == "invalid_request"


def test_a_verifier_checks_the_issuers_signature_again(study, lab):
    actor = study.enroll("a")
    run = actor.start("protected")
    ok(attest(lab, actor, run))
    events = ok(actor.get(f"{run}/events"))["events"]
    assert replay(events).attestation["claim"] == "agent"
    for change in ({"claim": "human"}, {"issuer_key": actor.jwk}, {"attestation": None}):
        changed = copy.deepcopy(events)
        changed[-1]["data"] |= change
        with pytest.raises(ValueError, match="event 3"):
            replay(changed)
