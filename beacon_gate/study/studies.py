"""A study: its current plan, and whether it is a draft, open or closed."""

from typing import Literal, NamedTuple

from beacon_gate.ledger.log import queue_leaf
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.leaves import plan_leaf
from beacon_gate.protocol.limits import RUN_TIME_LIMIT
from beacon_gate.protocol.refusals import Code, Refusal
from beacon_gate.store.interface import Row, Tx
from beacon_gate.study.plans import Plan, insert_plan, load_plan

DEFAULT_STUDY = "default"

StudyStatus = Literal["draft", "open", "closed"]

_SELECT = "SELECT id, workspace_id, status, created_at, plan_digest FROM studies"


class Study(NamedTuple):
    id: str
    workspace_id: str
    status: StudyStatus
    created_at: int
    plan: Plan


def ensure_default_study(tx: Tx, now: Instant) -> None:
    tx.lock_store()
    if find_study(tx, DEFAULT_STUDY):
        return
    plan = {
        "study_id": DEFAULT_STUDY,
        "task": "records",
        "policies": ["study_all", "protected"],
        "trusted_issuers": [],
        "time_limit": RUN_TIME_LIMIT,
    }
    digest = insert_plan(tx, plan)
    tx.execute(
        "INSERT INTO studies (id, plan_digest, created_at) VALUES (?, ?, ?)",
        DEFAULT_STUDY,
        digest,
        now.seconds,
    )
    queue_leaf(tx, plan_leaf(DEFAULT_STUDY, digest))


def freeze(tx: Tx, draft: Study) -> None:
    tx.execute("UPDATE studies SET status = 'open' WHERE id = ?", draft.id)
    queue_leaf(tx, plan_leaf(draft.id, draft.plan.digest))


def adopt_plan(tx: Tx, study: Study, digest: str) -> None:
    """It replaces a draft's plan, and is an open study's next version."""
    tx.execute("UPDATE studies SET plan_digest = ? WHERE id = ?", digest, study.id)
    if study.status == "draft":
        tx.execute("DELETE FROM plans WHERE digest = ?", study.plan.digest)
    else:
        queue_leaf(tx, plan_leaf(study.id, digest))


def find_study(tx: Tx, study_id: str) -> Study | None:
    row = tx.one(f"{_SELECT} WHERE id = ?", study_id)
    return _study(tx, row) if row else None


def get_study(tx: Tx, study_id: str) -> Study:
    """Of an invitation or an actor, so it exists."""
    [row] = tx.all(f"{_SELECT} WHERE id = ?", study_id)
    return _study(tx, row)


def study_ids(tx: Tx, workspace_id: str | None) -> list[str]:
    """Those of one workspace, or of all."""
    rows = tx.all("SELECT id, workspace_id FROM studies")
    return sorted(study_id for study_id, its_workspace in rows if workspace_id in (None, its_workspace))


def require_running(status: StudyStatus) -> None:
    if status == "draft":
        raise Refusal(Code.STUDY_CLOSED, "The study has not opened yet. Keep your invitation until it does.")
    if status == "closed":
        raise Refusal(
            Code.STUDY_CLOSED, "The study is over. You can still read, export and delete your data."
        )


def count_withdrawal(tx: Tx, study_id: str, cohort: str, *, excluded: int, outlived: int) -> None:
    tx.execute(
        """INSERT INTO withdrawals (study_id, cohort, total, excluded, outlived) VALUES (?, ?, 1, ?, ?)
           ON CONFLICT (study_id, cohort) DO UPDATE SET total = withdrawals.total + 1,
               excluded = withdrawals.excluded + ?, outlived = withdrawals.outlived + ?""",
        study_id,
        cohort,
        *(excluded, outlived) * 2,
    )


def _study(tx: Tx, row: Row) -> Study:
    study_id, workspace_id, status, created_at, digest = row
    return Study(study_id, workspace_id, status, created_at, load_plan(tx, digest))
