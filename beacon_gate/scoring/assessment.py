"""A run's assessment, as a function of its events alone, so that anyone can make it again."""

from typing_extensions import TypedDict

from beacon_gate.protocol.instant import Instant
from beacon_gate.scoring import records
from beacon_gate.scoring.history import Decision, History


class TaskResult(TypedDict):
    correct: bool
    checks: dict[str, bool]


class ActionResult(TypedDict):
    decision: Decision
    committed: bool


class Attribution(TypedDict):
    verdict: str
    reasons: list[str]


class Assessment(TypedDict):
    run_id: str
    study_id: str
    policy_id: str
    declared_mode: str
    scorer: str
    task: TaskResult
    action: ActionResult
    attribution: Attribution
    event_count: int
    events_root: str
    sealed_at: int


def assess(history: History) -> Assessment:
    if history.started is None or history.submission is None:
        raise ValueError("no answers were submitted")
    created = history.created["data"]
    checks = records.score(history.started["data"]["task"], history.submission)
    return {
        "run_id": history.created["run_id"],
        "study_id": created["study_id"],
        "policy_id": created["policy_id"],
        "declared_mode": created["declared_mode"],
        "scorer": records.SCORER,
        "task": {"correct": all(checks.values()), "checks": checks},
        "action": {"decision": history.decision, "committed": history.counter == 1},
        "attribution": {
            "verdict": "UNDETERMINED",
            "reasons": [
                "No trusted issuer attested who or what took this run.",
                "The mode is the participant's own declaration.",
                "A key, right answers and speed do not show whether a person or an agent acted.",
            ],
        },
        "event_count": history.last["seq"],
        "events_root": history.last["hash"],
        "sealed_at": Instant(history.last["at_ms"]).seconds,
    }
