"""Creating, starting and reading runs. Whatever changes a run holds its actor's lock."""

import hmac
from typing import Literal, NamedTuple

from typing_extensions import TypedDict

from beacon_gate.identity.actors import Actor
from beacon_gate.identity.open_links import link_behind
from beacon_gate.ledger.log import queue_leaf
from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.encoding import new_ordered_id, new_salt
from beacon_gate.protocol.events import EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.refusals import Code, Refusal, invalid_field
from beacon_gate.store.interface import Tx
from beacon_gate.study.assignment import draw_condition
from beacon_gate.study.consent import require_consent
from beacon_gate.study.design import Policy
from beacon_gate.study.events import append_event, begin_events, started_with
from beacon_gate.study.places import hold_place
from beacon_gate.study.plans import Plan, load_plan, load_secrets
from beacon_gate.study.questions import coverage, list_questions
from beacon_gate.study.studies import StudyStatus, get_study, require_running
from beacon_gate.tasks.kind import Lots, Served
from beacon_gate.tasks.terms import Terms

DeclaredMode = Literal["human", "agent", "human_with_agent", "script", "undisclosed"]
Status = Literal["created", "started", "sealed", "expired"]

_SELECT = """
    SELECT runs.id, run_number, declared_mode, policy_id, runs.created_at,
           COALESCE(runs.plan_digest, studies.plan_digest), status,
           started_at_ms, deadline_at, counter, seal, actions.id, attested, withheld, answered,
           condition_number
    FROM runs JOIN studies ON studies.id = ? LEFT JOIN actions ON run_id = runs.id
    WHERE actor_id = ?
"""


class RunSummary(TypedDict):
    run_id: str
    status: Status
    run_number: int
    declared_mode: DeclaredMode
    policy_id: Policy
    created_at: int
    started_at: int | None
    deadline_at: int | None
    counter: int
    action_id: str | None
    attested: bool
    plan_digest: str


class Run(NamedTuple):
    """It keeps the plan under which it was created, whatever is amended later."""

    id: str
    number: int
    declared_mode: DeclaredMode
    policy_id: Policy
    created_at: int
    plan_digest: str
    study_status: StudyStatus
    started_at_ms: int | None = None
    deadline_at: int | None = None
    counter: int = 0
    seal: str | None = None
    action_id: str | None = None
    attested: int = 0
    withheld: str | None = None
    answered: int = 0
    condition: int | None = None

    @property
    def is_locked(self) -> bool:
        """Whether a permit would be denied."""
        return self.policy_id == "protected" and not self.attested

    def status(self, now: Instant) -> Status:
        if self.seal is not None:
            return "sealed"
        if self.deadline_at is None:
            return "created"
        return "expired" if now.seconds > self.deadline_at else "started"

    def summary(self, now: Instant) -> RunSummary:
        return {
            "run_id": self.id,
            "status": self.status(now),
            "run_number": self.number,
            "declared_mode": self.declared_mode,
            "policy_id": self.policy_id,
            "created_at": self.created_at,
            "started_at": None if self.started_at_ms is None else Instant(self.started_at_ms).seconds,
            "deadline_at": self.deadline_at,
            "counter": self.counter,
            "action_id": self.action_id,
            "attested": bool(self.attested),
            "plan_digest": self.plan_digest,
        }


def create_run(tx: Tx, actor: Actor, declared_mode: DeclaredMode, policy_id: Policy, now: Instant) -> Run:
    study = get_study(tx, actor.study_id)
    plan, design = study.plan, study.plan.design
    if policy_id not in design.policies:
        raise invalid_field("policy_id", f"This study allows {' and '.join(design.policies)} only")
    require_running(study.status)
    require_consent(tx, actor, study)
    [(before,)] = tx.all("SELECT COALESCE(MAX(run_number), 0) FROM runs WHERE actor_id = ?", actor.id)
    if before >= design.runs_per_participant and has_run_limit(tx, actor, plan):
        resumable = [
            f"You can resume {run.id}, with its mode {run.declared_mode} and its policy {run.policy_id}."
            for run in runs_of(tx, actor)
            if run.status(now) in ("created", "started")
        ]
        raise Refusal(
            Code.RUN_LIMIT, " ".join([f"The limit is {design.runs_per_participant}.", *resumable[:1]])
        )
    run = Run(
        new_ordered_id("run", now), before + 1, declared_mode, policy_id, now.seconds, plan.digest, "open"
    )
    tx.execute(
        """INSERT INTO runs (id, actor_id, run_number, declared_mode, policy_id, created_at, plan_digest)
           VALUES (?, ?, ?, ?, ?, ?, ?)""",
        run.id,
        actor.id,
        run.number,
        declared_mode,
        policy_id,
        run.created_at,
        plan.digest,
    )
    created = {
        "salt": new_salt(),
        "study_id": actor.study_id,
        "plan_digest": plan.digest,
        "cohort": actor.cohort,
        "participant": actor.participant,
        "run_number": run.number,
        "declared_mode": declared_mode,
        "policy_id": policy_id,
    }
    queue_leaf(tx, actor.leaves.creation(begin_events(tx, run.id, created, now).hash))
    return run


