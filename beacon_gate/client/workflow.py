"""Taking one run through the study, from wherever it stands."""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

from beacon_gate.client.errors import ClientError, ConsentRequired, Refused
from beacon_gate.protocol.consent import consent_digest
from beacon_gate.protocol.refusals import Code
from beacon_gate.protocol.strict_json import JsonObject

Answerer = Callable[[JsonObject], Mapping[str, Any]]
Consenter = Callable[[str, str], bool]
Attester = Callable[[str], str]

_RUNS = "/v1/gate/runs"
_CONSENT = "/v1/gate/consent"


class Requester(Protocol):
    def __call__(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> JsonObject: ...


def ensure_consent(request: Requester, agree: Consenter | None) -> None:
    consent = request("GET", _CONSENT)
    if consent["text"] is None or consent["consented"]:
        return
    if consent["digest"] != consent_digest(consent["text"]):
        raise ClientError("The Gate's consent digest is not that of the text that it shows.")
    if agree is None or agree(consent["text"], consent["digest"]) is not True:
        raise ConsentRequired(consent["text"], consent["digest"])
    request("POST", _CONSENT, {"digest": consent["digest"]})


def take_run(
    request: Requester,
    answer: Answerer,
    choice: dict[str, str],
    agree: Consenter | None,
    attest: Attester | None,
) -> JsonObject:
    """`choice` has the run's `declared_mode` and `policy_id`."""

    def consenting(path: str, body: Mapping[str, Any] | None = None) -> JsonObject:
        try:
            return request("POST", path, body)
        except Refused as refused:
            if refused.code != Code.CONSENT_REQUIRED:
                raise
        ensure_consent(request, agree)
        return request("POST", path, body)

    run = _unfinished_run(request, choice) or consenting(_RUNS, choice)
    path = f"{_RUNS}/{run['run_id']}"
    if attest and not run.get("attested"):
        request("POST", f"{path}/attestations", {"attestation": attest(run["run_id"])})
    if run["status"] == "created":
        run = consenting(f"{path}/start")
    task = {**request("GET", f"{path}/task"), **request("GET", f"{path}/questions")}
    submission = answer({**task, "time_limit_seconds": run["deadline_at"] - run["started_at"]})
    if not isinstance(submission, Mapping):
        raise ClientError(f"The answer must be {answer_form(task)}. The run is still open.")
    if not run.get("counter"):
        action = (
            run if run.get("action_id") else request("POST", f"{path}/actions", {"action": "mock_increment"})
        )
        _commit_if_permitted(request, f"/v1/gate/actions/{action['action_id']}")
    request("POST", f"{path}/submit", submission)
    return request("GET", f"{path}/evidence")


def answer_form(task: JsonObject) -> str:
    return '{"answer_ids": [...], "answers": {...}}' if "records" in task else '{"answers": {...}}'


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
