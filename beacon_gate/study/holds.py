"""A study that has just opened enrolls nobody until a quorum of witnesses has cosigned its plan."""

from typing import Literal

from beacon_gate.ledger.log import find_leaf
from beacon_gate.protocol.leaves import hash_of, plan_leaf
from beacon_gate.store.interface import Tx
from beacon_gate.study.studies import Study, require_running

Hold = Literal["waiting", "witnessed"]


def hold_of(tx: Tx, study_id: str) -> Hold | None:
    """None if it let people in without waiting."""
    hold: Hold | None = tx.all("SELECT witness_hold FROM studies WHERE id = ?", study_id)[0][0]
    return hold


def held_studies(tx: Tx) -> set[str]:
    return {study_id for (study_id,) in tx.all("SELECT id FROM studies WHERE witness_hold = 'waiting'")}


def begin_hold(tx: Tx, study_id: str) -> None:
    tx.execute("UPDATE studies SET witness_hold = 'waiting' WHERE id = ?", study_id)


def waive_hold(tx: Tx, study_id: str) -> None:
    tx.execute("UPDATE studies SET witness_hold = NULL WHERE id = ? AND witness_hold = 'waiting'", study_id)


def release_holds(tx: Tx, size: int) -> None:
    """A quorum has cosigned the tree of this size."""
    for study_id, digest in tx.all("SELECT id, plan_digest FROM studies WHERE witness_hold = 'waiting'"):
        place = find_leaf(tx, hash_of(plan_leaf(study_id, digest)))
        if place is not None and place < size:
            tx.execute(
                "UPDATE studies SET witness_hold = 'witnessed' WHERE id = ? AND witness_hold = 'waiting'",
                study_id,
            )


def require_enrolling(tx: Tx, study: Study) -> None:
    """To a participant, a study that waits is one that has not opened."""
    require_running(study.status)
    if hold_of(tx, study.id) == "waiting":
        require_running("draft")
