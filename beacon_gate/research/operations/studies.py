"""A study's life: a draft that can be replaced, then open and changed only by amendment, then closed."""

from dataclasses import replace
from functools import partial

from typing_extensions import TypedDict

from beacon_gate.identity.api_keys import DEFAULT_WORKSPACE, require_workspace
from beacon_gate.identity.invitations import UNASSIGNED
from beacon_gate.ledger.log import read_checkpoint
from beacon_gate.operation import Context
from beacon_gate.ops.witnessing.policy import stored_policy
from beacon_gate.protocol.encoding import new_salt
from beacon_gate.protocol.events import consent_digest
from beacon_gate.protocol.fields import Fields
from beacon_gate.protocol.limits import DESIGN_BODY_BYTES
from beacon_gate.protocol.refusals import invalid_field
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.research.operations import (
    STUDIES,
    STUDY,
    conflict,
    key_to_write_with,
    named_study,
    operation,
)
from beacon_gate.research.operations.witnessing import (
    Witnessing,
    ask_for_witnesses,
    want_witnesses,
    witnessing_of,
)
from beacon_gate.research.pinned_tools import latest_tools, list_again, require_known_tools, tools_for
from beacon_gate.research.reasons import screen_reason
from beacon_gate.research.steps import Steps, in_steps
from beacon_gate.scoring.frame import versions_of
from beacon_gate.scoring.results import Version
from beacon_gate.store.interface import Tx
from beacon_gate.study.closing import close_for_good
from beacon_gate.study.design import Design, Line
from beacon_gate.study.design_rules import design_faults
from beacon_gate.study.holds import begin_hold, hold_of, waive_hold
from beacon_gate.study.plan_notes import supersede_plan
from beacon_gate.study.plans import (
    Plan,
    Secrets,
    first_digests,
    load_secrets,
    save_plan,
    split_secrets,
    stored_plan,
    stored_versions,
)
from beacon_gate.study.studies import Study, StudyStatus, find_study, freeze, get_study, study_ids
from beacon_gate.tasks.terms import Terms

MOST_VERSIONS = 30


class StudySummary(TypedDict):
    study_id: str
    title: str
    workspace: str
    status: StudyStatus
    version: int
    plan_digest: str
    retention_days: int | None


class StudyList(TypedDict):
    studies: list[StudySummary]


class StudyState(StudySummary):
    witnessing: Witnessing


class StudyDetail(StudyState):
    """`plan_digest` is the JCS digest of `{plan, salt}`. Neither holds the seed or an answer key.

    A plan that may be published leaves out the design's `return_urls`, since they can hold a panel's code.
    """

    consent_digest: str | None
    versions: list[Version]
    plan: JsonObject
    salt: str
    return_urls: dict[str, str]


class Amendment(Fields):
    design: Design
    reason: Line


@operation("GET", STUDIES, role="viewer")
def list_studies(ctx: Context) -> StudyList:
    """List the workspace's studies."""
    return {
        "studies": [_summary(get_study(ctx.tx, study_id)) for study_id in study_ids(ctx.tx, ctx.workspace)]
    }


@in_steps
@operation("POST", STUDIES, status=201, body_bytes=DESIGN_BODY_BYTES)
def create_study(steps: Steps, design: Design) -> StudySummary:
    """Create a draft, or replace one. For a study that is already just so, nothing changes."""
    public, secrets = _checked(design)
    steps.write(partial(_save_draft, design, public, secrets), study_id=design.id)
    return steps.read(lambda ctx: _summary(get_study(ctx.tx, design.id)))


def _save_draft(design: Design, public: Design, secrets: Secrets, ctx: Context) -> None:
    key, earlier = key_to_write_with(ctx), find_study(ctx.tx, design.id)
    if earlier is None:
        require_workspace(ctx.tx, workspace := ctx.workspace or DEFAULT_WORKSPACE)
        ctx.tx.execute(
            """INSERT INTO studies (id, plan_digest, created_at, workspace_id, status)
               VALUES (?, ?, ?, ?, 'draft')""",
            design.id,
            save_plan(ctx.tx, public, secrets, key, ctx.now, tools=tools_for(ctx.tx, design, workspace)),
            ctx.now.seconds,
            workspace,
        )
        return
    if earlier.plan.is_built_in or ctx.workspace not in (None, earlier.workspace_id):
        raise conflict(f"id: {design.id} is taken on this Gate. Choose another.")
    before = load_secrets(ctx.tx, earlier.plan.digest, key)
    secrets = replace(secrets, seed=design.seed or before.seed)
    if (public, secrets) == (earlier.plan.design, before):
        return
    if earlier.status != "draft":
        raise conflict(
            f"The study {design.id} is {earlier.status}, so its design is frozen. "
            "Choose another id or, while it is open, use `beacon-gate study amend FILE --reason TEXT`."
        )
    _check_invited_cohorts(ctx.tx, design)
    tools = tools_for(ctx.tx, design, earlier.workspace_id)
    digest = save_plan(ctx.tx, public, secrets, key, ctx.now, tools=tools)
    supersede_plan(ctx.tx, earlier, digest, key, ctx.journal, ctx.now)


