"""Reading a study for its statistics and exports: in one pass, a few hundred participants at a time."""

import random
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

import orjson

from beacon_gate.ledger.secrets_key import SecretsKey
from beacon_gate.protocol.events import EventType
from beacon_gate.protocol.instant import Instant
from beacon_gate.scoring.analysis import Frame, Intake, analyse
from beacon_gate.scoring.frame import frame_of
from beacon_gate.scoring.history import replay
from beacon_gate.scoring.results import Results
from beacon_gate.scoring.subjects import ObservedRun, Recorded, Subject
from beacon_gate.scoring.task_outcomes import TaskOutcome, outcomes_of
from beacon_gate.scoring.timing import Moment
from beacon_gate.store.interface import Row, Tx
from beacon_gate.study.closing import count_late_exclusions
from beacon_gate.study.events import event_times, every_event, read_events, started_with
from beacon_gate.study.plans import Plan, answer_keys, every_version, load_plan, stored_versions
from beacon_gate.study.questions import recorded_marks
from beacon_gate.study.sealing import open_checks, unpack_seal
from beacon_gate.study.studies import Study

_BATCH = 200
_ACTORS_WITH_RUNS = f"""
    SELECT actors.id, label_hash, actors.cohort, reason,
           (SELECT COUNT(*) FROM consents WHERE actor_id = actors.id),
           (SELECT COUNT(*) FROM declines WHERE actor_id = actors.id),
           runs.id, answered, run_number, plan_digest, declared_mode, policy_id, started_at_ms, deadline_at,
           counter, attested, condition_number, seal, withheld,
           (SELECT body FROM run_events WHERE chain_id = runs.id AND seal IS NOT NULL
            ORDER BY seq DESC LIMIT 1)
    FROM actors
    JOIN invitations ON invitations.id = invitation_id
    LEFT JOIN exclusions ON exclusions.actor_id = actors.id
    LEFT JOIN runs ON runs.actor_id = actors.id
    WHERE actors.id IN ({", ".join("?" * _BATCH)})
    ORDER BY actors.id, run_number
"""


Secrets = Callable[[], SecretsKey]
"""Asked for only in a study with tools, whose calls are held to rules that are secret."""


class Observed(NamedTuple):
    subject: Subject
    actor_id: str
    label_hash: bytes | None


def read_frame(tx: Tx, study: Study, now: Instant) -> Frame:
    invited = tx.all(
        """SELECT cohort, COUNT(*), COUNT(CASE WHEN revoked = 1 AND spent = 0 THEN 1 END)
           FROM invitations WHERE study_id = ? GROUP BY cohort""",
        study.id,
    )
    withdrawals = tx.all(
        "SELECT cohort, total, excluded, outlived FROM withdrawals WHERE study_id = ?", study.id
    )
    withdrawn = {cohort: counts for cohort, *counts in withdrawals}
    intakes = {
        cohort: Intake(count, *withdrawn.get(cohort, ()))._replace(revoked=revoked)
        for cohort, count, revoked in invited
    }
    [(range_runs,)] = tx.all(
        "SELECT COUNT(*) FROM range_runs JOIN actors ON actors.id = actor_id WHERE study_id = ?", study.id
    )
    return frame_of(
        stored_versions(tx, study.plan),
        study.status,
        intakes,
        created_at=study.created_at,
        now=now.seconds,
        exclusions_after_close=count_late_exclusions(tx, study),
    )._replace(range_runs=range_runs)


def read_subjects(tx: Tx, study: Study, secrets: Secrets, now: Instant) -> Iterator[Subject]:
    return (each.subject for each in observe(tx, study, secrets, now))


def read_results(tx: Tx, study: Study, secrets: Secrets, now: Instant) -> Results:
    """Totals show no order. So they take the participants as stored, which reads each page once."""
    subjects = (each.subject for each in observe(tx, study, secrets, now, shuffled=False))
    return analyse(read_frame(tx, study, now), subjects)


