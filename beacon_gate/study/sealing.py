"""Submitting answers, which seals the run, and reading what was sealed."""

import json

from typing_extensions import TypedDict

from beacon_gate.identity.actors import Actor
from beacon_gate.protocol.encoding import unb64url
from beacon_gate.protocol.events import EVIDENCE_FORMAT, Event, EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.jws import SEAL_TYPE, Signer
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.assessment import Assessment, assess
from beacon_gate.scoring.history import replay
from beacon_gate.scoring.records import by_question
from beacon_gate.store.interface import Tx
from beacon_gate.study.events import append_event, read_events
from beacon_gate.study.records import Task
from beacon_gate.study.runs import Run, owned_run, require_open, served_task, wrong_state


class SealedAssessment(TypedDict):
    assessment: Assessment
    seal: str


class Evidence(SealedAssessment):
    format: str
    events: list[Event]


def submit_answers(
    tx: Tx, actor: Actor, run_id: str, submission: JsonObject, signer: Signer, now: Instant
) -> Run:
    run = owned_run(tx, actor, run_id)
    require_open(run, now)
    task, _ = served_task(tx, run, now)
    _check_ids(submission, task)
    append_event(tx, run.id, EventType.ANSWERS_SUBMITTED, submission, now)
    assessment = assess(replay(read_events(tx, run.id)))
    seal = signer.sign(assessment, typ=SEAL_TYPE)
    correct = int(assessment["task"]["correct"])
    tx.execute("UPDATE runs SET seal = ?, correct = ? WHERE id = ?", seal, correct, run.id)
    return run._replace(seal=seal)


def sealed_assessment(run: Run, now: Instant) -> SealedAssessment:
    if run.seal is None:
        raise wrong_state(run, now, "Only a run whose answers were submitted in time has an assessment.")
    return unpack_seal(run.seal)


def unpack_seal(seal: str) -> SealedAssessment:
    """The seal is the only stored copy of the assessment, so the two cannot drift apart."""
    return {"assessment": json.loads(unb64url(seal.split(".")[1])), "seal": seal}


def as_evidence(sealed: SealedAssessment, events: list[Event]) -> Evidence:
    return {"format": EVIDENCE_FORMAT, **sealed, "events": events}


def _check_ids(submission: JsonObject, task: Task) -> None:
    """Only the task's own IDs are stored, so an answer cannot carry free text."""
    known = {record["id"] for record in task["records"]}
    for name, answer in by_question(submission).items():
        if isinstance(answer, list) and not known.issuperset(answer):
            field = name if name == "answer_ids" else f"answers.{name}"
            raise Refusal(
                Code.INVALID_REQUEST, f"{field}: use only the IDs of the task's records.", field=field
            )
