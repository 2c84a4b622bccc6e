"""Taking one run through the study, from wherever it stands."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from beacon_gate.client.errors import ClientError, Refused
from beacon_gate.protocol.refusals import Code
from beacon_gate.protocol.strict_json import JsonObject

Answerer = Callable[[JsonObject], Mapping[str, Any]]

_RUNS = "/v1/gate/runs"


class Requester(Protocol):
    def __call__(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> JsonObject: ...


def take_run(request: Requester, answer: Answerer, declared_mode: str, policy_id: str) -> JsonObject:
    choice = {"declared_mode": declared_mode, "policy_id": policy_id}
    run = _unfinished_run(request, choice) or request("POST", _RUNS, choice)
    path = f"{_RUNS}/{run['run_id']}"
    if run["status"] == "created":
        request("POST", f"{path}/start")
    task = {**request("GET", f"{path}/task"), **request("GET", f"{path}/questions")}
    submission = answer(task)
    if not isinstance(submission, Mapping):
        raise ClientError(
            'The answer must be {"answer_ids": [...], "answers": {...}}. The run is still open.'
        )
    if not run.get("counter"):
        action = (
            run if run.get("action_id") else request("POST", f"{path}/actions", {"action": "mock_increment"})
        )
        _commit_if_permitted(request, f"/v1/gate/actions/{action['action_id']}")
    request("POST", f"{path}/submit", submission)
    return request("GET", f"{path}/evidence")


def _unfinished_run(request: Requester, choice: dict[str, str]) -> JsonObject | None:
    runs: list[JsonObject] = request("GET", _RUNS)["runs"]
    open_runs = (run for run in runs if run["status"] in ("created", "started"))
    return next((run for run in open_runs if all(run[name] == choice[name] for name in choice)), None)


def _commit_if_permitted(request: Requester, path: str, *, retry: bool = True) -> None:
    try:
        permit = request("POST", f"{path}/permit")
        request("POST", f"{path}/commit", {"permit_id": permit["permit_id"]})
    except Refused as refused:
        if refused.code == Code.PERMIT_INVALID and retry:  # An outage outlasted the permit.
            _commit_if_permitted(request, path, retry=False)
        elif refused.code not in (Code.EVIDENCE_REQUIRED, Code.ALREADY_COMMITTED):
            raise