def observe(
    tx: Tx, study: Study, secrets: Secrets, now: Instant, *, shuffled: bool = True, with_order: bool = False
) -> Iterator[Observed]:
    """Each participant, in an order that is new each time. `with_order` reads what each run was served."""
    versions = {plan.digest: plan for plan in every_version(tx, study.plan)}
    actor_ids = [row[0] for row in tx.stream("SELECT id FROM actors WHERE study_id = ?", study.id)]
    if shuffled:
        random.shuffle(actor_ids)
    for start in range(0, len(actor_ids), _BATCH):
        batch = actor_ids[start : start + _BATCH]
        rows = tx.stream(_ACTORS_WITH_RUNS, *batch, *[""] * (_BATCH - len(batch)))
        found = {actor_id: list(own) for actor_id, own in groupby(rows, key=itemgetter(0))}
        ends = _ends(tx, {row[6]: row[12] for own in found.values() for row in own if row[-1]})
        for own in map(found.pop, batch):
            actor_id, label_hash, cohort, reason, consents, declines = own[0][:6]
            runs = [
                _run(tx, row[6:], ends, cohort, versions, study, now, with_order) for row in own if row[6]
            ]
            if study.plan.kind.has_tools:
                runs = [
                    run._replace(tasks=task_outcomes(tx, row[6], secrets, is_over=run.status != "started"))
                    for row, run in zip(own, runs, strict=False)
                ]
            subject = Subject(cohort, runs, bool(consents), reason, bool(declines))
            yield Observed(subject, actor_id, label_hash)


def _ends(tx: Tx, starts: Mapping[str, int]) -> dict[str, Moment]:
    """Of the sealed runs that started at these times. No event after the second comes before the start."""
    moments = {run_id: Moment(at_ms) for run_id, at_ms in starts.items()}
    for run_id, at_ms in event_times(tx, list(starts), after=2):
        moments[run_id] = moments[run_id].then(at_ms)
    return moments


def _run(
    tx: Tx,
    row: Row,
    ends: Mapping[str, Moment],
    cohort: str,
    versions: Mapping[str, Plan],
    study: Study,
    now: Instant,
    with_order: bool,
) -> ObservedRun:
    run_id, answered, number, digest, mode, policy, started_at_ms, deadline_at, counter, attested, *end = row
    (condition, seal, withheld, last), kind, plan = end, study.plan.kind, versions.get(digest, study.plan)
    run = ObservedRun(
        number,
        plan.version,
        mode,
        policy,
        "created",
        started_at_ms,
        bool(counter),
        bool(attested),
        condition=condition,
    )
    if started_at_ms is None:
        return run
    if kind.has_tools:
        run = run._replace(tasks_served=plan.terms(cohort).per_run)
    if with_order and (seal or answered):
        run = run._replace(
            order=kind.order(kind.fixed_questions() or started_with(tx, run_id).questions),
            shuffled_options=plan.terms(cohort, condition).in_run(run_id).shuffled_options(),
        )
    if answered:
        run = _with_recorded(tx, run_id, run, Moment(started_at_ms))
    if seal is None:
        is_over = study.status == "closed" or now.seconds > deadline_at
        marks = recorded_marks(tx, run_id) if answered else {}
        return run._replace(status="expired" if is_over else "started", checks=marks)
    submitted = orjson.loads(last)
    return run._replace(
        status="sealed",
        seconds=run.seconds_until(ends[run_id]),
        checks=orjson.loads(withheld)["checks"] if withheld else open_checks(unpack_seal(seal)["assessment"]),
        answers={**run.answers, **kind.by_question(submitted["data"])},
    )


def task_outcomes(tx: Tx, run_id: str, secrets: Secrets, *, is_over: bool) -> dict[str, TaskOutcome]:
    """Empty unless the run has tools and has started. Raise ValueError if its events are not sound."""
    if not (history := replay(every_event(tx, run_id))).has_tools:
        return {}
    created = history.created["data"]
    terms = load_plan(tx, created["plan_digest"]).terms(created["cohort"])
    rules = terms.key(history.questions, answer_keys(tx, created["plan_digest"], secrets()))
    return outcomes_of(history, rules, is_over=is_over)


def _with_recorded(tx: Tx, run_id: str, run: ObservedRun, moment: Moment) -> ObservedRun:
    def text_at(seq: int) -> str:
        return str(read_events(tx, run_id, after=seq - 1, limit=1)[0]["data"]["reply"]["text"])

    recorded = Recorded(lambda event: partial(text_at, event["seq"]))
    for event in every_event(tx, run_id, after=2):
        moment = moment.then(event["at_ms"])
        if event["type"] == EventType.ANSWER_RECORDED:
            recorded.add(event, moment)
    return run._replace(answers=recorded.answers, answered_at=recorded.moments, replies=recorded.replies)
