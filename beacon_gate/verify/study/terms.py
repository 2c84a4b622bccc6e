"""The Gate kept to its plans. The threat model lists each key of a plan that no evidence can show it kept."""

from collections import Counter
from typing import Any

from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.strict_json import JsonObject
from beacon_gate.scoring.frame import arms_of
from beacon_gate.scoring.history import History
from beacon_gate.scoring.task_outcomes import TaskOutcome
from beacon_gate.tasks import KINDS
from beacon_gate.tasks.conditions import conditions_of
from beacon_gate.tasks.terms import Terms, default_block_size
from beacon_gate.verify.documents import VerificationError, is_same_json
from beacon_gate.verify.run import judged
from beacon_gate.verify.study.findings import Draft
from beacon_gate.verify.study.plans import StudyPlans, Version

AMENDMENT_RACE = 120
"""Seconds after an amendment is made in which a run may still get the plan before it."""


def check_run(history: History, version: Version) -> None:
    """Raise VerificationError unless the run is one that its plan allows."""
    created, design = history.created["data"], version.design
    if design["cohorts"] and created["cohort"] not in _cohort_names(design):
        raise _broken("the run's cohort is not in its plan")
    if created["run_number"] > design.get("runs_per_participant", created["run_number"]):
        raise _broken("the run is one more than its plan allows")
    if created["policy_id"] not in design["policies"]:
        raise _broken("the run's policy is not one that its plan allows")
    if history.attestation is not None:
        issuer = {"name": history.attestation["issuer"], "public_key": history.attestation["issuer_key"]}
        if issuer not in design.get("issuers", ()):
            raise _broken("the run's attestation is from an issuer that its plan does not name")
    if history.started is None:
        return
    allowed = range(len(conditions_of(design))) if design.get("factors") else [None]
    if isinstance(history.condition, bool) or history.condition not in allowed:
        raise _broken("the run's condition is not one of its plan")
    terms, kind = run_terms(history, version), design["task"]["kind"]
    time_limit = history.started["data"]["deadline_at"] - Instant(history.started["at_ms"]).seconds
    if (time_limit, history.served.task["kind"]) != (terms.time_limit, kind):
        raise _broken("the run's time limit or task is not its plan's")
    try:
        KINDS[kind].check_served(terms, history.served)
    except ValueError as error:
        raise _broken(str(error)) from None


def run_terms(history: History, version: Version) -> Terms:
    terms = version.terms(history.created["data"]["cohort"], history.condition)
    return terms.in_run(history.created["run_id"])


def check_agent(cohort: str, version: Version, plans: StudyPlans) -> None:
    """Results name the latest plan's model, so that is the one that each of the cohort's runs must have."""
    if version.terms(cohort).agent != plans.by_digest[[*plans.versions][-1]].terms(cohort).agent:
        raise _broken("an amendment changed the run's model or its settings")


def mark(history: History, version: Version, opening: Any) -> dict[str, bool]:
    """The run's answers under its plan's key, which is the one that any `opening` must show."""
    terms, served = run_terms(history, version), history.served
    key = terms.key(history.questions.keys() & terms.pool.keys(), version.keys)
    if opening is not None and not is_same_json(opening["key"], key):
        raise VerificationError("score", "the run was scored by another key than its plan's")
    return KINDS[served.task["kind"]].score(served, history.answers, key)


def judge_tasks(history: History, version: Version, *, is_over: bool) -> dict[str, TaskOutcome]:
    """A run's tasks with tools, under its plan's rules."""
    rules = run_terms(history, version).key(history.questions, version.keys)
    return judged(history, rules, is_over=is_over)


def check_enrollments(plans: StudyPlans, enrolled: Counter[str], finding: Draft) -> None:
    """`enrolled` counts each cohort's participants, with the erased but not those marked as restored."""
    designs = [plans.by_digest[digest].design for digest in plans.versions]
    if any(_fixed_parts(design) != _fixed_parts(designs[0]) for design in designs):
        finding.fail(
            "an amendment changed the study's ID, analysed run, assignment, factors, kind of task, tools, "
            "or what it says of publishing or countersigning"
        )
    if (named := {name for design in designs for name in _cohort_names(design)}) and enrolled.keys() - named:
        finding.fail("someone is enrolled in a cohort that no plan has")
    arms, block_size = _blocks(designs[0])
    sizes = [enrolled[name] for name in arms]
    if arms and not _fit_blocks(sizes, block_size // len(arms)):
        finding.fail(f"blocks of {block_size} cannot give cohorts of {', '.join(map(str, sizes))}")


def check_conditions(
    plans: StudyPlans, drawn: Counter[tuple[str, int]], erased: Counter[str], finding: Draft
) -> None:
    """`drawn` counts participants by cohort and condition. The `erased` may have had any condition."""
    latest = plans.by_digest[[*plans.versions][-1]]
    count = len(conditions_of(latest.design))
    for cohort in dict.fromkeys(cohort for cohort, _ in drawn):
        sizes = [drawn[cohort, condition] for condition in range(count)]
        each = default_block_size(count, latest.terms(cohort).agent is not None) // count
        if not any(_fit_blocks(sizes, each, unknown) for unknown in range(erased[cohort] + 1)):
            finding.fail(f"blocks cannot give the conditions of {cohort} {', '.join(map(str, sizes))}")


def _fit_blocks(sizes: list[int], each_in_a_block: int, unknown: int = 0) -> bool:
    """All blocks but the last are full, once `unknown` more places are put where they are missing."""
    full = (sum(sizes) + unknown) // (each_in_a_block * len(sizes)) * each_in_a_block
    return max(sizes) <= full + each_in_a_block and sum(max(full - size, 0) for size in sizes) <= unknown


def _fixed_parts(design: JsonObject) -> object:
    return (
        design["id"],
        design["analysed_run"],
        _blocks(design),
        design.get("factors"),
        design["task"]["kind"],
        (design["task"].get("environment"), design["task"].get("guarded"), design.get("tools")),
        design.get("publish"),
        design.get("require_countersignature"),
    )


def _blocks(design: JsonObject) -> tuple[list[str], int]:
    if not (arms := arms_of(design)):
        return [], 0
    are_agents = any("agent" in each for each in design["cohorts"] if each["name"] in arms)
    return arms, design["assignment"].get("block_size") or default_block_size(len(arms), are_agents)


def _cohort_names(design: JsonObject) -> list[str]:
    return [each["name"] for each in design["cohorts"]]


def _broken(reason: str) -> VerificationError:
    return VerificationError("workflow", reason)
