"""Reading a study for its statistics and exports: in one pass, a few hundred participants at a time."""

import random
from collections.abc import Iterator, Mapping
from itertools import groupby

import orjson

from beacon_gate.identity.invitations import UNASSIGNED
from beacon_gate.protocol.instant import Instant
from beacon_gate.scoring.analysis import Frame, Intake
from beacon_gate.scoring.comparisons import Question
from beacon_gate.scoring.records import by_question
from beacon_gate.scoring.results import About, Version
from beacon_gate.scoring.subjects import ObservedRun, Subject
from beacon_gate.store.interface import Row, Tx
from beacon_gate.study.plans import Plan, every_version
from beacon_gate.study.sealing import open_checks, unpack_seal
from beacon_gate.study.studies import Study

_BATCH = 200
_ACTORS_WITH_RUNS = f"""
    SELECT actors.id, label_hash, actors.cohort, reason,
           (SELECT COUNT(*) FROM consents WHERE actor_id = actors.id),
           run_number, plan_digest, declared_mode, policy_id, started_at_ms, deadline_at, counter, attested,
           seal, withheld,
           (SELECT body FROM run_events WHERE chain_id = runs.id AND seal IS NOT NULL
            ORDER BY seq DESC LIMIT 1)
    FROM actors
    JOIN invitations ON invitations.id = invitation_id
    LEFT JOIN exclusions ON exclusions.actor_id = actors.id
    LEFT JOIN runs ON runs.actor_id = actors.id
    WHERE actors.id IN ({", ".join("?" * _BATCH)})
    ORDER BY actors.id, run_number
"""


def read_frame(tx: Tx, study: Study, now: Instant) -> Frame:
    plans, design = every_version(tx, study.plan), study.plan.design
    invited: dict[str, int] = dict(
        tx.all("SELECT cohort, COUNT(*) FROM invitations WHERE study_id = ? GROUP BY cohort", study.id)
    )
    withdrawals = tx.all("SELECT cohort, total, excluded FROM withdrawals WHERE study_id = ?", study.id)
    withdrawn = {cohort: counts for cohort, *counts in withdrawals}
    awaiting_assignment = invited.pop(UNASSIGNED, 0)
    planned = _ever_planned(plans)
    names = [*design.cohort_names, *sorted(invited), *(name for each in planned for name in each.cohorts)]
    about: About = {
        "study_id": study.id,
        "title": design.title,
        "status": study.status,
        "simulated": False,
        "generated_at": now.seconds,
        "task": design.task.kind,
        "assignment": design.assignment.method,
        "analysed_run": design.analysed_run,
        "time_limit_seconds": design.time_limit_seconds,
        "versions": [describe_version(study, plan) for plan in plans],
        "declared_cohorts": [
            {"name": each.name, "product": each.product, "model": each.model, "version": each.version}
            for each in design.cohorts
        ],
    }
    cohorts = {name: Intake(invited.get(name, 0), *withdrawn.get(name, ())) for name in names}
    return Frame(about, cohorts, planned, any(plan.design.consent for plan in plans), awaiting_assignment)


def describe_version(study: Study, plan: Plan) -> Version:
    return {
        "version": plan.version,
        "plan_digest": plan.digest,
        "reason": plan.reason,
        "created_at": plan.created_at or study.created_at,
    }


def read_subjects(tx: Tx, study: Study, now: Instant) -> Iterator[tuple[Subject, bytes | None]]:
    """Each participant and the hash of their label, in an order that is new each time."""
    versions = {plan.digest: plan.version for plan in every_version(tx, study.plan)}
    actor_ids = [row[0] for row in tx.stream("SELECT id FROM actors WHERE study_id = ?", study.id)]
    random.shuffle(actor_ids)
    for start in range(0, len(actor_ids), _BATCH):
        batch, found = actor_ids[start : start + _BATCH], {}
        rows = tx.stream(_ACTORS_WITH_RUNS, *batch, *[""] * (_BATCH - len(batch)))
        for (actor_id, label_hash, cohort, reason, consents), own in groupby(rows, key=lambda row: row[:5]):
            runs = [_run(row[5:], versions, study, now) for row in own if row[5] is not None]
            found[actor_id] = Subject(cohort, runs, bool(consents), reason), label_hash
        yield from map(found.__getitem__, batch)


def _run(row: Row, versions: Mapping[str, int], study: Study, now: Instant) -> ObservedRun:
    number, digest, mode, policy, started_at_ms, deadline_at, counter, attested, seal, withheld, last = row
    run = ObservedRun(
        number, versions.get(digest, 1), mode, policy, "created", started_at_ms, bool(counter), bool(attested)
    )
    if started_at_ms is None:
        return run
    if seal is None:
        return run._replace(
            status="expired" if study.status == "closed" or now.seconds > deadline_at else "started"
        )
    submitted = orjson.loads(last)
    return run._replace(
        status="sealed",
        seconds=max(submitted["at_ms"] - started_at_ms, 0) / 1000,
        checks=orjson.loads(withheld)["checks"] if withheld else open_checks(unpack_seal(seal)["assessment"]),
        answers=submitted["data"]["answers"] if withheld else by_question(submitted["data"]),
    )


def _ever_planned(plans: list[Plan]) -> list[Question]:
    """An amendment can add a comparison, but cannot take back one whose result may have been seen."""
    questions: dict[object, Question] = {}
    for plan in plans:
        for each in plan.design.comparisons:
            question = Question((each.cohorts[0], each.cohorts[1]), each.outcome, plan.version)
            questions.setdefault((frozenset(each.cohorts), each.outcome), question)
    return list(questions.values())
