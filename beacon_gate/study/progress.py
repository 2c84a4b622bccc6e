"""How a study stands just now. These are counts in SQL, so they are cheap enough to watch."""

from collections import Counter
from typing import NamedTuple

from beacon_gate.protocol.instant import Instant
from beacon_gate.store.interface import Tx
from beacon_gate.study.people import State, count_marks, count_states, cutoff
from beacon_gate.study.plans import every_version
from beacon_gate.study.studies import Study

LISTED = 20

_UNSEALED = "seal IS NULL AND started_at_ms IS NOT NULL"
_STAGES = {
    "enrolled": "TRUE",
    "consented": "EXISTS (SELECT 1 FROM consents WHERE actor_id = actors.id)",
    "started": "started_at_ms IS NOT NULL",
    "committed": "counter > 0",
    "sealed": "seal IS NOT NULL",
    "expired": f"{_UNSEALED} AND deadline_at < ?",
}
_ASIDES: tuple[State, ...] = ("invited", "unused", "revoked", "declined", "freed", "excluded", "erased")


class Progress(NamedTuple):
    """`funnels` has each cohort's participants at each stage, as the statistics count them.

    `asides` has how many of them are in the states that no stage shows. Its cohort "" awaits randomisation,
    but for its erased, whose cohort a restore lost.
    """

    funnels: dict[str, Counter[str]]
    asides: dict[str, Counter[str]]
    runs_under_way: int
    is_in_motion: bool


class ListedRun(NamedTuple):
    """`answered` counts the answers that came one at a time. A sealed run has `right` of `scored`."""

    id: str
    actor_id: str
    invitation_id: str
    cohort: str
    number: int
    declared_mode: str
    created_at: int
    answered: int
    status: str
    right: int
    scored: int


def read_progress(tx: Tx, study: Study, now: Instant) -> Progress:
    asides = {name: Counter[str]() for name in study.plan.design.cohort_names}
    asides |= sorted(count_states(tx, study, now, _ASIDES).items())
    funnels = {name: Counter(invited=counts["all"]) for name, counts in asides.items() if name}
    for cohort, total in tx.all("SELECT cohort, total FROM withdrawals WHERE study_id = ?", study.id):
        if cohort:  # A restore can leave someone with none.
            funnels[cohort]["withdrawn"] = total
    counts = ", ".join(f"COUNT(DISTINCT CASE WHEN {test} THEN actors.id END)" for test in _STAGES.values())
    under_way = 0
    for cohort, *reached, running in tx.all(
        f"""SELECT cohort, {counts}, COUNT(CASE WHEN {_UNSEALED} AND deadline_at >= ? THEN 1 END)
            FROM actors LEFT JOIN runs ON actor_id = actors.id WHERE study_id = ? GROUP BY cohort""",
        *(cutoff(study, now), cutoff(study, now), study.id),
    ):
        funnels[cohort].update(dict(zip(_STAGES, reached, strict=True)))
        under_way += running
    may_change = (
        under_way or any(each["invited"] for each in asides.values()) or _awaits_others(tx, study, now)
    )
    return Progress(funnels, asides, under_way, study.status == "open" and bool(may_change))


def _awaits_others(tx: Tx, study: Study, now: Instant) -> bool:
    """Whether an open link works, or someone has a session and a run left, as at the consent text."""
    link = "SELECT 1 FROM open_links WHERE study_id = ? AND revoked = 0 AND expires_at > ? LIMIT 1"
    session = """SELECT 1 FROM sessions CROSS JOIN actors
                 WHERE actors.id = actor_id AND study_id = ? AND expires_at > ? AND revoked_at IS NULL
                 AND (SELECT COUNT(started_at_ms) FROM runs WHERE actor_id = actors.id) < ? LIMIT 1"""
    runs = study.plan.design.runs_per_participant
    return bool(tx.one(link, study.id, now.seconds) or tx.one(session, study.id, now.seconds, runs))


def shown_stages(tx: Tx, study: Study) -> list[str]:
    """Those that any version had, so that an amendment takes nobody out of the funnel."""
    plans = every_version(tx, study.plan)
    applies = {
        "consented": any(plan.design.consent_text for plan in plans),
        "committed": any(plan.kind.uses_action(plan.design.policies) for plan in plans),
    }
    stages = ("invited", "enrolled", "consented", "started", "committed", "sealed")
    return [stage for stage in stages if applies.get(stage, True)]


def model_cohorts(tx: Tx, study: Study) -> set[str]:
    return {cohort.name for plan in every_version(tx, study.plan) for cohort in plan.design.agents}


def count_participants(tx: Tx, study: Study) -> int:
    """A model is one, however often it enrolled."""
    models = model_cohorts(tx, study)
    enrolled = tx.all("SELECT cohort, COUNT(*) FROM actors WHERE study_id = ? GROUP BY cohort", study.id)
    return sum(1 if cohort in models else count for cohort, count in enrolled)


def count_withdrawn(tx: Tx, study: Study) -> int:
    return sum(total for (total,) in tx.all("SELECT total FROM withdrawals WHERE study_id = ?", study.id))


def listed_runs(
    tx: Tx,
    study: Study,
    now: Instant,
    *,
    before: str | None = None,
    only: str | None = None,
    actor_id: str | None = None,
) -> list[ListedRun]:
    """Newest first, and one more than LISTED if there are more. The close ends each that is not sealed."""
    tests = {"study_id = ?": study.id, "runs.id < ?": before, "runs.id = ?": only, "actor_id = ?": actor_id}
    given = {test: value for test, value in tests.items() if value is not None}
    rows = tx.all(
        f"""SELECT runs.id, actor_id, invitation_id, cohort, run_number, declared_mode, created_at, answered,
                   CASE WHEN seal IS NOT NULL THEN 'sealed' WHEN ? = 'closed' THEN 'ended'
                        WHEN started_at_ms IS NULL THEN 'created'
                        WHEN deadline_at < ? THEN 'expired' ELSE 'started' END,
                   seal, withheld
            FROM runs JOIN actors ON actors.id = actor_id WHERE {" AND ".join(given)}
            ORDER BY runs.id DESC LIMIT ?""",
        *(study.status, now.seconds, *given.values(), LISTED + 1),
    )
    return [
        ListedRun._make((*row, *(count_marks(seal, withheld) if seal else (0, 0))))
        for *row, seal, withheld in rows
    ]


def seal_of(tx: Tx, run: ListedRun) -> str | None:
    seal: str | None = tx.all("SELECT seal FROM runs WHERE id = ?", run.id)[0][0]
    return seal
