"""The sealed result of a regression gate. It holds no input and no output."""

from typing import Literal

from typing_extensions import TypedDict

REGRESSION_FORMAT = "beacon-gate-regression/1"
REGRESSION_SEAL_TYPE = "BEACON-GATE-REGRESSION-v1"

CaseVerdict = Literal["pass", "fail", "error"]
GateOutcome = Literal["passed", "failed", "error"]


class CaseResult(TypedDict):
    """`reason` is in the Gate's own words, and quotes nobody."""

    caseId: str
    name: str
    agentId: str | None
    evaluator: str
    verdict: CaseVerdict
    reason: str
    latencyMs: int


class ComparedCase(CaseResult):
    baselineVerdict: CaseVerdict | None
    regression: bool


class GateCounts(TypedDict):
    total: int
    passed: int
    failed: int
    errors: int
    regressions: int
