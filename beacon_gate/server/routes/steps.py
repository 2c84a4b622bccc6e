"""`next`: the steps that are open after a reply, ready to sign."""

from typing import Literal

from typing_extensions import TypedDict

from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.server.routing import Call
from beacon_gate.study import records
from beacon_gate.study.answers import Question
from beacon_gate.study.plans import load_plan
from beacon_gate.study.runs import Run, served_task


class Step(TypedDict):
    """A null inside `body` is for the participant to fill in."""

    method: Literal["GET", "POST"]
    url: str
    body: JsonObject | None


def open_steps(call: Call, run: Run, *, permit_id: str | None = None) -> list[Step]:
    base = f"{call.gate.origin}/v1/gate"
    of_run, of_action = f"{base}/runs/{run.id}", f"{base}/actions/{run.action_id}"
    status = run.status(call.now)
    if status == "sealed":
        return [_get(f"{of_run}/assessment"), _get(f"{of_run}/events"), _get(f"{of_run}/evidence")]
    if status == "expired" or run.study_status == "closed":
        return []
    design = load_plan(call.tx, run.plan_digest).design
    attest = (
        [_post(f"{of_run}/attestations", {"attestation": None})] if run.is_locked and design.issuers else []
    )
    if status == "created":
        return [_post(f"{of_run}/start", {}), *attest]
    if design.task.kind == "records":
        blank = {"answer_ids": None, "answers": _blank(records.questions())}
    else:
        blank = {"answers": _blank(served_task(call.tx, run, call.now)[1])}
    submit = _post(f"{of_run}/submit", blank)
    if run.action_id is None:
        prepare = _post(f"{of_run}/actions", {"action": "mock_increment"})
        return [_get(f"{of_run}/task"), _get(f"{of_run}/questions"), prepare, submit, *attest]
    if run.counter:
        return [submit]
    if run.is_locked:  # A permit may be asked for, but a client must not loop on its denial.
        return [submit, *attest, _post(f"{of_action}/permit", {})]
    if permit_id is None:
        return [_post(f"{of_action}/permit", {}), submit]
    return [_post(f"{of_action}/commit", {"permit_id": permit_id}), submit]


def _blank(questions: list[Question]) -> JsonObject:
    return dict.fromkeys(question["id"] for question in questions)


def _get(url: str) -> Step:
    return {"method": "GET", "url": url, "body": None}


def _post(url: str, body: JsonObject) -> Step:
    return {"method": "POST", "url": url, "body": body}
