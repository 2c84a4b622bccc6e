"""The replies of the fleet, for the server and for its client. A time is Unix milliseconds."""

from typing import Any, Literal

from typing_extensions import TypedDict

from beacon_gate.protocol.harness_reports import CaseVerdict, GateCounts, RegressionOutcome

BATCH_EVENTS = 100

JobStatus = Literal["queued", "running", "completed", "error", "cancelled"]
EventKind = Literal["run", "turn", "tool", "assertion"]
EvaluatorType = Literal[
    "contains",
    "contains_words",
    "starts_with",
    "equals",
    "regex",
    "exact_json",
    "is_json",
    "contains_json",
    "tool_called",
    "tool_order",
    "latency",
    "judge",
]


class Paged(TypedDict):
    """Newest first. Give `nextCursor` as `cursor` for the next page."""

    nextCursor: str | None


class Usage(TypedDict):
    requests: int
    inputTokens: int
    outputTokens: int


class Progress(TypedDict):
    done: int
    total: int


class JobState(TypedDict):
    """While it is not finished, `error` is why its last try failed."""

    jobId: str
    status: JobStatus
    progress: Progress
    error: str | None
    subscriptionConnectionId: str | None
    createdAt: int
    finishedAt: int | None


class RunResult(TypedDict):
    """`scoreDelta` is against `previousRunId`: the last of this suite, if both or neither had a model.

    A run that evaluated too little has no score and no pass rates, and meets no threshold.
    """

    outcome: Literal["passed", "failed", "inconclusive"] | None
    score: float | None
    scoreInterval: list[float] | None
    scoreDelta: float | None
    previousRunId: str | None
    certified: bool
    usedModel: bool | None
    gates: list[dict[str, Any]]
    notCovered: list[str]


class Run(JobState, RunResult):
    id: str
    agentId: str
    suite: str
    scenarioCount: int
    k: int
    usage: Usage


class Runs(Paged):
    runs: list[Run]


class Skipped(TypedDict):
    agentId: str
    reason: str


class Batch(TypedDict):
    runs: list[Run]
    skipped: list[Skipped]


class TrendPoint(TypedDict):
    runId: str
    suite: str
    score: float | None
    outcome: str | None
    finishedAt: int | None


class Signal(TypedDict):
    """What traces show. It is declared by the agent, and is no part of any score."""

    traces: int
    events: int
    errors: int
    failedAssertions: int
    meanLatencyMs: int | None
    lastEventAt: int | None


class AgentProfile(TypedDict):
    """`endpointUrl` is without its query, which may hold a secret."""

    name: str
    source: str
    status: Literal["observed", "ready"]
    endpointUrl: str | None
    protocol: str
    authConfigured: bool
    promptConfigured: bool
    toolCount: int


class Agent(AgentProfile):
    """`trend` has the last eight completed runs, oldest first."""

    id: str
    externalId: str | None
    createdAt: int
    archivedAt: int | None
    latestRun: Run | None
    trend: list[TrendPoint]
    observed: Signal


class Agents(Paged):
    agents: list[Agent]


class Rejection(TypedDict):
    index: int
    field: str
    reason: str


class Ingested(TypedDict):
    accepted: int
    duplicates: int
    rejected: int
    rejections: list[Rejection]


class TraceSummary(TypedDict):
    traceId: str
    agentId: str
    deployment: str | None
    version: str | None
    status: Literal["ok", "error"]
    eventCount: int
    errors: int
    failedAssertions: int
    meanLatencyMs: int | None
    firstEventAt: int
    lastEventAt: int


class EventSummary(TypedDict):
    eventId: str
    kind: EventKind
    name: str | None
    status: Literal["ok", "error"]
    passed: bool | None
    latencyMs: int | None
    occurredAt: int


class Trace(TraceSummary):
    events: list[EventSummary]


class Traces(Paged):
    traces: list[TraceSummary]


class Case(TypedDict):
    """Of several evaluators, `evaluator` is the judge, or else the first. `negate` is that one's."""

    id: str
    name: str
    agentId: str | None
    agentName: str | None
    agentStatus: str | None
    suiteId: str | None
    traceId: str | None
    evaluator: EvaluatorType
    negate: bool
    lastVerdict: CaseVerdict | None
    createdAt: int


class Cases(Paged):
    cases: list[Case]


class GateSummary(JobState):
    id: str
    gateRunId: str
    branch: str | None
    version: str | None
    suiteId: str | None
    baselineGateRunId: str | None
    outcome: RegressionOutcome | None
    passed: bool
    counts: GateCounts | None


class Gate(GateSummary):
    """`report` is the sealed result, with each case's verdict."""

    report: dict[str, Any] | None


class Gates(Paged):
    gates: list[GateSummary]


class Causes(TypedDict):
    """Why cases were errors, by their IDs. These may quote the agent."""

    causes: dict[str, str]


class Replay(Gate):
    caseId: str
    verdict: CaseVerdict | None
    reason: str | None


class Dataset(TypedDict):
    id: str
    name: str
    version: str
    checksum: str
    itemCount: int
    createdAt: int


class Datasets(Paged):
    datasets: list[Dataset]


class Suite(TypedDict):
    id: str
    name: str
    datasetId: str
    agentId: str | None
    caseCount: int
    createdAt: int


class Suites(Paged):
    suites: list[Suite]


class Connection(TypedDict):
    id: str
    provider: Literal["codex", "copilot"]
    account: str
    model: str | None
    usage: Usage
    createdAt: int


class Connections(Paged):
    connections: list[Connection]


class Connected(TypedDict):
    connection: Connection


class Authorization(TypedDict):
    authorizationUrl: str
    expiresAt: int


class KeySummary(TypedDict):
    id: str
    name: str
    role: str
    createdAt: int
    revokedAt: int | None


class NewKey(KeySummary):
    apiKey: str


class Keys(Paged):
    keys: list[KeySummary]


class AuditEvent(TypedDict):
    id: str
    at: int
    action: str
    subject: str | None
    keyId: str | None
    addressHash: str | None


class AuditEvents(Paged):
    events: list[AuditEvent]


class SpanLoss(TypedDict):
    """OpenTelemetry spans that were not stored whole. `example` describes the latest."""

    kind: Literal["ignored", "rejected", "cut"]
    spans: int
    lastAt: int
    example: str


class Metrics(TypedDict):
    """`runs`, `gates` and `replays` count each status."""

    agents: int
    cases: int
    datasets: int
    observed: Signal
    spanLosses: list[SpanLoss]
    runs: dict[str, int]
    gates: dict[str, int]
    replays: dict[str, int]


class Deleted(TypedDict):
    id: str
    deleted: Literal[True]


class Removed(TypedDict):
    """How many of each a deletion took. `events` are those of traces."""

    agents: int
    traces: int
    events: int
    cases: int
    reports: int
    auditEvents: int