def has_run_limit(tx: Tx, actor: Actor, plan: Plan) -> bool:
    """The built-in study has none, except for the strangers whom an open link lets in."""
    return not plan.is_built_in or link_behind(tx, actor.invitation_id) is not None


def start_run(tx: Tx, actor: Actor, run_id: str, key: SecretsKey, now: Instant) -> Run:
    run = owned_run(tx, actor, run_id)
    require_running(run.study_status)
    plan = load_plan(tx, run.plan_digest)
    deadline_at = now.seconds + plan.terms(actor.cohort).time_limit
    start = "UPDATE runs SET started_at_ms = ?, deadline_at = ? WHERE id = ? AND started_at_ms IS NULL"
    if not tx.change(start, now.ms, deadline_at, run.id):
        require_open(run, now)
        raise wrong_state(run, now, "The run has started. Read its task.")
    if not plan.is_built_in:
        require_consent(tx, actor, get_study(tx, actor.study_id))
    hold_place(tx, actor, now)

    def seed() -> bytes:
        secret = load_secrets(tx, plan.digest, key).seed
        return hmac.digest(secret.encode(), f"items {actor.participant} {run.number}".encode(), "sha256")

    run = run._replace(condition=draw_condition(tx, actor, plan, key))
    task, questions = plan.kind.draw(terms_of(tx, actor, run), Lots(seed, lambda: coverage(tx, actor, now)))
    if plan.kind.has_items:
        list_questions(tx, run.id, questions)
    started = {"task": task, "questions": questions, "deadline_at": deadline_at}
    if run.condition is not None:
        started["condition"] = run.condition
        tx.execute("UPDATE runs SET condition_number = ? WHERE id = ?", run.condition, run.id)
    event = append_event(tx, run.id, EventType.RUN_STARTED, started, now)
    queue_leaf(tx, actor.leaves.start(event.hash))
    return run._replace(started_at_ms=now.ms, deadline_at=deadline_at)


def terms_of(tx: Tx, actor: Actor, run: Run) -> Terms:
    return load_plan(tx, run.plan_digest).terms(actor.cohort, run.condition).in_run(run.id)


def served_task(tx: Tx, run: Run, now: Instant) -> Served:
    if run.started_at_ms is None:
        raise _not_started(run, now)
    return started_with(tx, run.id)


def owned_run(tx: Tx, actor: Actor, run_id: str) -> Run:
    row = tx.one(f"{_SELECT} AND runs.id = ?", actor.study_id, actor.id, run_id)
    if row is None:
        raise Refusal(Code.NOT_FOUND, "You have no run with this ID. GET /v1/gate/runs lists yours.")
    return Run(*row)


def runs_of(tx: Tx, actor: Actor) -> list[Run]:
    return [Run(*row) for row in tx.all(f"{_SELECT} ORDER BY run_number", actor.study_id, actor.id)]


def require_open(run: Run, now: Instant) -> None:
    require_running(run.study_status)
    match run.status(now):
        case "created":
            raise _not_started(run, now)
        case "sealed":
            raise wrong_state(run, now, "The run is sealed. Read its assessment, or create another run.")
        case "expired":
            raise Refusal(Code.RUN_EXPIRED, "Create another run with POST /v1/gate/runs.")


def wrong_state(run: Run, now: Instant, detail: str) -> Refusal:
    return Refusal(Code.WRONG_STATE, detail, run_status=run.status(now))


def _not_started(run: Run, now: Instant) -> Refusal:
    return wrong_state(run, now, f"Start the run first, with POST /v1/gate/runs/{run.id}/start.")