@operation("GET", STUDY, role="viewer")
def show_study(ctx: Context) -> StudyDetail:
    """Read a study's current plan and its versions."""
    study = named_study(ctx)
    consent, stored = study.plan.design.consent_text, stored_plan(ctx.tx, study.plan.digest)
    return {
        **_summary(study),
        "witnessing": witnessing_of(ctx.tx, study),
        "consent_digest": consent and consent_digest(consent),
        "versions": versions_of(stored_versions(ctx.tx, study.plan), study.created_at),
        "plan": stored["plan"],
        "salt": stored["salt"],
        "return_urls": study.plan.urls_apart,
    }


@operation("POST", f"{STUDY}/open", before=list_again)
def open_study(ctx: Context) -> StudyState:
    """Freeze a draft, and let participants in. On a Gate with witnesses, that waits for their quorum."""
    return _open(ctx, waits=stored_policy(ctx.tx) is not None)


@operation("POST", f"{STUDY}/open-unwitnessed", before=list_again)
def open_unwitnessed(ctx: Context) -> StudyState:
    """Open a study and let participants in at once, even if no quorum has witnessed its plan."""
    return _open(ctx, waits=False)


@operation("POST", f"{STUDY}/close")
def close_study(ctx: Context) -> StudyState:
    """End enrollment and runs for good, and release each run's answer key to its participant."""
    study = named_study(ctx)
    if study.plan.is_built_in:
        raise conflict("The built-in study is always open. Revoke its invitations or actors instead.")
    if study.status != "closed":
        waive_hold(ctx.tx, study.id)
        close_for_good(ctx.tx, study, ctx.now)
        last = {"study_id": study.id, "last_digest": study.plan.digest}
        for digest in first_digests(ctx.tx, study.plan):  # A backup may have either.
            ctx.journal.record_logged(ctx.tx, "closure", ctx.now, plan_digest=digest, **last)
    return _after_step(ctx)


@in_steps
@operation("POST", f"{STUDY}/amendments", status=201, body_bytes=DESIGN_BODY_BYTES)
def amend_study(steps: Steps, amendment: Amendment) -> StudyState:
    """Give an open study its next version. Runs that exist keep theirs."""
    steps.read(named_study)  # Its plan is then at hand, and is not parsed under the lock.
    steps.write(partial(_amend, amendment, *_checked(amendment.design)))
    return steps.read(_state)  # Nor is the new one.


def _state(ctx: Context) -> StudyState:
    study = named_study(ctx)
    return {**_summary(study), "witnessing": witnessing_of(ctx.tx, study)}


def _amend(amendment: Amendment, public: Design, secrets: Secrets, ctx: Context) -> None:
    study, design = named_study(ctx), amendment.design
    if study.plan.is_built_in:
        raise conflict("The built-in study has no file to amend. Create a study with another id.")
    if study.status != "open":
        cure = "Replace it with `beacon-gate study create`" if study.status == "draft" else "Create another"
        raise conflict(f"Only an open study is amended, and this one is {study.status}. {cure}.")
    key, plan = key_to_write_with(ctx), study.plan
    screen_reason(ctx, study, amendment.reason)
    before = load_secrets(ctx.tx, plan.digest, key)
    secrets = replace(secrets, seed=design.seed or before.seed)
    if (public, secrets) == (plan.design, before):
        raise conflict(f"Nothing differs from version {plan.version}, so there is nothing to amend.")
    fixed = _fixed_parts(plan.design, before.seed)
    if changed := [name for name, part in _fixed_parts(design, secrets.seed).items() if part != fixed[name]]:
        raise conflict(
            f"{changed[0]}: It cannot change in an open study. Put it back, or create another study."
        )
    if plan.version >= MOST_VERSIONS:
        raise conflict(f"A study has at most {MOST_VERSIONS} versions. Create another.")
    _check_invited_cohorts(ctx.tx, design)
    _check_agents_kept(ctx.tx, plan, public)
    require_known_tools(design, plan.tools or [])
    digest = save_plan(
        ctx.tx, public, secrets, key, ctx.now, amends=plan, reason=amendment.reason, tools=plan.tools
    )
    supersede_plan(ctx.tx, study, digest, key, ctx.journal, ctx.now)
    want_witnesses(ctx)


