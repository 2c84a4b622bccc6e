"""`next`: the steps that are open after a reply, ready to sign."""

from typing import Literal

from typing_extensions import TypedDict

from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.server.routing import Call
from beacon_gate.study.runs import Run


class Step(TypedDict):
    """A null inside `body` is for the participant to fill in."""

    method: Literal["GET", "POST"]
    url: str
    body: JsonObject | None


def open_steps(call: Call, run: Run, *, permit_id: str | None = None) -> list[Step]:
    base = f"{call.gate.origin}/v1/gate"
    of_run, of_action = f"{base}/runs/{run.id}", f"{base}/actions/{run.action_id}"
    match run.status(call.now):
        case "created":
            return [_post(f"{of_run}/start", {})]
        case "sealed":
            return [_get(f"{of_run}/assessment"), _get(f"{of_run}/events"), _get(f"{of_run}/evidence")]
        case "expired":
            return []
    submit = _post(
        f"{of_run}/submit", {"answer_ids": None, "answers": dict.fromkeys(("q1", "q2", "q3", "q4"))}
    )
    if run.action_id is None:
        prepare = _post(f"{of_run}/actions", {"action": "mock_increment"})
        return [_get(f"{of_run}/task"), _get(f"{of_run}/questions"), prepare, submit]
    if run.counter:
        return [submit]
    if run.policy_id == "protected":  # A permit may be asked for, but a client must not loop on its denial.
        return [submit, _post(f"{of_action}/permit", {})]
    if permit_id is None:
        return [_post(f"{of_action}/permit", {}), submit]
    return [_post(f"{of_action}/commit", {"permit_id": permit_id}), submit]


def _get(url: str) -> Step:
    return {"method": "GET", "url": url, "body": None}


def _post(url: str, body: JsonObject) -> Step:
    return {"method": "POST", "url": url, "body": body}
