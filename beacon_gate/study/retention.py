"""When a closed study's participants are erased, if the journal that closed it does not settle that."""

from typing import NamedTuple

from beacon_gate.errors import BeaconGateError
from beacon_gate.ledger.journal import Journal, stored_entries
from beacon_gate.protocol.instant import Instant
from beacon_gate.protocol.limits import DAY
from beacon_gate.store.interface import Tx
from beacon_gate.study.plans import first_digests
from beacon_gate.study.studies import Study, find_study, get_study


class Retention(NamedTuple):
    """`planned_days` are those of the study's plan in this store. With no `erase_at`, nobody is erased."""

    study_id: str
    closed_at: int | None
    planned_days: int | None
    erase_at: int | None

    @property
    def is_unconfirmed(self) -> bool:
        return self.planned_days is not None and self.erase_at is None


def retentions(tx: Tx) -> list[Retention]:
    """Of each closed study."""
    closed = tx.all("SELECT id FROM studies WHERE status = 'closed' ORDER BY id")
    return [_retention(tx, get_study(tx, study_id)) for (study_id,) in closed]


def unconfirmed_retentions(tx: Tx) -> list[Retention]:
    """It is asked at each start, so it loads no plan that cannot have a period."""
    likely = tx.all(
        """SELECT id FROM studies JOIN plans ON digest = plan_digest
           WHERE status = 'closed' AND erase_at IS NULL AND plan LIKE ? ORDER BY id""",
        '%"retention_days":%',
    )
    found = (_retention(tx, get_study(tx, study_id)) for (study_id,) in likely)
    return [each for each in found if each.is_unconfirmed]


def retention_after(tx: Tx, study_id: str, days: int) -> Retention:
    """As it would be. A date that the researcher's own plan gave is not the operator's to move."""
    if (study := find_study(tx, study_id)) is None or study.status != "closed":
        raise BeaconGateError(
            f"There is no closed study {study_id}. `beacon-gate backup retention` lists them."
        )
    now = _retention(tx, study)
    was_set = any(entry["plan_digest"] == study.plan.digest for entry in stored_entries(tx, "retention"))
    if now.erase_at is not None and not was_set:
        raise BeaconGateError(f"{study_id} was closed under a plan that sets its retention, so that stands.")
    if now.closed_at is None:
        raise BeaconGateError(f"{study_id} was closed before the Gate had a journal, at a time not known.")
    return now._replace(erase_at=now.closed_at + days * DAY)


def confirm_retention(tx: Tx, study_id: str, days: int, journal: Journal, now: Instant) -> None:
    tx.lock_store()
    erase_at = retention_after(tx, study_id, days).erase_at
    set_erase_at(tx, study := get_study(tx, study_id), erase_at)
    journal.record(tx, "retention", now, plan_digest=study.plan.digest, erase_at=erase_at)


def set_erase_at(tx: Tx, study: Study, erase_at: int | None) -> None:
    tx.execute("UPDATE studies SET erase_at = ? WHERE id = ?", erase_at, study.id)


def _retention(tx: Tx, study: Study) -> Retention:
    names = first_digests(tx, study.plan)
    closes = [entry["at"] for entry in stored_entries(tx, "closure") if entry["plan_digest"] in names]
    [(erase_at,)] = tx.all("SELECT erase_at FROM studies WHERE id = ?", study.id)
    return Retention(study.id, max(closes, default=None), study.plan.design.retention_days, erase_at)