def _open(ctx: Context, *, waits: bool) -> StudyState:
    study = named_study(ctx)
    if study.status == "closed":
        raise conflict(
            "Closing is final, because it releases the answer keys. Create a study with another id."
        )
    if is_news := study.status == "draft":
        freeze(ctx.tx, study := _as_it_opens(ctx, study))
        begin_hold(ctx.tx, study.id)
    if not waits and hold_of(ctx.tx, study.id) == "waiting":
        waive_hold(ctx.tx, study.id)
        is_news = True
    if is_news:
        ctx.journal.record(
            ctx.tx, "opening", ctx.now, study_id=study.id, plan_digest=study.plan.digest, waits=waits
        )
    return _after_step(ctx)


def _as_it_opens(ctx: Context, draft: Study) -> Study:
    """With the tools that its environment has now, and the name that the log has now."""
    tx, plan, tools = ctx.tx, draft.plan, latest_tools(ctx, draft)
    if (plan.tools, plan.log) != (tools, read_checkpoint(tx).origin):
        secrets = load_secrets(tx, plan.digest, key := ctx.secrets())
        digest = save_plan(tx, plan.design, secrets, key, ctx.now, tools=tools, draft=plan.digest)
        supersede_plan(tx, draft, digest, key, ctx.journal, ctx.now)
    return get_study(tx, draft.id)


def _after_step(ctx: Context) -> StudyState:
    study = named_study(ctx)
    return {**_summary(study), "witnessing": ask_for_witnesses(ctx, study)}


def _checked(design: Design) -> tuple[Design, Secrets]:
    """Split, with a new seed if it has none. It takes seconds for many items, so no lock is held."""
    for fault in design_faults(design):
        raise invalid_field(fault.key, fault.message)
    return split_secrets(design, new_salt())


def _fixed_parts(design: Design, seed: str) -> JsonObject:
    """What results could not be pooled across, could be chosen by looking at them, or was promised."""
    return {
        "id": design.id,
        "seed": seed,
        "analysed_run": design.analysed_run,
        "assignment": (design.arms, design.block_size),
        "factors": design.factors,
        "task.kind": design.task.kind,
        "task.environment": design.task.environment,
        "task.guarded": design.task.guarded,
        "publish": design.publish,
        "require_countersignature": design.require_countersignature,
    }


def _check_invited_cohorts(tx: Tx, design: Design) -> None:
    for cohort, spent in tx.all(
        """SELECT cohort, spent FROM invitations WHERE study_id = ?
           UNION SELECT cohort, 0 FROM open_links WHERE study_id = ?""",
        *(design.id, design.id),
    ):
        if cohort != UNASSIGNED and cohort not in design.cohort_names:
            raise conflict(f"cohorts: {cohort} has invitations, so it must stay. Put it back.")
        if not spent and (cohort in design.arms or (cohort == UNASSIGNED and not design.arms)):
            raise conflict(
                "assignment: Invitations were made under the earlier one. Put it back, or use a new id."
            )


def _check_agents_kept(tx: Tx, plan: Plan, amended: Design) -> None:
    """A run keeps its plan, so its replies would be credited to a model that never gave them."""
    stored = amended.model_dump(exclude_none=True, exclude={"task": {"items"}})
    for (cohort,) in tx.all(
        "SELECT DISTINCT cohort FROM actors JOIN runs ON actor_id = actors.id WHERE study_id = ?", amended.id
    ):
        if Terms(stored, cohort).agent != plan.terms(cohort).agent:
            raise conflict(
                f"cohorts: {cohort} has a run, so its model and its agent's settings must stay. "
                "Put them back, and add a cohort for the new ones."
            )


def _summary(study: Study) -> StudySummary:
    return {
        "study_id": study.id,
        "title": study.plan.design.title,
        "workspace": study.workspace_id,
        "status": study.status,
        "version": study.plan.version,
        "plan_digest": study.plan.digest,
        "retention_days": study.plan.design.retention_days,
    }
