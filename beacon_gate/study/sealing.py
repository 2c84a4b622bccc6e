"""Submitting answers, which seals the run, and reading what was sealed."""

import json
from typing import NotRequired

from typing_extensions import TypedDict

from beacon_gate.identity.actors import Actor
from beacon_gate.ledger.keyring import Keyring
from beacon_gate.ledger.log import Inclusion, prove_inclusion, queue_leaf
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.canonical import jcs
from beacon_gate.protocol.encoding import new_salt, unb64url
from beacon_gate.protocol.events import EVIDENCE_FORMAT, Event, EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.jws import SEAL_TYPE, Signer
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring import items
from beacon_gate.scoring.assessment import Assessment, assess
from beacon_gate.scoring.history import replay
from beacon_gate.store.interface import Tx
from beacon_gate.study.answers import check_form, check_options
from beacon_gate.study.events import append_event, read_events
from beacon_gate.study.items import answer_key
from beacon_gate.study.plans import load_plan, load_secrets
from beacon_gate.study.runs import Run, owned_run, require_open, served_task, wrong_state


class SealedAssessment(TypedDict):
    assessment: Assessment
    seal: str


class Evidence(SealedAssessment):
    format: str
    events: list[Event]
    opening: NotRequired[items.Opening]
    inclusion: NotRequired[Inclusion]


def submit_answers(
    tx: Tx, actor: Actor, run_id: str, submission: JsonObject, signer: Signer, key: SecretsKey, now: Instant
) -> Run:
    run = owned_run(tx, actor, run_id)
    require_open(run, now)
    task, questions = served_task(tx, run, now)
    check_form(submission, questions, has_records="records" in task)
    check_options(submission, questions, [record["id"] for record in task.get("records", ())])
    append_event(tx, run.id, EventType.ANSWERS_SUBMITTED, submission, now)
    history = replay(read_events(tx, run.id))
    if task["kind"] == "records":
        assessment = assess(history)
        checks, withheld = open_checks(assessment), None
    else:
        plan, secrets = load_plan(tx, run.plan_digest), load_secrets(tx, run.plan_digest, key)
        right = answer_key(plan, secrets, actor.cohort, submission["answers"])
        salt, checks = new_salt(), items.score(questions, right, submission)
        assessment = assess(history, items.commitment({"salt": salt, "key": right, "checks": checks}))
        withheld = jcs({"salt": salt, "checks": checks}).decode()
    seal = signer.sign(assessment, typ=SEAL_TYPE)
    tx.execute(
        "UPDATE runs SET seal = ?, correct = ?, withheld = ? WHERE id = ?",
        seal,
        int(all(checks.values())),
        withheld,
        run.id,
    )
    queue_leaf(tx, actor.leaves.seal(seal))
    return run._replace(seal=seal, withheld=withheld)


def sealed_assessment(run: Run, now: Instant) -> SealedAssessment:
    if run.seal is None:
        raise wrong_state(run, now, "Only a run whose answers were submitted in time has an assessment.")
    return unpack_seal(run.seal)


def unpack_seal(seal: str) -> SealedAssessment:
    """The seal is the only stored copy of the assessment, so the two cannot drift apart."""
    return {"assessment": json.loads(unb64url(seal.split(".")[1])), "seal": seal}


def open_checks(assessment: Assessment) -> dict[str, bool]:
    """Of an assessment that withholds nothing."""
    task: JsonObject = dict(assessment["task"])
    return dict(task["checks"])


def released_opening(tx: Tx, actor: Actor, run: Run, key: SecretsKey) -> items.Opening | None:
    """The one way by which a key or a check reaches a participant: after the study has closed."""
    if run.withheld is None or run.study_status != "closed":
        return None
    return rebuild_opening(tx, run.plan_digest, actor.cohort, run.withheld, key)


def rebuild_opening(tx: Tx, plan_digest: str, cohort: str, withheld: str, key: SecretsKey) -> items.Opening:
    kept = json.loads(withheld)
    right = answer_key(load_plan(tx, plan_digest), load_secrets(tx, plan_digest, key), cohort, kept["checks"])
    return {"salt": kept["salt"], "key": right, "checks": kept["checks"]}


def read_evidence(
    tx: Tx, actor: Actor, run: Run, key: SecretsKey, keyring: Keyring, now: Instant
) -> Evidence:
    """With its opening and its proof from the log, once there are such."""
    sealed = sealed_assessment(run, now)
    evidence = as_evidence(sealed, read_events(tx, run.id), released_opening(tx, actor, run, key))
    if inclusion := prove_inclusion(tx, actor.leaves.seal(sealed["seal"]), keyring):
        evidence["inclusion"] = inclusion
    return evidence


def as_evidence(sealed: SealedAssessment, events: list[Event], opening: items.Opening | None) -> Evidence:
    assessment, seal = sealed["assessment"], sealed["seal"]
    evidence = Evidence(format=EVIDENCE_FORMAT, assessment=assessment, seal=seal, events=events)
    if opening:
        evidence["opening"] = opening
    return evidence
